"""For each calibrated model, the ECDF of each quantity's ranks less the uniform law's."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from jointdyn.assessment.tables import read_table
from jointdyn.figures.sheet import BLUE, GREY, RED, Sheet, panels, wrapped
from jointdyn.study.schema import Study


def write_figures(study: Study, summary: Path, out: Path) -> dict[str, str]:
    models, quantities, ecdf = (
        read_table(summary / "tables" / f"{name}.csv")
        for name in ("calibration", "quantities", "ecdf")
    )
    with Sheet(out, study) as sheet:
        for model in models[models["quantities"] > 0].itertuples():
            tests, curves = (table[table["fit"] == model.fit] for table in (quantities, ecdf))
            sheet.save(f"ecdf-{model.fit}", ecdf_figure(model, tests, curves), curves)
    return sheet.levels


def ecdf_figure(model: Any, tests: pd.DataFrame, curves: pd.DataFrame) -> Figure:
    figure, axes = panels(len(tests), 4, 1.35, sharex=True, sharey=True)
    for panel, test in zip(axes, tests.itertuples(), strict=True):
        rows = curves[curves["quantity"] == test.quantity]
        share = rows["share"]
        panel.fill_between(share, rows["lower"], rows["upper"], color=GREY, alpha=0.25, linewidth=0)
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.plot(share, rows["difference"], color=RED if test.rejected else BLUE, linewidth=1.1)
        title = f"{test.quantity} (rejected)" if test.rejected else str(test.quantity)
        panel.set_title(wrapped(title, 28), fontsize=8)
        panel.set(xlim=(0, 1), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"])
    figure.suptitle(
        f"{model.fit}{' (control)' if model.control else ''}: {model.verdict}. "
        f"Of {model.replicates} fits, {model.not_converged} did not converge "
        f"and {model.failed} failed.",
        fontsize=9,
        weight="bold",
    )
    figure.supxlabel("Share of the posterior draws below the truth")
    figure.supylabel("ECDF less the uniform law's")
    return figure

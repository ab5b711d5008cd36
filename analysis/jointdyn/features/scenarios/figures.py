"""The forest plot of the scenarios: a panel for each conclusion, and a line for each scenario."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jointdyn.assessment.tables import read_table
from jointdyn.assessment.wording import CHANGES, RATIOS, REVERSES, measure_name
from jointdyn.features.scenarios.names import with_labels
from jointdyn.features.scenarios.section import PRIMARY
from jointdyn.figures.intervals import ROW_INCHES, fit_line, name_lines, ratio_axis
from jointdyn.figures.sheet import BLUE, GREEN, GREY, INK, RED, Sheet, legend, wrapped
from jointdyn.inference.diagnostics import QUANTILES
from jointdyn.study.schema import Study

_TICK_GAP = 0.15  # of a panel's width


def write_figure(study: Study, tables: Path, out: Path) -> dict[str, str]:
    table = read_table(tables / "tables" / "scenarios.csv")
    with Sheet(out, study) as sheet:
        if table["conclusion"].notna().any():
            forest(sheet, table)
    return sheet.levels


def forest(sheet: Sheet, table: pd.DataFrame) -> None:
    status = table.groupby("scenario", sort=False)["status"].first()
    groups = with_labels(sheet.study, table).groupby("conclusion", sort=False)
    columns = 2 if len(groups) in (2, 4) else 3
    figure, panels = sheet.panels(len(groups), columns, 1 + ROW_INCHES * len(status), sharey=True)
    for axes, (conclusion, rows) in zip(panels, groups, strict=True):
        _panel(axes, rows.set_index("scenario"), status)
        axes.set_title(wrapped(str(conclusion), 78 // columns))
    labels = [fit_line(str(name), fate) for name, fate in status.items()]
    name_lines(panels, labels, 0)
    legend(figure)
    sheet.save("scenarios", figure, table)


def _panel(axes: Axes, rows: pd.DataFrame, status: pd.Series) -> None:
    first = rows.iloc[0]
    shown: Any = np.exp if first["scale"] in RATIOS else np.asarray
    if (limit := first["negligible"]) > 0:
        span = shown([-limit, limit])
        axes.axvspan(*span, color=GREEN, alpha=0.13, lw=0, label="negligible range")
    if pd.notna(limit) or rows["q2.5"].min() < 0:
        axes.axvline(shown(0.0), color=GREY, linewidth=0.8)
    if first.name == PRIMARY:
        axes.axvline(shown(first["q50"]), color=INK, lw=0.8, ls=":", label="primary median")
    for line, (name, fate) in enumerate(status.items()):
        if name in rows.index and rows.loc[name, "comparable"]:
            row = rows.loc[name]
            limits = shown(row[list(QUANTILES)].to_numpy(float))
            axes.plot(limits, [line] * 3, markersize=4, markevery=[1], **_look(row))
        elif fate != "failed":
            note = "on another scale" if name in rows.index else "not in this model"
            place: Any = {"transform": axes.get_yaxis_transform(), "ha": "center", "va": "center"}
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            axes.text(0.5, line, note, color=GREY, fontsize=7, style="italic", bbox=box, **place)
    if first["scale"] in RATIOS:
        ratio_axis(axes)
        _thin_ticks(axes)
    else:
        axes.locator_params(axis="x", nbins=4)
    measure = measure_name(first["scale"])
    axes.set_xlabel(wrapped(measure[0].upper() + measure[1:], 26))


def _thin_ticks(axes: Axes) -> None:
    """From 1 outwards, since labels would collide in a narrow panel."""
    low, high = axes.get_xlim()
    kept: list[float] = []
    for tick in sorted(axes.get_xticks(), key=lambda tick: abs(np.log(tick))):
        gaps = np.abs(np.log(np.divide(kept, tick))) / np.log(high / low)
        if low <= tick <= high and (gaps > _TICK_GAP).all():
            kept.append(tick)
    axes.set_xticks(sorted(kept))


def _look(row: Any) -> dict[str, Any]:
    if not row["converged"]:
        return {"color": GREY, "marker": "x", "label": "not converged"}
    if row["movement"] in (CHANGES, REVERSES):
        return {"color": RED, "marker": "D", "label": "another verdict"}
    return {"color": INK if row.name == PRIMARY else BLUE, "marker": "o"}

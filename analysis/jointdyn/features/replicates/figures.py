"""A simulation study's figures: how the fits ended, their performance, and the criteria's picks."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from jointdyn.assessment.tables import read_table
from jointdyn.features.replicates.batches import CONVERGED, FAILED, NOT_CONVERGED
from jointdyn.features.replicates.summary import CRITERIA, NOMINAL
from jointdyn.figures.sheet import BLUE, COLOURS, GREY, INK, RED, Sheet, legend, panels, wrapped
from jointdyn.study.schema import Study
from jointdyn.study.variants import primary_fit

_SHAPES = "osD^v<>PX"
_REACH = stats.norm.ppf(0.975)
_SCALED = {"bias": "Bias", "rmse": "RMSE", "width": "Width"}
_TALLEST_INCHES = 40


def write_figures(study: Study, summary: Path, out: Path) -> dict[str, str]:
    convergence, performance, selection = (
        read_table(summary / "tables" / f"{name}.csv")
        for name in ("convergence", "performance", "selection")
    )
    with Sheet(out, study) as sheet:
        sheet.save("convergence", convergence_figure(convergence), convergence)
        if len(rows := _of_converged(performance)):
            for design, own in rows.groupby("design", sort=False):
                sheet.save(f"performance-{design}", performance_figure(own, "fit"), own)
            primary = rows[rows["fit"] == primary_fit(study)]
            if primary["design"].nunique() > 1:
                sheet.save("designs", performance_figure(primary, "design"), primary)
        if len(rows := _of_converged(selection)):
            sheet.save("selection", selection_figure(rows), rows)
    return sheet.levels


def _of_converged(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["among"] == "converged"] if len(table) else table


def convergence_figure(table: pd.DataFrame) -> Figure:
    labels = table["design"] + ", " + table["fit"]
    figure, [axes] = panels(height=min(0.5 + 0.24 * labels.nunique(), _TALLEST_INCHES))
    left = np.zeros(labels.nunique())
    for status, colour in ((CONVERGED, BLUE), (NOT_CONVERGED, RED), (FAILED, INK)):
        counts = table.loc[table["status"] == status, "number"].to_numpy()
        bars = axes.barh(range(len(left)), counts, left=left, color=colour, label=status)
        fits_inside = counts > 0.025 * table["replicates"].max()
        texts = np.where(fits_inside, counts.astype(str), "")
        axes.bar_label(bars, texts, label_type="center", color="white", fontsize=8)
        left = left + counts
    _label_rows(axes, list(labels.unique()))
    axes.set(xlabel="Replicates", xlim=(0, left.max()))
    axes.locator_params(axis="x", integer=True)
    legend(figure)
    return figure


def performance_figure(table: pd.DataFrame, by: str) -> Figure:
    """Each estimand has one unit for all the series `by`, so that they can be compared."""
    parts = table["estimand"].str.split(r"[.\[]").str[0]
    in_order = table["estimand"].iloc[np.argsort(pd.factorize(parts)[0], kind="stable")]
    estimands, count = list(in_order.unique()), table[by].nunique()
    units = table.groupby("estimand")["posterior_sd"].transform("median")
    height = min(0.8 + len(estimands) * (0.14 + 0.055 * count), _TALLEST_INCHES)
    figure, axes = panels(4, 4, height, sharey=True)
    series = zip(table.groupby(by, sort=False), cycle(COLOURS), cycle(_SHAPES), strict=False)
    for at, ((name, rows), colour, shape) in enumerate(series):
        y = rows["estimand"].map(estimands.index) + _offset(at, count)
        unit = units[rows.index].where(lambda spread: spread > 0)
        style: Any = {"fmt": shape, "color": colour, "markersize": 3, "linewidth": 0.8}
        for panel, measure in zip(axes, _SCALED, strict=False):
            panel.errorbar(
                rows[measure] / unit, y, xerr=_REACH * rows[f"{measure}_mcse"] / unit, **style
            )
        label = f"{name} ({rows['replicates'].max()})"
        axes[3].errorbar(rows["coverage"], y, xerr=_arms(rows, "coverage"), label=label, **style)
    titles = [f"{title} / SD" for title in _SCALED.values()]
    for panel, title, ideal in zip(
        axes, [*titles, "Coverage"], (0, 1, 2 * _REACH, NOMINAL), strict=True
    ):
        panel.axvline(ideal, color=GREY, linewidth=0.8, zorder=0)
        panel.set_title(title)
        _label_rows(panel, estimands, striped=True)
    legend(figure, 3)
    return figure


def selection_figure(table: pd.DataFrame) -> Figure:
    criteria = list(table["criterion"].unique())
    height = 0.7 + 0.4 * table["fit"].nunique()
    figure, axes = panels(table["design"].nunique(), 2, height, sharex=True)
    for panel, (design, own) in zip(axes, table.groupby("design", sort=False), strict=True):
        labels = own["fit"] + np.where(own["is_true"], " (true)", "")
        names = list(labels.unique())
        for at, criterion in enumerate(criteria):
            rows = own[own["criterion"] == criterion]
            y = labels[rows.index].map(names.index) + _offset(at, len(criteria))
            style: Any = {"fmt": _SHAPES[at], "color": COLOURS[at], "markersize": 4, "linewidth": 1}
            label = CRITERIA[criterion].title
            panel.errorbar(rows["share"], y, xerr=_arms(rows, "share"), label=label, **style)
        _label_rows(panel, names, striped=True)
        panel.set(title=f"{design} ({own['replicates'].max()})", xlim=(-0.03, 1.03))
    figure.supxlabel("Share of replicates in which the fit is picked")
    legend(figure)
    return figure


def _offset(at: int, count: int) -> float:
    return 0.8 * ((at + 0.5) / count - 0.5)


def _arms(rows: pd.DataFrame, name: str) -> np.ndarray:
    return np.abs([rows[name] - rows[f"{name}_lower"], rows[f"{name}_upper"] - rows[name]])


def _label_rows(axes: Axes, names: list[str], *, striped: bool = False) -> None:
    axes.set_yticks(range(len(names)), [wrapped(name, 44) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    for row in range(0, len(names), 2) if striped else ():
        axes.axhspan(row - 0.5, row + 0.5, color=GREY, alpha=0.1, linewidth=0, zorder=0)

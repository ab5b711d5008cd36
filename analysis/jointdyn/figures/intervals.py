"""Forest plots: the findings across fits and priors, the comparison, and recovery of the truth."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from jointdyn.assessment.tables import stack
from jointdyn.assessment.wording import NO_VERDICT, OWN_UNITS, RATIOS, finding_name, measure_name
from jointdyn.figures.sheet import BLUE, GREEN, GREY, INK, RED, Sheet, legend, wrapped
from jointdyn.study.labels import capital

ROW_INCHES = 0.21


def findings_across_fits(
    sheet: Sheet, findings: pd.DataFrame, status: pd.DataFrame, primary: str
) -> None:
    """`status` lists every fit, so that one that failed keeps its line."""
    labels = {row.fit: fit_line(row.fit, row.status) for row in status.itertuples()}
    if list(labels.values()) == ["main"]:  # The only fit needs no name.
        labels = {"main": ""}
    _forest(sheet, "forest", findings.assign(line=findings["fit"]), labels, primary, status)


def findings_across_priors(sheet: Sheet, table: pd.DataFrame) -> None:
    direction = np.where(table["power"] < 1, "weaker", "stronger")
    line = table["priors"] + ", " + direction + table["power"].map(" ({:g})".format)
    table = table.assign(line=line.where(table["power"] != 1, "as fitted"))
    _forest(
        sheet, "sensitivity", table, {line: line for line in table["line"]}, "as fitted", table[:0]
    )


def _forest(
    sheet: Sheet,
    name: str,
    table: pd.DataFrame,
    labels: dict[str, str],
    main: str,
    status: pd.DataFrame,
) -> None:
    groups, place = (
        table.groupby("parameter", sort=False),
        {key: at for at, key in enumerate(labels)},
    )
    figure, panels = sheet.panels(len(groups), 2, 0.9 + ROW_INCHES * len(labels), sharey=True)
    for axes, (_, rows) in zip(panels, groups, strict=True):
        first = rows.iloc[0]
        shown: Any = np.exp if first["scale"] in RATIOS else np.asarray
        limit = first["negligible"]
        axes.axvspan(
            *shown([-limit, limit]), color=GREEN, alpha=0.13, lw=0, label="negligible range"
        )
        axes.axvline(shown(0.0), color=GREY, linewidth=0.8)
        for _, row in rows.iterrows():
            colour = GREY if row["verdict"] == NO_VERDICT else INK if row["line"] == main else BLUE
            _interval(
                axes,
                place[row["line"]],
                shown(row[["q2.5", "q50", "q97.5"]].to_numpy(float)),
                colour,
            )
        if first["scale"] in RATIOS:
            ratio_axis(axes)
        title, measure = finding_name(sheet.study, first), measure_name(first["scale"])
        axes.set(
            title=wrapped(title if first["scale"] == OWN_UNITS else capital(title), 38),
            xlabel=capital(measure),
        )
    name_lines(panels, list(labels.values()), place.get(main))
    legend(figure)
    failed = status[status.get("status", "") == "failed"] if len(status) else status
    sheet.save(
        name,
        figure,
        stack([table.drop(columns="line"), failed.filter(["fit", "status", "converged"])]),
    )


def loo_differences(sheet: Sheet, name: str, table: pd.DataFrame) -> None:
    """A panel for each set of fits to the same data."""
    table = table.filter(["fit", "status", "converged", "group", "rank", "elpd_diff", "se_diff"])
    groups = table.groupby(table["group"].fillna(table["group"].max()))
    figure, panels = sheet.panels(len(groups), 1, 0.6 + ROW_INCHES * groups.size().max())
    for axes, (group, rows) in zip(panels, groups, strict=True):
        axes.axvline(0, color=GREY, linewidth=0.8)
        for at, row in enumerate(rows.itertuples()):
            _interval(axes, at, row.elpd_diff + row.se_diff * np.array([-2, 0, 2]), BLUE)
        name_lines([axes], [fit_line(row.fit, row.status) for row in rows.itertuples()], None)
        axes.set_title(f"Data set {group:.0f}" if len(groups) > 1 else "")
    panels[-1].set_xlabel("Difference in elpd from the best fit, ± 2 SE")
    sheet.save(name, figure, table)


def recovery(sheet: Sheet, estimates: pd.DataFrame) -> None:
    table = estimates[estimates["truth"].notna()]
    figure, (axes,) = sheet.panels(1, 1, 0.5 + 0.16 * len(table))
    axes.axvline(0, color=GREY, linewidth=0.8)
    for at, (_, row) in enumerate(table.iterrows()):
        errors = (row[["q2.5", "q50", "q97.5"]] - row["truth"]) / row["sd"]
        _interval(axes, at, errors, BLUE if row["covered"] else RED)
    name_lines([axes], table["parameter"].tolist(), None)
    axes.set_xlabel("Estimate less the truth, in posterior SDs")
    sheet.save("recovery", figure, table)


def fit_line(name: str, status: str) -> str:
    return name + {"converged": "", "not converged": " †", "failed": " (failed)"}[status]


def _interval(axes: Axes, y: int, limits: Iterable[float], colour: str) -> None:
    axes.plot(list(limits), [y] * 3, "-o", color=colour, markersize=4, markevery=[1])


def name_lines(panels: list[Axes], labels: list[str], bold: int | None) -> None:
    panels[0].set_yticks(range(len(labels)), labels)
    panels[0].set_ylim(len(labels) - 0.4, -0.6)
    for axes in panels:
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        if bold is not None and (ticks := axes.get_yticklabels()):
            ticks[bold].set_fontweight("bold")


def ratio_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high / low < 30:
        marks = (
            (0.1, 0.2, 0.5, 1, 2, 5, 10, 20)
            if high / low > 8
            else (0.2, 0.33, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 4, 6)
        )
        axes.set_xticks([mark for mark in marks if low <= mark <= high])
    else:
        axes.xaxis.set_major_locator(LogLocator(numticks=5))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))

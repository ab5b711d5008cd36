"""Each arm's curves beside what it showed, their contrasts, subgroups and tipping points."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jointdyn.assessment.curve_words import with_ending
from jointdyn.assessment.tables import read_table, round_step, stack
from jointdyn.features.treatment import wording
from jointdyn.features.treatment.results import Contrasts
from jointdyn.features.treatment.section import figure_name
from jointdyn.figures.intervals import ROW_INCHES, name_lines, ratio_axis
from jointdyn.figures.scales import recorded_ticks
from jointdyn.figures.sheet import COLOURS, GREY, INK, Sheet, band, legend, time_label, wrapped
from jointdyn.inference.diagnostics import QUANTILES
from jointdyn.study.labels import capital
from jointdyn.study.schema import Study

_LINE_POINTS = 11


def write_figures(study: Study, contrasts: Path, out: Path) -> dict[str, str]:
    found = Contrasts.read(lambda file: read_table(contrasts / file))
    with Sheet(out, study) as sheet:
        draw(sheet, found)
    return sheet.levels


def draw(sheet: Sheet, found: Contrasts) -> None:
    for quantity in found.curves["quantity"].unique():
        over_time(sheet, found, quantity)
    if len(found.subgroups):
        subgroups(sheet, found)
    if len(found.tipping):
        tipping(sheet, found)


def _colour(arm: int) -> str:
    return COLOURS[arm % len(COLOURS)]


def _label(study: Study, arm: object) -> str:
    # Matplotlib hides a label that starts with an underscore.
    return f" {wording.arm_label(study, arm)}"


def over_time(sheet: Sheet, found: Contrasts, quantity: str) -> None:
    study = with_ending(sheet.study, found.table["quantity"])
    rows, seen, stated = (
        x[x["quantity"] == quantity] if len(x) else x
        for x in (found.curves, found.observed, found.table)
    )
    arms = rows[~rows["is_contrast"]].groupby("arm", sort=False)
    has_risk = "at_risk" in rows and rows["at_risk"].notna().any()
    height = 2.5 + has_risk * (1.5 + len(arms)) * _LINE_POINTS / 72
    figure, (levels, differences) = sheet.panels(2, 2, height)
    levels.get_gridspec().set_width_ratios([3, 2])  # type: ignore[union-attr]
    for at, (arm, own) in enumerate(arms):
        band(levels, own["time"], own, _colour(at), _label(study, arm))
    for at, (arm, own) in enumerate(arms):
        if has_risk:
            _estimate(levels, own, at, _label(study, arm))
        elif len(seen):
            _means(
                levels,
                seen[seen["arm"] == arm],
                at,
                (at - (len(arms) - 1) / 2) * own["time"].max() / 120,
            )
    if wording.log_base(study, quantity) and (marker := wording.averaged_marker(study, quantity)):
        recorded_ticks(levels.yaxis, marker)
    levels.set(
        ylabel=wrapped(capital(wording.quantity_label(study, quantity))), xlabel=time_label(study)
    )

    contrasts = wording.as_recorded(study, rows[rows["is_contrast"]]).groupby("arm", sort=False)
    for at, (_, own) in enumerate(contrasts, start=1):
        band(differences, own["time"], own, _colour(at))
    _effect_axis(differences, study, stated)
    differences.set_xlabel(time_label(study))
    legend(figure, 5)
    sheet.save(figure_name(quantity), figure, stack([rows.dropna(axis=1, how="all"), seen]))


def _estimate(axes: Axes, own: pd.DataFrame, at: int, label: str) -> None:
    """An arm's nonparametric curve, and a line of its numbers at risk."""
    look: dict[str, Any] = {"linewidth": 0.9, "drawstyle": "steps-mid"}
    axes.plot(own["time"], own["nonparametric"], color=_colour(at), **look)
    axes.plot([], [], color=GREY, label=f"{own['estimator'].iloc[0]} (steps)", **look)
    steps = own["time"] / round_step(own["time"].max() / 7)
    ticks = own[np.isclose(steps, steps.round())]
    axes.set_xticks(ticks["time"])

    def write(text: str, x: float, line: int, **style: Any) -> None:
        place = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        offset = (-14 * (style.get("ha") == "right"), -30 - _LINE_POINTS * line)
        axes.annotate(text, (x, 0), offset, fontsize=8, va="top", **place | style)  # type: ignore[arg-type]

    if at == 0:
        write("At risk", 0, 0, ha="right", weight="bold")
    write(label, 0, at + 1, ha="right", color=_colour(at))
    for time, count in zip(ticks["time"], ticks["at_risk"], strict=True):
        write(f"{count:,.0f}", time, at + 1, ha="center", color=_colour(at))


def _means(axes: Axes, seen: pd.DataFrame, at: int, nudge: float) -> None:
    look: dict[str, Any] = {"marker": "o", "ms": 3.5, "mfc": "white", "ls": "none"}
    errors = 1.96 * seen["se"].fillna(0)
    axes.errorbar(
        seen["time"] + nudge, seen["observed"], errors, color=_colour(at), elinewidth=0.7, **look
    )
    axes.plot([], [], color=GREY, label="Observed", **look)
    if seen["fitted"].notna().any():
        look |= {"marker": "x", "ms": 4, "mew": 0.9}
        axes.plot(seen["time"] + nudge, seen["fitted"], color=_colour(at), **look)
        axes.plot([], [], color=GREY, label="Fitted to the same subjects", **look)


def _effect_axis(axes: Axes, study: Study, stated: pd.DataFrame) -> None:
    """No effect and any margin, on a vertical axis of contrasts."""
    first = wording.as_recorded(study, stated).iloc[0]
    is_ratio = wording.is_shown_as_ratio(study, first["quantity"])
    axes.axhline(1 * is_ratio, color=GREY, linewidth=0.8)
    if (margin := first["margin"]) != 1 * is_ratio:
        for line in (margin, 1 / margin if is_ratio else -margin):
            axes.axhline(line, color=GREY, linestyle="--", linewidth=0.8, label="Margin")
    if is_ratio:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        is_narrow = np.divide(*axes.get_ylim()) > 0.1
        axes.yaxis.set_minor_formatter("{x:g}" if is_narrow else "")
    arms = stated["arm"].unique()
    between = wording.against(study, arms[0]) if len(arms) == 1 else "against the reference"
    axes.set_ylabel(wrapped(f"{capital(wording.measure(study, first['quantity']))}, {between}"))


def subgroups(sheet: Sheet, found: Contrasts) -> None:
    study, primary = (
        with_ending(sheet.study, found.table["quantity"]),
        found.table[found.table["primary"]],
    )
    groups = wording.as_recorded(study, found.subgroups).groupby("arm", sort=False)
    lines = 1 + len(found.subgroups) // len(groups)
    figure, panels = sheet.panels(len(groups), 2, 0.6 + 1.2 * ROW_INCHES * lines, sharey=True)
    for axes, (arm, rows) in zip(panels, groups, strict=True):
        quantity = rows["quantity"].iloc[0]
        every = stack([wording.as_recorded(study, primary[primary["arm"] == arm]), rows])
        for at, limits in enumerate(every[list(QUANTILES)].to_numpy()):
            colour = _colour(0) if at else INK
            axes.plot(limits, [at] * 3, "-o", color=colour, markersize=4, markevery=[1])
        axes.axvline(every["q50"].iloc[0], color=INK, linewidth=0.8, linestyle=":")
        axes.axvline(
            is_ratio := 1 * wording.is_shown_as_ratio(study, quantity), color=GREY, linewidth=0.8
        )
        if is_ratio:
            ratio_axis(axes)
        axes.set_title(wrapped(wording.effect_name(study, quantity, arm), 64 // len(panels[:2])))
        axes.set_xlabel(capital(wording.measure(study, quantity)))
    names = [
        f"{wording.subgroup_label(study, row['subgroup'], row['level'])} (n = {row['subjects']:,})"
        for _, row in rows.iterrows()
    ]
    name_lines(panels, ["All subjects", *names], 0)
    sheet.save("treatment-subgroups", figure, found.subgroups)


def tipping(sheet: Sheet, found: Contrasts) -> None:
    study = with_ending(sheet.study, found.table["quantity"])
    groups = wording.as_recorded(study, found.tipping).groupby("quantity", sort=False)
    figure, panels = sheet.panels(len(groups), 2, 2.5)
    for axes, (quantity, rows) in zip(panels, groups, strict=True):
        for at, (arm, own) in enumerate(rows.groupby("arm", sort=False), start=1):
            band(axes, own["shift"], own, _colour(at), _label(study, arm))
            for point in own["tips_at"].dropna():
                axes.axvline(point, color=_colour(at), lw=0.8, ls=":", label="Tipping point")
        _effect_axis(axes, study, found.table[found.table["quantity"] == quantity])
        time = wording.when(study, str(quantity), rows["time"].iloc[0])
        axes.set_title(
            wrapped(capital(f"{wording.quantity_label(study, str(quantity))} {time}"), 44)
        )
    figure.supxlabel(f"Shift in {wording.shift_label(study)} after dropout")
    legend(figure)
    sheet.save("treatment-tipping", figure, found.tipping)

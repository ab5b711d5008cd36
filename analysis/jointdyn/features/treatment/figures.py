"""Each arm's standardised curves, beside their differences from the reference arm."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from jointdyn.assessment.tables import read_table
from jointdyn.features.treatment.section import RESTRICTED_MEAN, split
from jointdyn.figures.sheet import COLOURS, GREY, Sheet, band, legend, time_label, wrapped
from jointdyn.study.schema import Study


def write_figures(study: Study, contrasts: Path, out: Path) -> dict[str, str]:
    table, curves = (
        read_table(contrasts / "tables" / f"{name}.csv")
        for name in ("treatment", "treatment_curves")
    )
    with Sheet(out, study) as sheet:
        for quantity, rows in curves.groupby("quantity", sort=False):
            figure, (levels, differences) = sheet.panels(2, 2, height=2.7)
            _arms(levels, rows[~rows["is_contrast"]])
            _differences(
                differences, rows[rows["is_contrast"]], table[table["quantity"] == quantity]
            )
            levels.set_ylabel(wrapped(quantity_label(study, str(quantity))))
            figure.supxlabel(time_label(study))
            legend(figure)
            sheet.save(figure_name(str(quantity)), figure, rows)
    return sheet.levels


def _colour(arm: int) -> str:
    return COLOURS[arm % len(COLOURS)]


def _arms(axes: Axes, curves: pd.DataFrame) -> None:
    for at, (arm, rows) in enumerate(curves.groupby("arm", sort=False)):
        # Matplotlib hides a label that starts with an underscore.
        band(axes, rows["time"], rows, _colour(at), f" {arm}")
        if "nonparametric" in rows and rows["nonparametric"].notna().any():
            axes.plot(
                rows["time"], rows["nonparametric"], "o", color=_colour(at), ms=3, mfc="white"
            )
            axes.plot([], [], "o", color=GREY, ms=3, mfc="white", label="Nonparametric estimate")
    axes.set_title("Had everyone been in each arm")


def _differences(axes: Axes, curves: pd.DataFrame, stated: pd.DataFrame) -> None:
    axes.axhline(0, color=GREY, linewidth=0.8)
    if margin := stated["margin"].iloc[0]:
        for side in (-1, 1):
            axes.axhline(side * margin, color=GREY, linestyle="--", linewidth=0.8, label="Margin")
    contrasts = curves.groupby("arm", sort=False)
    for at, (_, rows) in enumerate(contrasts, start=1):
        band(axes, rows["time"], rows, _colour(at))
    title = curves["arm"].iloc[0] if len(contrasts) == 1 else "Each arm less the reference"
    axes.set(title=wrapped(title, 50), ylabel="Difference")


def figure_name(quantity: str) -> str:
    return "-".join(filter(None, ("treatment", *split(quantity))))


def quantity_label(study: Study, quantity: str) -> str:
    kind, part = split(quantity)
    for marker in (marker for marker in study.markers if marker.name == part):
        if kind in ("mean", "median"):
            return (
                f"{kind.capitalize()} {marker.label}"
                + ", had it no zeros" * marker.family.has_zeros
            )
        if words := marker.family.share_words.get(kind):
            return f"Probability of {part} {words}"
    return {
        "below_limit": f"Probability of {part} under the limit",
        "survival": "Probability of being event-free",
        "incidence": f"Cumulative incidence of {part}",
        RESTRICTED_MEAN: f"Restricted mean event-free time ({study.data.time_unit}s)",
    }[kind]

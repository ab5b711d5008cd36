"""What a simulation study's template needs besides its tables."""

from typing import Any

import pandas as pd

from jointdyn.features.replicates.summary import CRITERIA, NOMINAL
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros


def replicate_sections(report: Report) -> Macros:
    return report.template(
        "features/replicates/report",
        CRITERIA=CRITERIA,
        NOMINAL=NOMINAL,
        most_picked=_most_picked,
        most_moved=_most_moved,
    )


def _most_picked(selection: pd.DataFrame) -> pd.DataFrame:
    """By each criterion: of the true fits, if there are any."""
    ranked = selection[selection["is_true"]] if selection["is_true"].any() else selection
    return ranked.loc[ranked.groupby("criterion", sort=False)["share"].idxmax()]


def _most_moved(performance: pd.DataFrame) -> dict[Any, Any]:
    """The estimand whose coverage changes most when unconverged fits are included, if any does."""
    both = performance.pivot(
        index=["design", "fit", "estimand"], columns="among", values="coverage"
    ).reset_index()
    moves = (both["finished"] - both["converged"]).abs()
    return both.loc[moves.idxmax()].to_dict() if moves.max() > 0 else {}

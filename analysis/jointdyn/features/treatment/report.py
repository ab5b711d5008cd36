"""What the treatment's template needs besides its tables."""

import re
from functools import partial

import pandas as pd

from jointdyn.features.treatment.figures import figure_name, quantity_label
from jointdyn.features.treatment.section import split
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros


def treatment_sections(report: Report) -> Macros:
    return report.template(
        "features/treatment/report",
        label=partial(quantity_label, report.model),
        figure_name=figure_name,
        split=split,
        medians_by_arm=_medians_by_arm,
        naming=_naming,
    )


def _medians_by_arm(arms: pd.DataFrame, contrasts: pd.DataFrame) -> pd.DataFrame:
    """A column for each arm, and a row for each contrast."""
    medians = arms.pivot(index=["quantity", "time"], columns="arm", values="q50")
    lines = pd.MultiIndex.from_frame(contrasts[["quantity", "time"]])
    return medians.reindex(lines)[arms["arm"].unique()]


def _naming(summary: pd.DataFrame, column: str) -> pd.DataFrame:
    """The parameters whose terms hold this column."""
    pattern = re.compile(rf"[.:(]`?{re.escape(column)}`?(?:$|[\[:) ])")
    return summary[[bool(pattern.search(name)) for name in summary["parameter"]]]

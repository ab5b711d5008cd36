"""What the forecast's template needs besides its tables."""

import math
from collections.abc import Mapping
from datetime import date
from functools import partial
from typing import Any

from jointdyn.features.forecast.validation import arm_column
from jointdyn.features.treatment.section import split
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros
from jointdyn.report.text import fixed, plain
from jointdyn.study.schema import Study


def forecast_sections(report: Report) -> Macros:
    return report.template(
        "features/forecast/report",
        column=arm_column(report.model),
        chance=chance,
        split=split,
        when=partial(_when, report.model),
        dated=partial(_dated, report.model),
    )


def chance(share: float) -> str:
    """Draws cannot show that something is certain."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def _when(study: Study, moment: float | str) -> str:
    """As in "month 30" or "5 March 2021"."""
    if isinstance(moment, str):
        day = date.fromisoformat(moment)
        return f"{day.day} {day:%B %Y}"
    return f"{study.data.time_unit} {plain(moment)}"


def _dated(study: Study, row: Mapping[str, Any], horizon: float | str) -> str:
    """The time of an event, as a median with its interval."""
    assert study.forecast is not None
    if math.isinf(row["q2.5"]):
        return f"after {_when(study, horizon)}, if ever"

    def one(key: str) -> str:
        if math.isinf(row[key]):
            return f"after {_when(study, horizon)} or never"
        if f"date_{key}" in row:
            return _when(study, row[f"date_{key}"])
        places = {"year": 2, "month": 1, "week": 1}.get(study.data.time_unit, 0)
        return f"{study.data.time_unit} " * (key == "q50") + fixed(row[key], places)

    return f"{one('q50')} ({one('q2.5')} to {one('q97.5')})"

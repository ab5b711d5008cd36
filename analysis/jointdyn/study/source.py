"""The `data` section: where the tables are and how to read them."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from jointdyn.study.section import Section

TimeUnit = Literal["hour", "day", "week", "month", "year"]
DAYS_IN: dict[str, float] = {
    "hour": 1 / 24,
    "day": 1.0,
    "week": 7.0,
    "month": 365.25 / 12,
    "year": 365.25,
}
SIMULATED = "simulated"
TABLES = ("visits", "subjects", "episodes")


class Rules(Section):
    """What to do with data that cannot be modelled as they stand. Each use is counted."""

    unmatched_id: Literal["refuse", "drop"] = "refuse"
    missing_time: Literal["refuse", "drop"] = "refuse"
    negative_time: Literal["keep", "drop"] = "keep"
    repeated_visit: Literal["refuse", "mean", "keep"] = "refuse"
    after_event: Literal["refuse", "drop"] = "refuse"
    outside_transform: Literal["refuse", "drop"] = "refuse"
    missing_event: Literal["refuse", "drop"] = "refuse"
    nonpositive_event_time: Literal["refuse", "drop"] = "refuse"
    missing_covariate: Literal["refuse", "drop"] = "refuse"
    varying_covariate: Literal["refuse", "first"] = "refuse"
    late_covariate: Literal["refuse", "first", "drop"] = "refuse"


class Data(Section):
    visits: str | None = None
    subjects: str | None = None
    episodes: str | None = None
    id: str
    time: str | None = None
    time_unit: TimeUnit
    start: str | None = None
    # Covariates of the visits table whose last value is carried forward.
    varying: list[str] = Field(default_factory=list)
    # Columns to make of the visits table, each from one column or none for each visit.
    wide: dict[str, list[str | None]] = Field(default_factory=dict)

    # The sheet of a workbook or the object of an .rda file, and a condition on its rows.
    visits_table: str | None = None
    subjects_table: str | None = None
    episodes_table: str | None = None
    visits_where: str | None = None
    subjects_where: str | None = None
    episodes_where: str | None = None

    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    encoding: str | None = None
    missing: list[str] = Field(default_factory=list)
    levels: dict[str, list[str]] = Field(default_factory=dict)
    rules: Rules = Rules()

    # Where relative paths start. It belongs to the machine, so it is never written out.
    folder: Path = Field(Path(), exclude=True, repr=False)

    @property
    def is_simulated(self) -> bool:
        return self.visits == SIMULATED

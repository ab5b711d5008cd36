"""The `forecast` section: where a running trial is cut, and what is asked of its future."""

import math
from contextlib import suppress
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from jointdyn.study.section import Section
from jointdyn.study.simulation import MAX_SUBJECTS, Positive, Time
from jointdyn.study.source import DAYS_IN

JOINT, WITHOUT_MARKERS = "joint", "without_markers"


def _number_or_date(given: Any) -> float | str:
    text = str(given).strip().removesuffix(" 00:00:00")
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat()
    raise ValueError(f"give a number or a date like 2020-01-31, not {text[:40]!r}.")


# A calendar time: a number in the study's unit, or a date in ISO form.
Moment = Annotated[float | str, BeforeValidator(_number_or_date)]
EventCount = Annotated[int, Field(ge=1, le=MAX_SUBJECTS)]
OneSidedLevel = Annotated[float, Field(gt=0, lt=0.5)]


class Enrol(Section):
    subjects: int = Field(ge=1, le=MAX_SUBJECTS)  # in the whole trial
    rate: Positive | None = None


class Success(Section):
    """The final analysis is at `events` or at `time`, whichever comes first."""

    test: Literal["log_rank"] = "log_rank"
    events: EventCount | None = None
    time: Moment | None = None
    alpha: OneSidedLevel = 0.025

    @model_validator(mode="after")
    def _is_timed(self) -> Self:
        if self.events is None and self.time is None:
            raise ValueError("say when the final analysis is, with `events`, `time` or both.")
        return self


class Forecast(Section):
    entered: str
    cutoff: Moment
    ongoing: str | None = None

    times: list[Moment] = Field(default_factory=list, max_length=100)
    events: list[EventCount] = Field(default_factory=list, max_length=20)
    cause: str | None = None
    enrol: Enrol | None = None
    dropout_rate: Time | None = None
    follow_up: Positive | None = None
    success: Success | None = None

    @property
    def has_dates(self) -> bool:
        return isinstance(self.cutoff, str)

    @property
    def moments(self) -> list[float | str]:
        """Every stated calendar time but the cutoff."""
        final = self.success.time if self.success else None
        return [*self.times, *([] if final is None else [final])]

    @property
    def targets(self) -> list[int]:
        """Every stated number of events."""
        final = self.success.events if self.success else None
        return sorted({*self.events, *([final] if final else [])})

    def since_cutoff(self, moment: float | str, unit: str) -> float:
        if isinstance(moment, str):
            return (date.fromisoformat(moment) - self._day).days / DAYS_IN[unit]
        return moment - float(self.cutoff)

    def moment(self, since_cutoff: float, unit: str) -> float | str:
        """What is not a finite time stays as it is."""
        if not self.has_dates:
            return float(self.cutoff) + since_cutoff
        if not math.isfinite(since_cutoff):
            return since_cutoff
        days = min(math.ceil(round(since_cutoff * DAYS_IN[unit], 6)), (date.max - self._day).days)
        return (self._day + timedelta(days)).isoformat()

    @property
    def _day(self) -> date:
        return date.fromisoformat(str(self.cutoff))

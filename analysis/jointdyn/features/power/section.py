"""The `power` section: the sizes of a planned trial, and when and how it is analysed."""

from typing import Annotated, Literal

from pydantic import Field

from jointdyn.features.forecast.section import EventCount, OneSidedLevel
from jointdyn.study.batches import Batched
from jointdyn.study.section import Section
from jointdyn.study.simulation import Generator, Positive, Time

POWER, ASSURANCE = "power", "assurance"
LOG_RANK, JOINT = "log_rank", "joint"


class Joint(Batched):
    """So many trials of each size are fitted."""

    better: Literal["higher", "lower"] | None = None


class Power(Section):
    subjects: list[Annotated[int, Field(ge=10, le=20_000)]] = Field(min_length=1, max_length=20)
    accrual: Time = 0
    # The analysis is at the first of these, or when follow-up ends. `events` go by size.
    time: Positive | None = None
    events: list[EventCount] = Field(default_factory=list)
    alpha: OneSidedLevel = 0.025
    trials: int = Field(2000, ge=100, le=100_000)
    uncertain: dict[str, Generator] = Field(default_factory=dict)
    joint: Joint | None = None

    @property
    def sizes(self) -> dict[int, int | None]:
        """Each number of subjects, with any number of events."""
        events = dict(zip(self.subjects, self.events, strict=False))
        return {size: events.get(size) for size in sorted(self.subjects)}

    def measures(self, from_fit: bool) -> list[str]:
        return [POWER, ASSURANCE] if from_fit or self.uncertain else [POWER]

    def groups(self, from_fit: bool) -> dict[str, tuple[str, int]]:
        """The measure and size of each group of fitted trials, by names such as `power-n200`."""
        measures = self.measures(from_fit) if self.joint else []
        return {f"{measure}-n{n}": (measure, n) for measure in measures for n in self.sizes}

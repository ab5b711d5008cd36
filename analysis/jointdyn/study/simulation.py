"""The `simulation` section: a trial's design, and the true parameters of its model."""

import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, FiniteFloat, model_validator

from jointdyn.study.section import Section

MAX_SUBJECTS = 500_000
GENERATORS = {
    "normal": ("mean", "sd"),
    "lognormal": ("log_mean", "log_sd"),
    "uniform": ("low", "high"),
    "exponential": ("rate",),
    "bernoulli": ("probability",),
    "poisson": ("rate",),
}


def parse_generator(text: str) -> tuple[str, list[float]]:
    """`uniform(0, 1)` is ("uniform", [0.0, 1.0])."""
    call = re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text)
    if not call or call[1] not in GENERATORS:
        forms = ", ".join(f"{name}({', '.join(names)})" for name, names in GENERATORS.items())
        raise ValueError(f"{text!r} is not a law to draw from. Write one of {forms}.")
    family, names = call[1], GENERATORS[call[1]]
    try:
        values = [float(value) for value, _ in zip(call[2].split(","), names, strict=True)]
    except ValueError:
        raise ValueError(f"{text!r}: write {family}({', '.join(names)}) with numbers.") from None
    lowest = values[0] if family == "uniform" else 0
    highest = 1 if family == "bernoulli" else math.inf
    if not (math.isfinite(values[0]) and lowest < values[-1] < highest):
        raise ValueError(f"{text!r}: {names[-1]} cannot be {values[-1]:g}.")
    return family, values


def _checked(text: str) -> str:
    parse_generator(text)
    return text


Generator = Annotated[str, AfterValidator(_checked)]
Positive = Annotated[FiniteFloat, Field(gt=0)]
Time = Annotated[FiniteFloat, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, lt=1)]


class Visits(Section):
    """Times count from a subject's entry, where the first visit always takes place."""

    every: Positive | None = None
    times: list[Time] | None = None
    rate: Positive | None = None
    # The most that a visit moves, as a share of the gap to its nearer neighbour.
    jitter: float = Field(0, ge=0, le=0.5)
    missed: Probability = 0
    round_to: Positive | None = None

    @model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if [self.every, self.times, self.rate].count(None) != 2:
            raise ValueError("give one of `every`, `times` and `rate`.")
        return self


class Covariate(Section):
    """One law, or else laws or a factor's levels with the share of subjects that each gets."""

    mixture: dict[Generator, Positive] | None = None
    levels: dict[str, Positive] | None = None
    # One that changes is drawn again on a schedule, or else goes from 0 to 1 at a random time.
    redrawn: Visits | None = None
    switch: Generator | None = None

    @property
    def changes(self) -> bool:
        return bool(self.redrawn or self.switch)

    @model_validator(mode="before")
    @classmethod
    def _one_law(cls, given: Any) -> Any:
        given = {"law": given} if isinstance(given, str) else given
        if isinstance(given, dict) and re.fullmatch(r"[0-9]{1,3}", str(given.get("levels"))):
            return given | {"levels": {f"c{at + 1}": 1 for at in range(int(given["levels"]))}}
        if isinstance(given, dict) and isinstance(given.get("law"), str) and "mixture" not in given:
            others = {key: value for key, value in given.items() if key != "law"}
            return others | {"mixture": {_checked(given["law"]): 1}}
        return given

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(map(bool, (self.mixture, self.levels, self.switch))) != 1:
            raise ValueError("give a law such as normal(0, 1), `mixture`, `levels` or `switch`.")
        if self.switch and self.redrawn:
            raise ValueError("a `switch` happens once. Remove `redrawn`.")
        return self


class Standardised(Section):
    """What a standardised marker's 0 and 1 stand for."""

    centre: FiniteFloat = 0
    scale: Positive = 1


class Simulation(Section):
    subjects: int = Field(ge=1, le=MAX_SUBJECTS)
    seed: int | None = Field(None, ge=0)
    # Where the generating model differs from the study's own, in dotted keys as for a variant.
    changes: dict[str, Any] = Field(default_factory=dict)

    covariates: dict[str, Covariate] = Field(default_factory=dict)
    visits: Visits | None = None
    follow_up: Positive
    dropout_rate: Time = 0
    entry: Generator | None = None
    not_at_risk: Generator | None = None  # for so long after each recurrence
    # The causes that end each state. Each leads to the state of its own name, or to the one given.
    transitions: dict[str, list[str] | dict[str, str | None]] = Field(default_factory=dict)
    missing: dict[str, Probability] = Field(default_factory=dict)

    scalings: dict[str, Standardised] = Field(default_factory=dict)
    knots: dict[str, list[Time]] = Field(default_factory=dict)
    parameters: dict[str, FiniteFloat] = Field(default_factory=dict)

"""The `treatment` section: which arms to contrast, on what, when, and by what margin."""

import ast
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, FiniteFloat

from jointdyn.model.events.scheme import split
from jointdyn.study.formulas import read_formula
from jointdyn.study.section import Section

RESTRICTED_MEAN, HAZARD_RATIO, MEDIAN_TIME = "restricted_mean", "hazard_ratio", "median_time"
RATE_RATIO, TIME_IN = "rate_ratio", "time_in"
_EVENT_SIZES = ("count", RESTRICTED_MEAN, TIME_IN, HAZARD_RATIO, RATE_RATIO, MEDIAN_TIME)
OF_EVENT = ("survival", "incidence", "state", *_EVENT_SIZES)
# Among the markers' names, it stands for the event.
EVENT = ""
MOST_ARMS = 12
Margin = Annotated[FiniteFloat, Field(ge=0)]
Time = Annotated[FiniteFloat, Field(gt=0)]


class Tipping(Section):
    shift: str  # a marker, or one of its random effects
    by: list[FiniteFloat] = Field(min_length=1, max_length=20)
    arms: list[str] = Field(default_factory=list)  # Otherwise, all but the reference.

    @property
    def marker(self) -> str:
        return self.shift.partition(".")[0]


class Treatment(Section):
    column: str
    reference: str
    times: list[Time] = Field(min_length=1, max_length=20)
    primary_time: Time | None = None
    primary_quantity: str | None = None
    # For every probability; or else by quantity, each in its own unit. Otherwise there is none.
    margin: Margin | dict[str, Margin] = 0.0
    subgroups: list[str] = Field(default_factory=list, max_length=12)
    mediation: bool = False
    tipping: Tipping | None = None

    @property
    def main_time(self) -> float:
        return self.primary_time or max(self.times)

    @property
    def every_time(self) -> list[float]:
        return sorted({*self.times, self.main_time})

    def in_order(self, arms: Iterable[str]) -> list[str]:
        return sorted(arms, key=lambda arm: arm != self.reference)

    def margin_of(self, quantity: str) -> float:
        """A ratio's is at least 1, and stands for its inverse too."""
        if isinstance(self.margin, dict):
            margin = self.margin.get(quantity, 0.0)
        else:
            margin = self.margin if is_probability(quantity) else 0.0
        return max(margin, 1 / (margin or 1)) if is_ratio(quantity) else margin


def part_of(quantity: str) -> str:
    """The marker that it is about, or `EVENT`."""
    kind, part = split(quantity)
    return EVENT if kind in OF_EVENT else part


def is_ratio(quantity: str) -> bool:
    """Its draws are logarithms until they reach a table."""
    return split(quantity)[0] in (HAZARD_RATIO, RATE_RATIO)


def is_probability(quantity: str) -> bool:
    return split(quantity)[0] not in ("mean", "median", *_EVENT_SIZES)


def ratio_of(curve: str) -> str:
    """The ratio of the rates at which a curve's events come."""
    kind, cause = split(curve)
    return (RATE_RATIO if kind == "count" else HAZARD_RATIO) + f"({cause})" * bool(cause)


def curve_behind(quantity: str) -> str:
    """Itself, or the curve that a ratio or a median is read from."""
    kind, part = split(quantity)
    if kind in (HAZARD_RATIO, RATE_RATIO, MEDIAN_TIME):
        return f"{'count' if kind == RATE_RATIO else 'incidence'}({part})" if part else "survival"
    return quantity


def figure_name(quantity: str) -> str:
    """Of the figure that shows a quantity. A state's name is the data's, and may be any text."""
    kind, part = split(curve_behind(quantity))
    part = re.sub(r"\W", lambda found: f"-{ord(found[0]):x}-", part)
    return "-".join(filter(None, ("treatment", kind, part)))


def names_column(parameter: str, column: str) -> bool:
    return bool(re.search(rf"[.:( ]`?{re.escape(column)}`?(?:$|[\[:), ])", parameter))


def subgroup_tree(text: str) -> ast.expr:
    """A covariate, or a condition on covariates."""
    call, *_ = read_formula(f"I({text})").variables.values()
    assert isinstance(call, ast.Call)
    return call.args[0]

"""The `treatment` section: which arms to contrast, when, and by what margin."""

from typing import Annotated

from pydantic import Field, FiniteFloat

from jointdyn.study.section import Section

RESTRICTED_MEAN = "restricted_mean"
Margin = Annotated[FiniteFloat, Field(ge=0)]


class Treatment(Section):
    column: str
    reference: str
    times: list[Annotated[FiniteFloat, Field(gt=0)]] = Field(min_length=1, max_length=20)
    # For every probability; or else by quantity, each in its own unit. Otherwise it is 0.
    margin: Margin | dict[str, Margin] = 0.0


def split(quantity: str) -> tuple[str, str]:
    """`mean(cd4)` is ("mean", "cd4"), and `survival` is ("survival", "")."""
    kind, _, part = quantity.removesuffix(")").partition("(")
    return kind, part

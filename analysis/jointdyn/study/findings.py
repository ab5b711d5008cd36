"""The `findings` section: the rule by which a posterior becomes a verdict."""

from typing import Literal

from pydantic import Field, PositiveFloat

from jointdyn.study.section import Section


class Published(Section):
    """A paper whose findings the report tests, and the markers that they are about."""

    paper: Literal["huang_hu_dagne_2014"]
    cd4: str
    viral: str

    @property
    def associations(self) -> list[tuple[str, ...]]:
        """The event's terms that the second finding is about, each with any alternatives."""
        viral, cd4 = self.viral, self.cd4
        return [
            (f"{viral}.log_rate1", f"{viral}.rate1"),
            (f"{viral}.rate2",),
            (f"{cd4}.time", f"slope({cd4})"),
        ]


class Findings(Section):
    # An association is negligible if one SD changes the rate, hazard or time by less than this.
    negligible_ratio: float = Field(default=1.25, gt=1, allow_inf_nan=False)
    negligible_probability: float = Field(default=0.95, gt=0.5, lt=1)
    direction_probability: float = Field(default=0.975, gt=0.5, lt=1)
    # More findings: from a name in summary.csv to the largest negligible size, in its own units.
    parameters: dict[str, PositiveFloat] = Field(default_factory=dict)
    refit_for_sensitivity: bool = True
    published: Published | None = None

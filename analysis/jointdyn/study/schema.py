"""A whole study file."""

from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from jointdyn.features.calibration.section import Calibration
from jointdyn.features.forecast.section import Forecast
from jointdyn.features.power.section import Power
from jointdyn.features.prediction.section import Prediction
from jointdyn.features.replicates.section import Replicates
from jointdyn.features.treatment.section import Treatment
from jointdyn.study.association import with_effect_quoted
from jointdyn.study.findings import Findings
from jointdyn.study.labels import Labels
from jointdyn.study.parts import Event, Marker, Priors
from jointdyn.study.section import Section
from jointdyn.study.simulation import Simulation
from jointdyn.study.source import DAYS_IN, Data


class Sampler(Section):
    chains: int = Field(default=4, ge=4)
    warmup: int = Field(default=200, ge=20)
    draws: int = Field(default=1000, ge=20, multiple_of=2)
    max_draws: int = Field(default=64000, ge=20)
    target_accept: float = Field(default=0.85, gt=0, lt=1)
    restarts: int = Field(default=4, ge=0)


class Comparison(Section):
    draws: int = Field(default=800, ge=40)
    max_refits: int = Field(default=12, ge=0)
    bayes_factors: bool = False


class Study(Section):
    format_version: int = Field(default=1, ge=1, le=1)
    name: str
    title: str | None = None
    seed: int = Field(1, ge=0)
    data: Data
    markers: list[Marker] = Field(default_factory=list)
    event: Event | None = None
    labels: Labels = Labels()
    effects: Literal["independent", "correlated"] = "independent"
    approach: Literal["joint", "naive", "two_step", "separate"] = "joint"
    # The span that default priors on rates and slopes refer to, in the data's unit.
    time_scale: float | None = Field(None, gt=0, allow_inf_nan=False)
    priors: Priors = Priors()
    variants: dict[str, Any] = Field(default_factory=dict)
    primary: str | None = None
    scenarios: dict[str, Any] = Field(default_factory=dict)
    sampler: Sampler = Sampler()
    comparison: Comparison = Comparison()
    simulation: Simulation | None = None
    replicates: Replicates | None = None
    calibration: Calibration | None = None
    prediction: Prediction | None = None
    treatment: Treatment | None = None
    forecast: Forecast | None = None
    power: Power | None = None
    findings: Findings = Findings()

    @field_validator("event")
    @classmethod
    def _effects_quoted(cls, event: Event | None, info: ValidationInfo) -> Event | None:
        """Only the markers can tell an effect with a colon in its name from a product."""
        markers = info.data.get("markers", [])
        return event and event.rewritten(
            lambda terms: [with_effect_quoted(x, markers) for x in terms]
        )

    @property
    def fixed_time_scale(self) -> float | None:
        """The time scale, unless it is left to the trial's follow-up."""
        spans = [days for marker in self.markers if (days := marker.curve.span_days)]
        if self.time_scale is None and spans:
            return spans[0] / DAYS_IN[self.data.time_unit]
        return self.time_scale

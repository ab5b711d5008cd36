"""The sections of a study file that choose the model: markers, the event and priors."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from jointdyn.study.section import Section

ErrorLaw = Literal["normal", "skew_normal", "student_t", "skew_t"]
Course = Literal["constant", "linear", "quadratic", "cubic"]
Baseline = Literal[
    "weibull",
    "lognormal",
    "gamma",
    "power_generalised_weibull",
    "generalised_gamma",
    "piecewise",
    "spline",
]
PHASE_FORMULAS = ("first_level", "first_rate", "second_level", "second_rate")
# The biexponential's priors on rates, which keep its phases apart, are stated for this span.
DECAY_SPAN_DAYS = 168.0
# A number, or else a column.
Limit = Annotated[FiniteFloat | str | None, Field(union_mode="left_to_right")]


class Marker(Section):
    name: str
    value: str
    where: str | None = None
    transform: Literal["identity", "log", "log10", "sqrt"] = "identity"
    standardise: bool = False
    lower_limit: Limit = None
    upper_limit: Limit = None
    censored_below: str | None = None
    censored_above: str | None = None
    at_limit: Literal["measured", "censored"] | None = None
    beyond_limit: Literal["censored", "half_limit", "as_recorded"] = "censored"
    outcome: Literal["continuous", "bernoulli", "poisson", "negative_binomial"] = "continuous"
    error: ErrorLaw = "normal"
    tails: Literal["subject", "visit"] = "subject"
    mean: Literal["linear", "biexponential"] = "linear"

    # A linear mean.
    fixed: str = "time"
    random: str = "time"
    courses: list[Course] | None = None

    # A biexponential mean. In `first_rate` alone, an earlier marker's name is its error-free value.
    first_level: str = "1"
    first_rate: str = "1"
    second_level: str = "1"
    second_rate: str = "1"
    rate_link: Literal["log", "identity"] = "log"
    knots: int = Field(3, ge=1, le=12)

    @property
    def label(self) -> str:
        """The transformed scale, before any standardising."""
        return self.name if self.transform == "identity" else f"{self.transform}({self.name})"

    @property
    def formulas(self) -> dict[str, str]:
        """The formulas that this marker's mean uses, by key."""
        keys = ("fixed", "random") if self.mean == "linear" else PHASE_FORMULAS
        return {key: getattr(self, key) for key in keys}


class Event(Section):
    # The times: `time` with `status` or `causes`; or `lower` and `upper`; or `first_decrease`.
    time: str | None = None
    status: str | None = None
    causes: dict[str, str] | None = None
    lower: str | None = None
    upper: str | None = None
    first_decrease: str | None = None
    decrease_from: Literal["previous", "first", "confirmed"] = "previous"
    decrease_fraction: float = Field(0.1, ge=0, lt=1)
    decrease_every: int = Field(1, ge=1)
    decrease_permuted: bool = False
    entry: str | None = None
    terminal: bool | None = None

    model: Literal["accelerated_failure_time", "general_hazard", "proportional_hazards"]
    covariates: str = "1"
    association: list[str] = Field(default_factory=list)

    # Accelerated failure time.
    law: Literal["lognormal", "weibull", "loglogistic", "dirichlet_process"] = "lognormal"
    components: int = Field(15, ge=2, le=100)

    # Hazard models.
    baseline: Baseline = "weibull"
    knots: int | None = Field(None, ge=1, le=30)
    time_scale_covariates: str = "1"
    time_scale_association: list[str] = Field(default_factory=list)
    tie_scales: bool = False

    @property
    def formulas(self) -> dict[str, str]:
        return {"covariates": self.covariates, "time_scale_covariates": self.time_scale_covariates}

    @property
    def ends_visits(self) -> bool:
        """Whether nothing can be measured after the event. Exact times are taken to be so."""
        return self.time is not None if self.terminal is None else self.terminal


class Priors(Section):
    preset: Literal["default", "alvares_rubio"] = "default"
    # From a name in summary.csv (`*` matches any text) to a law such as "normal(0, 0.5)".
    parameters: dict[str, str] = Field(default_factory=dict)

"""Accelerated failure time: log T is a linear predictor plus an error."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jointdyn.model.events.base import Cause, FailureLaw, Predictor, sole_gains
from jointdyn.model.events.dirichlet_process import DirichletProcess
from jointdyn.model.lazy import association, pt, regression, special
from jointdyn.model.part import Maths, PartKeys, one_of
from jointdyn.study.association import is_whole
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Tensor, Tensors, Tree
    from jointdyn.study.parts import Event

INTERCEPT, SIGMA = FailureLaw.INTERCEPT, FailureLaw.SIGMA


class StandardLaw(FailureLaw):
    variable: str

    def write(self, maths: Maths) -> None:
        mu, scale = maths.name(r"\mu", INTERCEPT), maths.name("s", SIGMA)
        standard = rf"\text{{a standard {self.variable} variable}}"
        maths.line(rf"\varepsilon_i = {mu} + {scale} \times {standard}")

    def standard(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The log survival and the log density."""
        raise NotImplementedError

    def log_survival(self, p: Tensors, error: Tensor) -> Tensor:
        return self.standard((error - p[INTERCEPT]) / p[SIGMA])[0]

    def log_standard_density(self, p: Tensors, error: Tensor) -> Tensor:
        return self.standard((error - p[INTERCEPT]) / p[SIGMA])[1]


class NormalError(StandardLaw):
    variable = "normal"

    def standard(self, z: Tensor) -> tuple[Tensor, Tensor]:
        return special.log_normal_cdf(-z), special.log_normal_density(z)


class ExtremeValueError(StandardLaw):
    variable = "minimum extreme-value"

    def standard(self, z: Tensor) -> tuple[Tensor, Tensor]:
        return -pt.exp(z), z - pt.exp(z)


class LogisticError(StandardLaw):
    variable = "logistic"

    def standard(self, z: Tensor) -> tuple[Tensor, Tensor]:
        return -pt.softplus(z), z - 2 * pt.softplus(z)


LAWS: dict[str, type[FailureLaw]] = {
    "lognormal": NormalError,
    "weibull": ExtremeValueError,
    "loglogistic": LogisticError,
    "dirichlet_process": DirichletProcess,
}
_Law: Any = one_of(LAWS)


class FailureTime(Cause):
    class Keys(PartKeys):
        why_unused = "a hazard model takes `baseline` instead"

        law: _Law = "lognormal"

    chooses: ClassVar = {"law": LAWS}
    acts_on = "time"
    standardises_effects = True

    def __init__(self, event: Event, transition: Transition) -> None:
        super().__init__(event, transition)
        self.law = LAWS[event.law](event)
        self.inner = (self.law,)

    @property
    def summary(self) -> str:
        return f"{self.event.model}, {self.event.law} law"

    @property
    def model_words(self) -> str:
        return "an accelerated failure time model"

    def problems(self, variables: Mapping[str, list[str]]) -> Iterator[str]:
        if self.event.causes:
            yield (
                "causes: competing risks are modelled by cause-specific hazards. "
                "Use general_hazard (with tie_scales for time ratios) or proportional_hazards."
            )

    def write(self, maths: Maths) -> None:
        terms = self._terms(maths, "event.", self.association)
        maths.line(r"\log T_i =", [*terms, r"\varepsilon_i"])
        self.law.write(maths)
        if not all(map(is_whole, self.association)):
            maths.note("A tilde marks a random effect over its population SD.")

    def declare(self, context: Context, curves: dict[str, Curve]) -> None:
        typical = context.time_scale / 6  # 28 days in the HIV model
        mean, sd = context.fact("event.log_time_moments", _log_time_moments)
        self.is_centred = regression.declare_intercept(
            context, INTERCEPT, math.log(typical), 2, mean, "its value at average covariates"
        )
        shared = association.features(self.association, curves, context.effects, standardised=True)
        self.predictor = Predictor(context, "event.", self.covariates, shared, (1.0, 0.5))
        context.scalar(SIGMA, law("lognormal", math.log(0.5), 0.5), "other", 0.7)
        self.depends_on = self.predictor.depends_on
        self.law.declare(context)
        times = typical * np.array([0.5, 1, 2])
        if not context.has_fixed_time_scale:
            times = np.exp(mean + sd * np.array([-1, 0, 1]))
        self.reported_times = sorted({float(f"{time:.3g}") for time in times})

    def predictors(self) -> dict[str, Predictor]:
        return {"time": self.predictor}

    def straighten(self, p: Tensors) -> Tensor:
        return self.law.straighten(p)

    def settle(self, p: Tensors) -> None:
        if self.is_centred:
            centre = self.predictor.covariates.at_centre(p) + self.predictor.shared_average(p)
            p[INTERCEPT] = p[INTERCEPT] - centre
        self.law.settle(p)

    def hazard_design(self, rows: Rows) -> Tree:
        return self.predictor.design(rows) | {"log_time": np.log(rows.time)}

    def _error(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return design["log_time"] - self.predictor.value(p, b, design)

    def log_lasting(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return self.law.log_survival(p, self._error(p, b, design))

    def log_hazard(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        error = self._error(p, b, design)
        standard = self.law.log_standard_density(p, error)
        return standard - pt.log(p[SIGMA]) - design["log_time"] - self.law.log_survival(p, error)

    def loadings(self, p: Tensors) -> Tensors:
        # An interval of visits blurs the time, so the information does not grow without bound.
        blur = pt.sqrt(p[SIGMA] ** 2 + 0.05)
        return {label: gain / blur for label, gain in sole_gains(self.predictor.gains(p)).items()}

    def quantities(self, p: Tensors) -> Tensors:
        """Survival at average effects and covariates."""
        covariates = self.predictor.covariates
        average = {covariates.key: covariates.columns.centre[covariates.used, None]}
        shift = covariates.value(p, average) + self.predictor.shared_average(p)
        error = pt.constant(np.log(self.reported_times)) - shift
        survival = pt.exp(self.law.log_survival(p, error))
        return {f"event.survival[{t:g}]": survival[at] for at, t in enumerate(self.reported_times)}


def _log_time_moments(trial: Trial) -> list[float]:
    assert trial.events is not None
    known = trial.events["upper"].where(np.isfinite(trial.events["upper"]), trial.events["lower"])
    logs = np.log(known[known > 0].to_numpy())
    return [float(logs.mean()), float(logs.std())]

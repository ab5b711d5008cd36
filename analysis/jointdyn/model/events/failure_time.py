"""Accelerated failure time: log T is a linear predictor plus an error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jointdyn.model.events.base import Cause, FailureLaw, sole_gains
from jointdyn.model.events.dirichlet_process import DirichletProcess
from jointdyn.model.events.strata import Strata
from jointdyn.model.lazy import predictor, pt, regression, special
from jointdyn.model.part import Maths, PartKeys, one_of
from jointdyn.study.association import links_of
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.predictor import Predictor
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Tensor, Tensors, Tree
    from jointdyn.study.parts import Event

INTERCEPT, SIGMA = FailureLaw.INTERCEPT, FailureLaw.SIGMA


def _keys(stratum: str) -> dict[str, str]:
    """A stratum's own location and scale, by the keys that a law reads."""
    return {key: stratum + key.removeprefix("event") for key in (INTERCEPT, SIGMA)}


class StandardLaw(FailureLaw):
    variable: str

    def write(self, maths: Maths) -> None:
        own = _keys(Strata(self.event.stratum_columns, "event").pattern)
        mu, scale = maths.name(r"\mu", own[INTERCEPT]), maths.name("s", own[SIGMA])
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
        return f"{self.event.model}, {self.event.law} law{self.strata.summary}"

    @property
    def model_words(self) -> str:
        law = self.event.law.replace("dirichlet_process", "Dirichlet-process mixture")
        return f"an accelerated failure time model with a {law.replace('weibull', 'Weibull')} law"

    def problems(self, variables: Mapping[str, list[str]]) -> Iterator[str]:
        if self.event.causes:
            yield (
                "causes: competing risks are modelled by cause-specific hazards. "
                "Use general_hazard (with tie_scales for time ratios) or proportional_hazards."
            )
        if self.strata.columns and not self.law.takes_strata:
            yield (
                f"strata: a {self.event.law} law is one mixture for the whole trial. Put the "
                "column in `covariates`, or choose another law."
            )

    def write(self, maths: Maths) -> None:
        terms = self._terms(maths, "event.", self.association)
        maths.line(r"\log T_i =", [*terms, r"\varepsilon_i"])
        self.law.write(maths)
        self._write_notes(maths, self.association)
        if not all(link.whole for link in links_of(self.association)):
            maths.note("A tilde marks a random effect over its population SD.")

    def declare(self, context: Context, curves: dict[str, Curve]) -> None:
        typical = context.time_scale / 6  # 28 days in the HIV model
        mean, sd = context.fact("event.log_time_moments", _log_time_moments)
        self.strata.declare(context)
        self.keys = [_keys(name) for name in self.strata.names]
        prior, meaning = (math.log(typical), 2, mean), "its value at average covariates"
        intercepts = [own[INTERCEPT] for own in self.keys]
        self.centred = [
            key for key in intercepts if regression.declare_intercept(context, key, *prior, meaning)
        ]
        self.predictor = predictor.Predictor(
            context, "event.", self.covariates, self.association, curves, (1.0, 0.5), True
        )
        for own in self.keys:
            context.scalar(own[SIGMA], law("lognormal", math.log(0.5), 0.5), "other", 0.7)
        self._share_by_centre(context, intercepts)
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
        self.predictor.settle(p)
        for key in self.centred:
            p[key] = p[key] - self.predictor.average(p)
        self.law.settle(p)

    def hazard_design(self, rows: Rows) -> Tree:
        own = {"log_time": np.log(rows.time), "strata": self.strata.design(rows)}
        return self.predictor.design(rows) | own

    def _in_stratum(self, p: Tensors, at: int) -> Tensors:
        return p | {key: p[own] for key, own in self.keys[at].items()}

    def _of_error(
        self, function: Callable[[Tensors, Tensor], Tensor], p: Tensors, b: Tensors, design: Tree
    ) -> Tensor:
        error = design["log_time"] - self.predictor.value(p, b, design)
        return self.strata.by_row(lambda at, x: function(self._in_stratum(p, at), x), error, design)

    def log_lasting(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return self._of_error(self.law.log_survival, p, b, design)

    def log_hazard(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        def of_error(p: Tensors, error: Tensor) -> Tensor:
            density = self.law.log_standard_density(p, error) - pt.log(p[SIGMA])
            return density - self.law.log_survival(p, error)

        return self._of_error(of_error, p, b, design) - design["log_time"]

    def loadings(self, p: Tensors) -> Tensors:
        # An interval of visits blurs the time, so the information does not grow without bound.
        blur = pt.sqrt(p[self.keys[0][SIGMA]] ** 2 + 0.05)
        return {label: gain / blur for label, gain in sole_gains(self.predictor.gains(p)).items()}

    def quantities(self, p: Tensors) -> Tensors:
        """Survival at average effects and covariates."""
        error = pt.constant(np.log(self.reported_times)) - self.predictor.average(p)
        found: Tensors = {}
        for at, name in enumerate(self.strata.names):
            survival = pt.exp(self.law.log_survival(self._in_stratum(p, at), error))
            times = enumerate(self.reported_times)
            found |= {f"{name}.survival[{time:g}]": survival[step] for step, time in times}
        return found


def _log_time_moments(trial: Trial) -> list[float]:
    assert trial.events is not None
    known = trial.events["upper"].where(np.isfinite(trial.events["upper"]), trial.events["lower"])
    logs = np.log(known[known > 0].to_numpy())
    return [float(logs.mean()), float(logs.std())]

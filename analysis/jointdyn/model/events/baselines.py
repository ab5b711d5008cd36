"""Parametric baseline hazards, as functions of log time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from jointdyn.model.lazy import pt, regression, special
from jointdyn.model.part import Facts, Maths, Named, Part
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.parameters import Context
    from jointdyn.model.predictor import Predictor
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
    from jointdyn.study.parts import Event
    from jointdyn.study.simulation import Simulation

_NEAR_ONE = law("lognormal", 0, 0.75)
_SCALE_SHAPE = {r"\theta": "baseline.scale", "k": "baseline.shape"}


class Baseline(Part):
    """The data say most about H0 at a typical time, so that is what the sampler moves."""

    # Where the baseline has a free level with the default prior: that parameter's key.
    centred_intercept: str | None = None
    intercept: str | None = None  # that key, whatever the prior
    share = 1.0  # of the subjects, who are its stratum
    has_closed_form = True
    starts_as_power = False
    is_stepped = False  # constant between its `breaks`
    drift = 1.0  # widens the prior on a trend, which may have to cancel the markers' common one
    # Why it cannot have a time scale, and why not with the same terms as the hazard scale.
    why_unscaled = why_one_scale = ""
    # Its equation, and each symbol's parameter after the cause's name.
    form: str
    symbols: ClassVar[Mapping[str, str]]

    def __init__(self, event: Event, name: str, transition: Transition) -> None:
        self.event, self.name, self.transition = event, name, transition
        self.prefix = f"{name}.baseline."

    def too_few(self, distinct_times: int, cause: str) -> Iterator[str]:
        return iter(())

    def for_simulation(self, design: Simulation, facts: Facts) -> dict[str, Any]:
        return {}

    def write(self, maths: Maths) -> None:
        for symbol, parameter in self.symbols.items():
            maths.name(symbol, f"{self.name}.{parameter}")
        maths.line(self.form)

    def declare(self, context: Context) -> None:
        self.log_typical = f"{self.prefix}log_typical_time"
        context.constants[self.log_typical] = np.log(np.array(context.time_scale / 2))

    def share_spread(self, p: Tensors, time_scale: Predictor) -> Tensor:
        """More of `straighten`, where the time scale's terms act with its parameters."""
        return 0.0

    def take_in(self, p: Tensors, time_scale: Predictor) -> None:
        """More of `settle`, where its centred level takes in the time scale too."""

    def lower_level(self, named: Named, by: Array) -> None:
        """Restates it for a lower log hazard. With no free level, it has no counterpart."""
        named |= {name: np.nan for name in named if name.startswith(self.prefix)}

    def steepness(self, p: Tensors) -> Tensor:
        """Roughly 1 / SD(log T). Only whitening reads it."""
        return 1.0

    def starting_power(self, p: Tensors) -> Tensor:
        """If it `starts_as_power`, the k for which H0 is proportional to t^k near time 0."""
        raise NotImplementedError

    def breaks(self) -> list[float]:
        """Times at which the hazard jumps."""
        return []

    def design(self, time: Array) -> Arrays:
        return {}

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        raise NotImplementedError

    def cumulative(self, p: Tensors, log_time: Tensor) -> Tensor:
        raise NotImplementedError


class LevelBaseline(Baseline):
    intercept: str

    def declare(self, context: Context) -> None:
        super().declare(context)
        self.intercept = f"{self.name}.Intercept"
        rate = -math.log(context.time_scale / 2)
        meaning = "the log average hazard over a typical follow-up, at average covariates"
        if regression.declare_intercept(context, self.intercept, rate - 1, 2.5, rate - 1, meaning):
            self.centred_intercept = self.intercept


class Weibull(LevelBaseline):
    """h0 = shape t^(shape - 1) exp(Intercept)."""

    starts_as_power = True
    why_one_scale = "only the sum g + (shape - 1) a of the two effects is identified"
    form = r"h_0(t) = k\,t^{k-1}\,\exp \mu"
    symbols: ClassVar = {r"\mu": "Intercept", r"\log k": "baseline.log_shape"}

    def declare(self, context: Context) -> None:
        super().declare(context)
        self.log_shape = f"{self.prefix}log_shape"
        context.scalar(self.log_shape, law("normal", 0, 0.75), "other", 0)

    def settle(self, p: Tensors) -> None:
        if self.centred_intercept:
            p[self.intercept] -= pt.expm1(p[self.log_shape]) * p[self.log_typical]

    def take_in(self, p: Tensors, time_scale: Predictor) -> None:
        """There, a is worth (shape - 1) a."""
        p[self.intercept] -= pt.expm1(p[self.log_shape]) * time_scale.at_centre(p)

    def lower_level(self, named: Named, by: Array) -> None:
        named[self.intercept] = named[self.intercept] - by

    def starting_power(self, p: Tensors) -> Tensor:
        return pt.exp(p[self.log_shape])

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        return p[self.intercept] + p[self.log_shape] + pt.expm1(p[self.log_shape]) * log_time

    def cumulative(self, p: Tensors, log_time: Tensor) -> Tensor:
        return pt.exp(p[self.intercept] + pt.exp(p[self.log_shape]) * log_time)


class Lognormal(Baseline):
    form = r"H_0(t) = -\log \Phi((\mu - \log t) / \eta)"
    symbols: ClassVar = {r"\mu": "baseline.mu", r"\eta": "baseline.eta"}

    def declare(self, context: Context) -> None:
        super().declare(context)
        self.mu, self.eta = f"{self.prefix}mu", f"{self.prefix}eta"
        context.scalar(self.mu, law("normal", math.log(context.time_scale), 2), "coefficient", 0.5)
        context.scalar(self.eta, _NEAR_ONE, "baseline", 1)

    def straighten(self, p: Tensors) -> Tensor:
        p[self.mu] = p[self.log_typical] + p[self.eta] * p[self.mu]
        return pt.log(p[self.eta])

    def share_spread(self, p: Tensors, time_scale: Predictor) -> Tensor:
        return time_scale.share_spread(p, self.eta)

    def steepness(self, p: Tensors) -> Tensor:
        return 1 / p[self.eta]

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        density = special.log_normal_density((log_time - p[self.mu]) / p[self.eta])
        return density - pt.log(p[self.eta]) - log_time + self.cumulative(p, log_time)

    def cumulative(self, p: Tensors, log_time: Tensor) -> Tensor:
        return -special.log_normal_cdf((p[self.mu] - log_time) / p[self.eta])


class ScaleShapeBaseline(Baseline):
    has_power = starts_as_power = True
    symbols: ClassVar = _SCALE_SHAPE | {"q": "baseline.power"}

    def declare(self, context: Context) -> None:
        super().declare(context)
        self.scale, self.shape = f"{self.prefix}scale", f"{self.prefix}shape"
        context.scalar(
            self.scale, law("lognormal", math.log(context.time_scale), 2), "baseline", 0.3
        )
        context.scalar(self.shape, _NEAR_ONE, "baseline", 1)
        if self.has_power:
            context.scalar(f"{self.prefix}power", _NEAR_ONE, "power", 1)

    def power(self, p: Tensors) -> Tensor:
        return p[f"{self.prefix}power"] if self.has_power else 1.0

    def steepness(self, p: Tensors) -> Tensor:
        return p[self.shape]

    def starting_power(self, p: Tensors) -> Tensor:
        return p[self.shape]

    def _place_scale(self, p: Tensors, log_ratio: Tensor, log_slope: Tensor) -> Tensor:
        """Set scale = typical time / exp(log_ratio), given log |d log_ratio / d its coordinate|."""
        log_scale = p[self.log_typical] - log_ratio
        p[self.scale] = pt.exp(log_scale)
        return log_scale + log_slope


class PowerGeneralisedWeibull(ScaleShapeBaseline):
    """H0 = (1 + (t / scale)^shape)^(1 / power) - 1."""

    form = r"H_0(t) = {(1 + {(t / \theta)}^k)}^{1/q} - 1"

    def straighten(self, p: Tensors) -> Tensor:
        cumulative, power, shape = p[self.scale], self.power(p), p[self.shape]
        inner = power * pt.log1p(cumulative)
        log_slope = pt.log(power / (shape * (1 + cumulative))) - pt.log1mexp(-inner)
        return self._place_scale(p, (inner + pt.log1mexp(-inner)) / shape, log_slope)

    def _log_ratio(self, p: Tensors, log_time: Tensor) -> Tensor:
        return p[self.shape] * (log_time - pt.log(p[self.scale]))

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        log_ratio, power = self._log_ratio(p, log_time), self.power(p)
        bend = (1 / power - 1) * pt.softplus(log_ratio)
        return pt.log(p[self.shape] / power) + log_ratio - log_time + bend

    def cumulative(self, p: Tensors, log_time: Tensor) -> Tensor:
        return pt.expm1(pt.softplus(self._log_ratio(p, log_time)) / self.power(p))


class GeneralisedGamma(ScaleShapeBaseline):
    """(T / scale)^power is Gamma(shape / power, 1)."""

    form = r"f_0(t) \propto t^{k-1} \exp(-{(t / \theta)}^q)"

    def straighten(self, p: Tensors) -> Tensor:
        log_jacobian = 0.0
        if self.has_power:
            # Towards the lognormal limit the shape grows with 1 / power, which the sampler moves.
            inverse = self.power(p)
            growth = pt.sqrt(1 + inverse**2 / 2)
            p[f"{self.prefix}power"], p[self.shape] = 1 / inverse, p[self.shape] * growth
            log_jacobian = pt.log(growth / inverse**2)
        # Three terms of the series for the gamma law's quantile at probability `level`.
        level, k = p[self.scale], p[self.shape] / self.power(p)
        leading = (pt.log(level) + pt.gammaln(k + 1)) / k
        r = pt.exp(leading) / (k + 1)
        log_slope = pt.log((1 + r + 4 * r * r) / (p[self.shape] * level))
        log_ratio = (leading + r + 2 * r * r) / self.power(p)
        return log_jacobian + self._place_scale(p, log_ratio, log_slope)

    def _log_x(self, p: Tensors, log_time: Tensor) -> Tensor:
        return self.power(p) * (log_time - pt.log(p[self.scale]))

    def log_hazard(self, p: Tensors, log_time: Tensor, design: Tensors) -> Tensor:
        log_x, k = self._log_x(p, log_time), p[self.shape] / self.power(p)
        density = pt.log(self.power(p)) - log_time + k * log_x - pt.exp(log_x) - pt.gammaln(k)
        return density + self.cumulative(p, log_time)

    def cumulative(self, p: Tensors, log_time: Tensor) -> Tensor:
        return -special.log_gamma_survival(p[self.shape] / self.power(p), self._log_x(p, log_time))


class Gamma(GeneralisedGamma):
    has_power = False
    form = r"f_0(t) \propto t^{k-1} \exp(-t / \theta)"
    symbols: ClassVar = _SCALE_SHAPE

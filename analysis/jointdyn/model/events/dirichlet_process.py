"""A truncated Dirichlet-process mixture of normals for the error in log time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from jointdyn.errors import InputError
from jointdyn.model.events.base import FailureLaw
from jointdyn.model.lazy import pd, pt, special
from jointdyn.model.part import Fitted, Maths, Named, PartKeys
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.model.parameters import Context
    from jointdyn.model.tensors import Arrays, Tensor, Tensors

CONCENTRATION, TAU = "event.concentration", "event.tau"
# Once settled, these are every component's weight and location.
WEIGHTS, LOCATIONS = "event.weight", "event.location"
# How tightly data hold a component of weight 1, in 1 / (log time)^2. Any value is exact.
_HOLD = 30.0


class DirichletProcess(FailureLaw):
    """Stick k leaves exp(-e_k / concentration) of the rest, for e_k ~ Exponential(1)."""

    class Keys(PartKeys):
        components: int = Field(15, ge=2, le=100)

    takes_strata = False

    @property
    def size(self) -> int:
        return self.event.components

    def write(self, maths: Maths) -> None:
        mu, scale = maths.name(r"\mu", self.INTERCEPT), maths.name("s", self.SIGMA)
        tau, concentration = maths.name(r"\tau", TAU), maths.name("c", CONCENTRATION)
        mixture = rf"\Sigma_{{k=1}}^{{{self.size}}} \,\pi_k\,N({mu} + {tau} v_k, {scale}^2)"
        sticks = rf"\pi \text{{ by stick-breaking with Beta}}(1, {concentration})"
        maths.line(rf"\varepsilon_i \sim {mixture}")
        maths.line(rf"v_k \sim N(0, 1), \quad {sticks}")

    def declare(self, context: Context) -> None:
        context.scalar(CONCENTRATION, law("gamma", 2, 2), "other", 0.8)
        context.scalar(TAU, law("half_normal", 1), "other", 0.5)
        for key, size, prior, start in (
            (WEIGHTS, self.size - 1, law("exponential", 1), 0.8),
            (LOCATIONS, self.size, law("normal", 0, 1), 0.0),
        ):
            labels = [f"{key}[{k}]" for k in range(size)]
            context.vector(key, labels, [prior] * size, "other", start, exchangeable=True)

    def _break_sticks(self, p: Tensors) -> Tensor:
        log_left = -pt.dot(p[WEIGHTS], np.triu(np.ones((self.size - 1, self.size)), 1))
        taken = -pt.expm1(-p[WEIGHTS] / p[CONCENTRATION])
        return pt.exp(log_left / p[CONCENTRATION]) * pt.concatenate([taken, [1.0]])

    def straighten(self, p: Tensors) -> Tensor:
        """Data fix the mixture's mean, and hold heavy components near it but not light ones.

        So the sampler moves the mean, and whitened locations.
        """
        weights = self._break_sticks(p)
        p[LOCATIONS], log_jacobian = special.pooled(p[LOCATIONS], weights, _HOLD * p[TAU] ** 2)
        p[self.INTERCEPT] = p[self.INTERCEPT] - p[TAU] * (weights * p[LOCATIONS]).sum()
        return log_jacobian

    def settle(self, p: Tensors) -> None:
        p[WEIGHTS] = self._break_sticks(p)
        p[LOCATIONS] = p[self.INTERCEPT] + p[TAU] * p[LOCATIONS]

    def _standardise(self, p: Tensors, error: Tensor) -> Tensor:
        return (error[None, :] - p[LOCATIONS][:, None]) / p[self.SIGMA]

    def log_survival(self, p: Tensors, error: Tensor) -> Tensor:
        survival = 0.5 * pt.erfc(self._standardise(p, error) / math.sqrt(2))
        return pt.log(pt.dot(p[WEIGHTS], survival))

    def log_standard_density(self, p: Tensors, error: Tensor) -> Tensor:
        density = special.log_normal_density(self._standardise(p, error))
        return special.log_sum_exp(pt.log(p[WEIGHTS] + 1e-300)[:, None] + density)

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """How many components hold a subject, and the weight that truncation leaves to the last."""
        data = {"markers": {}, "event": fitted.model.event.data(fitted.trial, 1)}
        occupied = []
        for p, effects in fitted.with_effects(len(fitted.trial) * self.size**2, most=100):
            alone = np.vstack(
                [
                    fitted.evaluator.log_likelihoods(p | {WEIGHTS: only}, effects, data)
                    for only in np.eye(self.size)
                ]
            )
            scores = np.nan_to_num(alone, nan=-np.inf) + np.log(p[WEIGHTS].clip(1e-300))[:, None]
            chosen = np.argmax(scores + rng.gumbel(size=alone.shape), axis=0)
            occupied.append(len(np.unique(chosen)))
        last = fitted.all_values[WEIGHTS][:, -1]
        found = {"occupied components": np.array(occupied), "weight of the last stick": last}
        table = pd.DataFrame(
            {"quantity": name, "components": self.size, "mean": draws.mean(), **fitted.bands(draws)}
            for name, draws in found.items()
        )
        return {"mixture": table}

    def test_quantities(self, values: Arrays) -> Arrays:
        return {
            "event mixture: mean": (values[WEIGHTS] * values[LOCATIONS]).sum(axis=1),
            "event mixture: largest weight": values[WEIGHTS].max(axis=1),
        }

    def take_stated(self, stated: dict[str, float]) -> Named:
        """The components themselves are stated, so the parameters of their prior are unused."""
        own = {x: stated.pop(x) for x in list(stated) if x.startswith((WEIGHTS, LOCATIONS))}
        weights, locations = (
            [own[name] for k in range(self.size) if (name := f"{key}[{k}]") in own]
            for key in (WEIGHTS, LOCATIONS)
        )
        if not len(weights) == len(locations) == len(own) / 2 or min(weights, default=0) <= 0:
            raise InputError(
                f"give each of up to {self.size} components, numbered from 0, a positive "
                f"`{WEIGHTS}[0]` and an `{LOCATIONS}[0]`, which is its mean log time."
            )
        rest = (0, self.size - len(weights))
        named = {WEIGHTS: np.pad(weights, rest) / sum(weights), LOCATIONS: np.pad(locations, rest)}
        return named | dict.fromkeys((self.INTERCEPT, CONCENTRATION, TAU), np.nan)

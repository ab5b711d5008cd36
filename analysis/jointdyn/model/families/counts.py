"""A marker that is a count: Poisson, or a gamma mixture of that."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from jointdyn.model.families.base import Family
from jointdyn.model.lazy import pt
from jointdyn.model.part import Maths
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.model.means.base import Curve
    from jointdyn.model.parameters import Context
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors

# NumPy refuses larger rates, which only a prior's far tail gives.
_LARGEST_RATE = 1e15


class Poisson(Family):
    title, link = "Poisson outcome", "log"
    is_whole = True

    def impossible(self, values: Array) -> Iterator[tuple[Array, str, str]]:
        what = "a count must be a whole number, 0 or more"
        yield (values < 0) | (values % 1 > 0), what, "Correct it, or change `outcome`."

    def observation(self, maths: Maths) -> str:
        return r"y_{ij} \sim \text{Poisson}(\exp m_i(t_{ij}))"

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        return value * mean - pt.exp(mean) - pt.gammaln(value + 1)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        return rng.poisson(np.minimum(self.expected(mean, p), _LARGEST_RATE)).astype(float)

    def kinds(self, values: Array) -> Arrays:
        return {"at zero": values == 0}

    def statistics(self, values: Array, errors: Array, expected: Array) -> dict[str, float]:
        return {"share of zeros": np.mean(values == 0)}


class NegativeBinomial(Poisson):
    """Variance mean + mean^2 / size."""

    title = "negative binomial outcome"

    def observation(self, maths: Maths) -> str:
        size = maths.name(r"\phi", f"{self.name}.size")
        law = rf"\text{{NegBin}}(\text{{mean }} \exp m_i(t_{{ij}}), \text{{size }} {size})"
        return rf"y_{{ij}} \sim {law}"

    def declare(self, context: Context, curve: Curve) -> None:
        self.size = context.scalar(f"{self.name}.size", law("lognormal", 1, 1.5), "other", 3).key

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        size = p[self.size]
        log_odds = mean - pt.log(size)
        ways = pt.gammaln(value + size) - pt.gammaln(size) - pt.gammaln(value + 1)
        return ways + value * log_odds - (value + size) * pt.softplus(log_odds)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        frailty = rng.gamma(p[self.size], 1 / p[self.size], mean.shape)
        return super().draw(rng, p, mean + np.log(frailty), log_u)

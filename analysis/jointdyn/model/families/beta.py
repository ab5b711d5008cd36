"""A marker that is a proportion, strictly between 0 and 1."""

from __future__ import annotations

import math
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

# A draw with a small shape rounds to 0 or 1, which has no density.
_LEAST, _MOST = np.finfo(float).tiny, 1 - np.finfo(float).epsneg


class Beta(Family):
    """Variance mean (1 - mean) / (1 + precision)."""

    title, link = "beta outcome", "logit"

    def impossible(self, values: Array) -> Iterator[tuple[Array, str, str]]:
        yield (
            (values < 0) | (values > 1),
            "a beta outcome is a proportion, between 0 and 1",
            "Correct it, or divide by the range of its scale, as in `value: percent / 100`.",
        )
        yield (
            (values == 0) | (values == 1),
            "a beta outcome cannot be exactly 0 or 1",
            "Move the scale in from its ends, as `value: (score + 0.5) / 101` does for a score "
            "from 0 to 100, or use `outcome: continuous` with limits at 0 and 1.",
        )

    def observation(self, maths: Maths) -> str:
        precision = maths.name(r"\phi", f"{self.name}.precision")
        shapes = rf"\mu_{{ij}}\,{precision}, (1 - \mu_{{ij}})\,{precision}"
        mean = r"\mu_{ij} = 1 / (1 + \exp(-m_i(t_{ij})))"
        return rf"y_{{ij}} \sim \text{{Beta}}({shapes}), \quad {mean}"

    def declare(self, context: Context, curve: Curve) -> None:
        prior = law("lognormal", math.log(20), 1.5)
        self.precision = context.scalar(f"{self.name}.precision", prior, "other", 10).key

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        precision = p[self.precision]
        a, b = precision * pt.sigmoid(mean), precision * pt.sigmoid(-mean)
        constant = pt.gammaln(precision) - pt.gammaln(a) - pt.gammaln(b)
        return constant + (a - 1) * pt.log(value) + (b - 1) * pt.log1p(-value)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        a, b = (np.maximum(p[self.precision] * self.expected(x, p), _LEAST) for x in (mean, -mean))
        return np.clip(rng.beta(a, b), _LEAST, _MOST)

    def spread(self, p: Tensors) -> Tensor:
        return 2 / pt.sqrt(1 + p[self.precision])

    def statistics(self, values: Array, errors: Array, expected: Array) -> dict[str, float]:
        return {"skewness of errors": np.mean(errors**3)}

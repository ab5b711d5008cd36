"""A marker that is yes or no."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from jointdyn.model.families.base import Family
from jointdyn.model.lazy import pt
from jointdyn.model.part import Maths

if TYPE_CHECKING:
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors


class Bernoulli(Family):
    title, link = "Bernoulli outcome", "logit"
    is_whole = is_binary = True
    has_percentiles = False

    def observation(self, maths: Maths) -> str:
        return r"y_{ij} \sim \text{Bernoulli}(1 / (1 + \exp(-m_i(t_{ij}))))"

    def log_density(self, p: Tensors, value: Tensor, mean: Tensor, log_u: Tensor) -> Tensor:
        return value * mean - pt.softplus(mean)

    def draw(self, rng: np.random.Generator, p: Arrays, mean: Array, log_u: Array) -> Array:
        return rng.binomial(1, self.expected(mean, p)).astype(float)

    def kinds(self, values: Array) -> Arrays:
        return {"yes": values == 1}

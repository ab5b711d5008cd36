"""The kernels as differentiable PyTensor functions, for both NumPy and compiled graphs."""

import math
from typing import Any

import pytensor.scalar
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from jointdyn.inference.backend.jit import ScalarKernel
from jointdyn.model import kernels
from jointdyn.model.kernels import LOG_ROOT_2PI
from jointdyn.model.tensors import Tensor

ps: Any = pytensor.scalar  # Its operators are typed as returning lists too.


class LogNormalCdf(ScalarKernel):
    function = staticmethod(kernels.log_normal_cdf)
    in_numpy = "scipy.special.log_ndtr"

    def partials(self, value: Tensor, *inputs: Tensor) -> list[Tensor]:
        return [ps.exp(log_normal_density(inputs[0]) - value)]


class LogSkewNormalCdf(ScalarKernel):
    function = staticmethod(kernels.log_skew_normal_cdf)

    def partials(self, value: Tensor, *inputs: Tensor) -> list[Tensor]:
        z, shape = inputs
        spread = 1 + shape * shape
        return [
            2 * ps.exp(log_normal_density(z) + LogNormalCdf()(shape * z) - value),
            -ps.exp(-0.5 * z * z * spread - value) / (math.pi * spread),
        ]


class LogGammaSurvival(ScalarKernel):
    function = staticmethod(kernels.log_gamma_survival)

    def partials(self, value: Tensor, *inputs: Tensor) -> list[Tensor]:
        shape, log_x = inputs
        # No closed form in the shape. The sampler stays exact, since it accepts on the value.
        step = 1e-7 * shape / ps.sqrt(1 + shape)
        return [
            (self(shape + step, log_x) - value) / step,
            -ps.exp(shape * log_x - ps.exp(log_x) - ps.gammaln(shape) - value),
        ]


def log_normal_density(z: Tensor) -> Tensor:
    return -0.5 * z * z - LOG_ROOT_2PI


def log_skew_normal_density(z: Tensor, shape: Tensor) -> Tensor:
    return math.log(2) + log_normal_density(z) + log_normal_cdf(shape * z)


def log_sum_exp(terms: Tensor) -> Tensor:
    """Over the first axis. `pt.logsumexp` is stable only once a graph has been rewritten."""
    peak = pt.as_tensor(disconnected_grad(terms.max(axis=0)))
    return peak + pt.log(pt.exp(terms - peak).sum(axis=0))


log_normal_cdf = LogNormalCdf.on_tensors()
log_skew_normal_cdf = LogSkewNormalCdf.on_tensors()
log_gamma_survival = LogGammaSurvival.on_tensors()


def pooled(x: Tensor, weights: Tensor, hold: Tensor) -> tuple[Tensor, Tensor]:
    """Standard normals that data hold near their weighted mean, from whitened `x`.

    Their precision is I + hold (diag(weights) - weights weights'). Also gives the log |Jacobian|.
    """
    shrink = 1 / pt.sqrt(1 + hold * weights)
    root = pt.sqrt((weights * shrink**2).sum())
    direction = weights * shrink
    common = hold * (direction * x).sum() / (root * (1 + root))
    return shrink * (x + common * direction), pt.log(shrink).sum() - pt.log(root)

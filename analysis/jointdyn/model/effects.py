"""The subjects' random effects and their covariance."""

import numpy as np
import pytensor.tensor as pt

from jointdyn.errors import InputError
from jointdyn.model.parameters import Context
from jointdyn.model.part import Effect, Part
from jointdyn.model.special import log_normal_density
from jointdyn.model.tensors import Array, Tensor, Tensors
from jointdyn.study.priors import law

SD, CORRELATION, ROOT = "effects.sd", "effects.correlation", "effects.correlation_root"


class Effects(Part):
    """Normal with mean zero. The LKJ prior is beta laws on (partial correlation + 1) / 2."""

    def __init__(self, context: Context, effects: list[Effect], *, correlated: bool) -> None:
        self.labels = [effect.label for effect in effects]
        scales = np.array([effect.prior_scale for effect in effects])
        names = [f"{effect.marker}.sd({effect.name})" for effect in effects]
        priors = [law("half_normal", scale) for scale in scales]
        context.vector(SD, names, priors, "deviation", 0.4 * scales)

        blocks = ["" if correlated else effect.marker for effect in effects]
        size = len(effects)
        self.pairs = [(i, j) for i in range(size) for j in range(i) if blocks[i] == blocks[j]]
        # How far a partial correlation's beta shape exceeds the LKJ shape.
        self.extra_shape = [(blocks[j:].count(blocks[j]) - 2) / 2 for _, j in self.pairs]
        if self.pairs:
            names = [_correlation_label(effects[j], effects[i]) for i, j in self.pairs]
            declared = context.vector(
                CORRELATION, names, [law("lkj", 2)] * len(names), "correlation", 0.5
            )
            stated = {
                (blocks[j], prior)
                for (_, j), prior in zip(self.pairs, declared.priors, strict=True)
            }
            if len(stated) > len(dict(stated)):
                raise InputError(
                    "priors.parameters: an lkj prior is on a whole correlation matrix. "
                    "Name all of its entries, as in `*corr(*`."
                )
            declared.prior_on.update(dict.fromkeys(names, "the correlation matrix"))

    def _lower_triangle(self, entries: Tensor) -> Tensor:
        size = len(self.labels)
        placement = np.zeros((len(self.pairs), size * size))
        placement[np.arange(len(self.pairs)), [i * size + j for i, j in self.pairs]] = 1
        return pt.dot(entries, placement).reshape((size, size))

    def settle(self, p: Tensors) -> None:
        size = len(self.labels)
        if not self.pairs:
            p[ROOT] = pt.constant(np.eye(size))
            return
        partial = self._lower_triangle(2 * p[CORRELATION] - 1)
        log_left = pt.dot(pt.log1p(-partial * partial), np.triu(np.full((size, size), 0.5), 1))
        p[ROOT] = (partial + np.eye(size)) * pt.exp(log_left)
        rows, columns = np.array(self.pairs).T
        p[CORRELATION] = (p[ROOT][rows] * p[ROOT][columns]).sum(axis=-1)

    def behind(self, labels: set[str]) -> Array:
        """Which columns of the Cholesky factor these effects draw on."""
        used = np.array([label in labels for label in self.labels])
        for i, j in self.pairs:
            used[j] |= self.labels[i] in labels
        return used

    def root(self, correlations: Array) -> Array:
        """`p[ROOT]` again, from reported correlations with any leading axes."""
        size = len(self.labels)
        matrix = np.broadcast_to(np.eye(size), (*correlations.shape[:-1], size, size)).copy()
        for at, (i, j) in enumerate(self.pairs):
            matrix[..., i, j] = matrix[..., j, i] = correlations[..., at]
        return np.linalg.cholesky(matrix)


def _correlation_label(first: Effect, second: Effect) -> str:
    if first.marker == second.marker:
        return f"{first.marker}.corr({first.name}, {second.name})"
    return f"corr({first.label}, {second.label})"


def normal_log_density(inverse_root: Tensor, effects: Tensor) -> Tensor:
    """For each column of `effects`, given the inverse of the covariance's Cholesky factor."""
    white = pt.dot(inverse_root, effects)
    return log_normal_density(white).sum(axis=0) + pt.log(pt.diagonal(inverse_root)).sum()

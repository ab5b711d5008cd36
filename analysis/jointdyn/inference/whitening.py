"""The change of variables under which a joint posterior is nearly a standard normal.

Population coordinates are w = centre + axes x. Each factor of a subject's likelihood is taken to be
quadratic in eta = loadings(w) * effects, with score offset + slopes features(w) - curvature eta.
With the effects' own normal law, that gives the subject a normal N(m, L L') for each w, and the
sampler moves z in effects = m + L z. The approximation sets the speed alone: the Jacobian is exact.

The kernels have subjects on the innermost axis. LAPACK would be called once a subject, which for
matrices this small costs more than the likelihood.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op

from jointdyn.inference.backend.jit import kernel
from jointdyn.model.tensors import Array, Tensor


@kernel
def _solve(root: Array, x: Array) -> None:
    """x becomes root^-1 x. The diagonal of `root` holds reciprocals."""
    for j in range(len(x)):
        for k in range(j):
            for i in range(x.shape[1]):
                x[j, i] -= root[j, k, i] * x[k, i]
        for i in range(x.shape[1]):
            x[j, i] *= root[j, j, i]


@kernel
def _solve_transposed(root: Array, x: Array) -> None:
    for j in range(len(x) - 1, -1, -1):
        for k in range(j + 1, len(x)):
            for i in range(x.shape[1]):
                x[j, i] -= root[k, j, i] * x[k, i]
        for i in range(x.shape[1]):
            x[j, i] *= root[j, j, i]


@kernel
def whiten(
    precision: Array,
    loadings: Array,
    features: Array,
    z: Array,
    curvature: Array,
    offset: Array,
    slopes: Array,
    group: Array,
    places: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    """The effects and the log |Jacobian|, then three arrays that the adjoint needs.

    `precision` has each group's matrix, one under another.
    """
    size, n = z.shape
    score = offset.copy()
    for at in range(len(places)):
        factor, feature = places[at, 0], features[places[at, 1]]
        for j in range(size):
            if loadings[factor, j] != 0:
                for i in range(n):
                    score[factor, j, i] += feature * slopes[at, j, i]

    root, half_mean = np.empty((size, size, n)), np.zeros((size, n))
    determinant = np.ones(n)
    for j in range(size):
        for k in range(j + 1):
            if len(precision) == size:
                for i in range(n):
                    root[j, k, i] = precision[j, k]
            else:
                for i in range(n):
                    root[j, k, i] = precision[group[i] * size + j, k]
            for factor in range(len(loadings)):
                weight = loadings[factor, j] * loadings[factor, k]
                if weight != 0:
                    for i in range(n):
                        root[j, k, i] += weight * curvature[factor, j, k, i]
            for m in range(k):
                for i in range(n):
                    root[j, k, i] -= root[j, m, i] * root[k, m, i]
            if k < j:
                for i in range(n):
                    root[j, k, i] *= root[k, k, i]
        for i in range(n):
            root[j, j, i] = 1 / math.sqrt(root[j, j, i])
            determinant[i] *= root[j, j, i]
        for factor in range(len(loadings)):
            for i in range(n):
                half_mean[j, i] += loadings[factor, j] * score[factor, j, i]
    _solve(root, half_mean)
    effects, log_jacobian = half_mean.copy(), np.empty(n)
    for i in range(n):
        log_jacobian[i] = math.log(determinant[i])
    for j in range(size):
        for i in range(n):
            effects[j, i] += z[j, i]
    _solve_transposed(root, effects)
    return effects, log_jacobian, root, half_mean, score


@kernel
def whiten_adjoint(
    d_effects: Array,
    d_log_jacobian: Array,
    effects: Array,
    root: Array,
    half_mean: Array,
    score: Array,
    precision: Array,
    loadings: Array,
    features: Array,
    curvature: Array,
    slopes: Array,
    group: Array,
    places: Array,
) -> tuple[Array, Array, Array, Array]:
    """Derivatives in the precision's lower triangle, the loadings, features and z."""
    size, n = effects.shape
    d_z = d_effects.copy()
    _solve(root, d_z)
    d_linear = d_z.copy()
    _solve_transposed(root, d_linear)

    d_root = np.empty((size, size, n))
    for j in range(size):
        for k in range(j + 1):
            for i in range(n):
                d_root[j, k, i] = -effects[j, i] * d_z[k, i] - d_linear[j, i] * half_mean[k, i]
        for i in range(n):
            d_root[j, j, i] -= d_log_jacobian[i] * root[j, j, i]

    d_precision, d_loadings = np.zeros(precision.shape), np.zeros(loadings.shape)
    for j in range(size - 1, -1, -1):
        for k in range(j, -1, -1):
            share, total = 0.5 if k == j else 1.0, 0.0
            for i in range(n):
                d_root[j, k, i] *= share * root[k, k, i]
                total += d_root[j, k, i]
            if len(precision) == size:
                d_precision[j, k] = total
            else:
                for i in range(n):
                    d_precision[group[i] * size + j, k] += d_root[j, k, i]
            if k < j:
                for i in range(n):
                    d_root[k, k, i] -= d_root[j, k, i] * root[j, k, i]
            for m in range(k):
                for i in range(n):
                    d_root[j, m, i] -= d_root[j, k, i] * root[k, m, i]
                for i in range(n):
                    d_root[k, m, i] -= d_root[j, k, i] * root[j, m, i]
            for factor in range(len(loadings)):
                if loadings[factor, j] != 0 or loadings[factor, k] != 0:
                    total = 0.0
                    for i in range(n):
                        total += d_root[j, k, i] * curvature[factor, j, k, i]
                    d_loadings[factor, j] += total * loadings[factor, k]
                    d_loadings[factor, k] += total * loadings[factor, j]
        for factor in range(len(loadings)):
            total = 0.0
            for i in range(n):
                total += d_linear[j, i] * score[factor, j, i]
            d_loadings[factor, j] += total

    d_features = np.zeros(len(features))
    for at in range(len(places)):
        for j in range(size):
            if loadings[places[at, 0], j] != 0:
                total = 0.0
                for i in range(n):
                    total += d_linear[j, i] * slopes[at, j, i]
                d_features[places[at, 1]] += total * loadings[places[at, 0], j]
    return d_precision, d_loadings, d_features, d_z


@dataclass(frozen=True)
class Whitening:
    centre: Array
    axes: Array
    curvature: Array  # factor, effect, effect, subject
    offset: Array  # factor, effect, subject
    slopes: Array  # place, effect, subject
    group: Array  # by subject: which law of the effects is theirs
    places: Array  # for each place, a factor and a feature that it depends on

    @classmethod
    def non_centred(
        cls, centre: Array, axes: Array, factors: int, size: int, group: Array
    ) -> "Whitening":
        """Knows nothing of the data. `size` counts the effects."""
        n = len(group)
        curvature, slopes = np.zeros((factors, size, size, n)), np.zeros((0, size, n))
        offset, places = np.zeros((factors, size, n)), np.zeros((0, 2), np.int32)
        return cls(centre, axes, curvature, offset, slopes, group.astype(np.int32), places)

    def subject_arrays(self) -> list[Array]:
        return [self.curvature, self.offset, self.slopes, self.group, self.places]

    def take(self, subjects: Array) -> "Whitening":
        curvature, offset, slopes, group = (
            np.take(array, subjects, axis=-1) for array in self.subject_arrays()[:-1]
        )
        return Whitening(self.centre, self.axes, curvature, offset, slopes, group, self.places)

    def coordinates(self, x: Array) -> Array:
        return self.centre + x @ self.axes.T

    def effects(self, precision: Array, loadings: Array, features: Array, z: Array) -> Array:
        # Copies, since Numba would compile once more for a read-only view.
        arrays = (np.array(array, order="C") for array in (precision, loadings, features, z))
        return whiten(*arrays, *self.subject_arrays())[0]

    def normals(self, precision: Array, loadings: Array, features: Array) -> tuple[Array, Array]:
        """m (subject, effect) and L (subject, effect, effect)."""
        _, size, n = self.offset.shape
        mean = self.effects(precision, loadings, features, np.zeros((size, n)))
        units = np.broadcast_to(np.eye(size)[:, :, None], (size, size, n))
        columns = [self.effects(precision, loadings, features, unit) - mean for unit in units]
        return mean.T, np.transpose(columns)


class KernelOp(Op):
    __props__ = ()
    kernel: Any
    ranks: tuple[int, ...]

    def make_node(self, *inputs: Tensor) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        results = self.kernel(*map(np.ascontiguousarray, inputs))
        for storage, result in zip(output_storage, results, strict=True):
            storage[0] = result


class Whiten(KernelOp):
    kernel, ranks = staticmethod(whiten), (2, 1, 3, 2, 3)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[row < 4 and column < 2 for column in range(5)] for row in range(9)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        precision, loadings, features, _, curvature, _, *indexed = inputs
        effects, _, *kept = outputs
        arguments = (effects, *kept, precision, loadings, features, curvature, *indexed)
        derivatives = _WhitenAdjoint().make_node(*cotangents[:2], *arguments).outputs
        return [*derivatives, *(DisconnectedType()() for _ in range(5))]


class _WhitenAdjoint(KernelOp):
    kernel, ranks = staticmethod(whiten_adjoint), (2, 2, 1, 2)

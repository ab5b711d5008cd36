"""The change of variables under which a joint posterior is nearly a standard normal.

Population coordinates are w = centre + axes x. Each factor of a subject's likelihood is taken to be
quadratic in eta = loadings(w) * effects, with score offset + slopes features(w) - curvature eta.
With the effects' own normal law, that gives the subject a normal N(m, L L') for each w, and the
sampler moves z in effects = m + L z. The approximation sets the speed alone: the Jacobian is exact.

The algebra is written for one subject. Each entry is a vector over all of them: a last axis in
NumPy, and one object in compiled code.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op

from jointdyn.model.tensors import Array, Tensor


def _solve(root: Array, right: Array) -> Array:
    """root^-1 right. The diagonal of `root` holds reciprocals."""
    x = right.copy()
    for j in range(len(x)):
        x[j] = (x[j] - (root[j, :j] * x[:j]).sum(axis=0)) * root[j, j]
    return x


def _solve_transposed(root: Array, right: Array) -> Array:
    return _solve(root.swapaxes(0, 1)[::-1, ::-1], right[::-1])[::-1]


def _whiten(
    z: Array,
    precision: Array,
    loadings: Array,
    features: Array,
    curvature: Array,
    offset: Array,
    slopes: Array,
    places: Array,
) -> tuple[Array, ...]:
    """The effects and the Jacobian, then three arrays that the adjoint needs."""
    score = offset.copy()
    for (factor, feature), slope in zip(places, slopes, strict=True):
        score[factor] += slope * features[feature]
    root = np.zeros_like(precision)
    for j in range(len(z)):
        for k in range(j + 1):
            of_factors = (loadings[:, j] * loadings[:, k] * curvature[:, j, k]).sum(axis=0)
            left = precision[j, k] + of_factors - (root[j, :k] * root[k, :k]).sum(axis=0)
            root[j, k] = left * root[k, k] if k < j else 1 / np.sqrt(left)
    half_mean = _solve(root, (loadings * score).sum(axis=0))
    jacobian = root[np.diag_indices(len(z))].prod(axis=0)
    return _solve_transposed(root, half_mean + z), jacobian, root, half_mean, score


def _adjoint(d_effects: Array, d_jacobian: Array, *inputs: Array) -> tuple[Array, ...]:
    """Derivatives in z, the precision's lower triangle, the loadings and the features."""
    _, _, loadings, features, curvature, _, slopes, places = inputs
    effects, jacobian, root, half_mean, score = _whiten(*inputs)  # Compiled code does it once.
    d_z = _solve(root, d_effects)
    d_linear = _solve_transposed(root, d_z)

    d_root = np.zeros_like(root)
    for j in range(len(root)):
        d_root[j, : j + 1] = -d_z[: j + 1] * effects[j] - half_mean[: j + 1] * d_linear[j]
        d_root[j, j] -= root[j, j] * (d_jacobian * jacobian)
    d_loadings = score * d_linear
    for j in reversed(range(len(root))):
        for k in reversed(range(j + 1)):
            d_root[j, k] *= root[k, k] * (0.5 if k == j else 1)
            if k < j:
                d_root[k, k] -= root[j, k] * d_root[j, k]
            d_root[j, :k] -= root[k, :k] * d_root[j, k]
            d_root[k, :k] -= root[j, :k] * d_root[j, k]
            d_weights = curvature[:, j, k] * d_root[j, k]
            d_loadings[:, j] += d_weights * loadings[:, k]
            d_loadings[:, k] += d_weights * loadings[:, j]

    d_features, d_score = np.zeros_like(features), loadings * d_linear
    for (factor, feature), slope in zip(places, slopes, strict=True):
        d_features[feature] += (slope * d_score[factor]).sum(axis=0)
    return d_z, d_root, d_loadings, d_features


class BySubject(Op):
    """Every input but the last has a last axis over subjects, and so has every output."""

    __props__ = ()
    function: Any
    ranks: tuple[int, ...]

    def make_node(self, *inputs: Tensor) -> Apply:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.ranks]
        return Apply(self, [pt.as_tensor(value) for value in inputs], outputs)

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        for storage, result in zip(output_storage, self.function(*inputs), strict=False):
            storage[0] = result


class _Whiten(BySubject):
    function, ranks = staticmethod(lambda *inputs: _whiten(*inputs)[:2]), (2, 1)

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[row < 4] * 2 for row in range(8)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        derivatives = _Adjoint().make_node(*cotangents, *inputs).outputs
        return [*derivatives, *(DisconnectedType()() for _ in range(4))]


class _Adjoint(BySubject):
    function, ranks = staticmethod(_adjoint), (2, 3, 3, 2)


def whiten(
    z: Tensor, precision: Tensor, loadings: Tensor, features: Tensor, *subject_arrays: Tensor
) -> tuple[Tensor, Tensor]:
    """The effects, and each subject's log |Jacobian|. `precision` may differ between subjects."""
    shared = (precision, loadings[..., None], features[..., None])
    each = [pt.broadcast_to(x, (*tuple(x.shape)[:-1], z.shape[1])) for x in shared]
    effects, jacobian = _Whiten().make_node(z, *each, *subject_arrays).outputs
    return effects, pt.log(jacobian)


@dataclass(frozen=True)
class Split:
    """A soft boundary cuts each of these subjects' posterior in two, and each part is whitened.

    One z then stands for a point in either part, and its density is the sum of theirs. The shares
    add up to 1 everywhere, so this is exact wherever the boundary lies.
    """

    subjects: Array
    boundary: Array  # by subject: the second part's log odds for each effect, and then at 0

    def columns(self, count: int) -> Array:
        """Whose each column of a whitening is, in a trial of `count` subjects."""
        return np.r_[np.arange(count), self.subjects]


@dataclass(frozen=True)
class Whitening:
    centre: Array
    axes: Array
    curvature: Array  # factor, effect, effect, subject
    offset: Array  # factor, effect, subject
    slopes: Array  # place, effect, subject
    places: Array  # for each place, a factor and a feature that it depends on
    # With it, the second parts are further subjects, and the boundary is a last factor.
    split: Split | None = None

    @classmethod
    def non_centred(
        cls, centre: Array, axes: Array, shape: tuple[int, int, int], places: Array
    ) -> "Whitening":
        """Knows nothing of the data. `shape` counts factors, effects and subjects."""
        factors, size, n = shape
        curvature, slopes = np.zeros((factors, size, size, n)), np.zeros((len(places), size, n))
        return cls(centre, axes, curvature, np.zeros(shape), slopes, places)

    def subject_arrays(self) -> list[Array]:
        return [self.curvature, self.offset, self.slopes]

    @property
    def count(self) -> int:
        """Of subjects."""
        return self.offset.shape[-1] - (len(self.split.subjects) if self.split else 0)

    def take(self, subjects: Array) -> "Whitening":
        columns, split = subjects, self.split
        if split:
            has_two = np.flatnonzero(np.isin(subjects, split.subjects))
            at = np.searchsorted(split.subjects, subjects[has_two])
            columns, split = np.r_[subjects, self.count + at], Split(has_two, split.boundary[:, at])
        curvature, offset, slopes = (np.take(x, columns, axis=-1) for x in self.subject_arrays())
        return replace(self, curvature=curvature, offset=offset, slopes=slopes, split=split)

    def of_first(self, factors: int) -> "Whitening":
        """As if the likelihood had no other factors."""
        is_kept = np.arange(len(self.offset)) < factors
        is_kept[-1] |= self.split is not None
        return replace(
            self,
            curvature=self.curvature * is_kept[:, None, None, None],
            offset=self.offset * is_kept[:, None, None],
            slopes=self.slopes * is_kept[self.places[:, 0], None, None],
        )

    def in_own_coordinates(self) -> "Whitening":
        """With x standing for w itself."""
        return replace(self, centre=np.zeros_like(self.centre), axes=np.eye(len(self.centre)))

    def coordinates(self, x: Array) -> Array:
        return self.centre + x @ self.axes.T

"""Learning a whitening: first by optimising, then from draws of the posterior."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from jointdyn.inference.target import Density, Target
from jointdyn.inference.whitening import Whitening
from jointdyn.model.tensors import Array

_STEP = 1e-5
_FAR = 3.0  # posterior SDs
# The spread of z in each round. Starting narrow keeps the first curvatures near the start.
_SPREADS = (0.3, 0.5, 0.7, 1.0, 1.0, 1.0)
# Further rounds, of ever longer strides, where a stated prior puts the posterior far away.
_MORE_ROUNDS, _GROWTH = 12, 1.5
_FALL, _HALVINGS = 3, 8  # A fall is in log density for each subject's effect.


def approximate(target: Target, rng: np.random.Generator) -> Whitening:
    """Alternate between subjects and population, as in a variational fit of a normal law."""
    centre, steps = target.population.start()
    whitening = target.non_centred(centre, np.diag(steps))
    pairs = 2 if target.shape[1] < 200 else 1
    for done, spread in enumerate(_SPREADS + _SPREADS[-1:] * _MORE_ROUNDS, start=1):
        half = spread * rng.standard_normal((pairs, *target.shape))
        z = np.concatenate([half, -half])
        w = np.tile(whitening.centre, (len(z), 1))
        proposed = linearise(target, whitening, w, target.effects(whitening, w, z))
        whitening = _damped(target, whitening, proposed, z / spread)
        stride = _GROWTH ** max(done - len(_SPREADS), 0)
        whitening, is_far = _climb(target, whitening, z / spread, stride)
        if done >= len(_SPREADS) and not is_far:
            break
    return whitening


def _damped(target: Target, old: Whitening, new: Whitening, z: Array) -> Whitening:
    """Linearising is a Newton step for each subject. It is halved while it lands far downhill."""

    def height(whitening: Whitening) -> float:
        density = target.whitened(whitening)
        return float(np.mean([density(np.zeros(density.size), one)[0] for one in z]))

    lowest = height(old) - _FALL * z[0].size
    for _ in range(_HALVINGS):
        if height(new) >= lowest:
            return new
        pairs = zip(old.subject_arrays(), new.subject_arrays(), strict=True)
        curvature, offset, slopes = ((a + b) / 2 for a, b in pairs)
        new = replace(new, curvature=curvature, offset=offset, slopes=slopes)
    return old


def linearise(
    target: Target, whitening: Whitening, w: Array, effects: Array, weights: Array | None = None
) -> Whitening:
    """Each factor's average curvature and score at these points, by finite differences.

    `weights` are by point and subject.
    """
    if not effects.size:
        return whitening
    steps = np.diag(_STEP * np.linalg.norm(whitening.axes, axis=1))
    # Each point, and then that point after a step in each coordinate.
    stencils = w[:, None] + np.vstack([np.zeros_like(w[0]), steps])
    precision, loadings, features = (
        array.reshape(*stencils.shape[:2], *array.shape[1:])
        for array in target.whitening_inputs(stencils.reshape(-1, w.shape[1]))
    )
    effect_sd = np.diagonal(precision[:, 0], axis1=1, axis2=2).mean(axis=(0, 1)) ** -0.5
    rises = (np.diagonal(features[:, 1:], axis1=1, axis2=2) - features[:, 0]).mean(axis=0)

    weights = np.ones_like(effects[:, 0]) if weights is None else weights
    curvatures, offsets, slopes = [], [], []
    for factor in range(len(target.model.factors)):
        own = whitening.places[whitening.places[:, 0] == factor, 1]
        rows = np.r_[0, 1 + own]
        at_points = (stencils[:, rows], loadings[:, rows, factor], effects, features[:, 0, own])
        points = zip(*at_points, weights, strict=True)
        if not (means := _mean_differences(target.natural(factor), points, _STEP * effect_sd)):
            return whitening
        score, curvature, change, eta, feature = means
        scale = effect_sd * np.abs(loadings[:, 0, factor]).mean(axis=0)
        curvature = _positive_part(curvature, np.where(scale > 0, scale, 1))
        slope = change / rises[own, None, None]
        offset = score + np.einsum("jki,ki->ji", curvature, eta)
        offsets.append(offset - (feature[:, None] * slope).sum(axis=0))
        curvatures.append(curvature)
        slopes.append(slope)
    return replace(
        whitening,
        curvature=np.array(curvatures),
        offset=np.array(offsets),
        slopes=np.concatenate(slopes),
        split=None,
    )


def _mean_differences(
    density: Density, points: Iterable[tuple[Array, ...]], effect_steps: Array
) -> list[Array]:
    """Over the points where all is finite: score, curvature, change with each step, eta, features.

    Subjects are independent given w, so one evaluation steps all of them at once.
    """
    totals: list[Array] = []
    for stencil, loadings, effects, features, weight in points:
        loading = loadings[0]
        eta = effects * loading[:, None]
        score = _score(density, stencil[0], eta, loading)
        curvature = np.zeros((len(loading), *eta.shape))
        for row in np.flatnonzero(loading):
            step = effect_steps * loading * np.eye(len(loading))[row]
            moved = _score(density, stencil[0], eta + step[:, None], loading)
            curvature[row] = (score - moved) / step[row]
        change = np.zeros((len(features), *eta.shape))
        for at in range(len(features)):
            change[at] = _score(density, stencil[at + 1], eta, loadings[at + 1]) - score
        if np.isfinite(curvature).all() and np.isfinite(change).all():
            found = [weight * x for x in (score, curvature, change, eta, features[:, None], 1)]
            totals = [a + b for a, b in zip(totals, found, strict=True)] if totals else found
    return [total / totals[-1] for total in totals[:-1]]


def _score(density: Density, w: Array, eta: Array, loading: Array) -> Array:
    """A factor's derivative in eta = loading * effects."""
    inverse = np.divide(1, loading, out=np.zeros_like(loading), where=loading != 0)[:, None]
    value, _, d_effects = density(w, eta * inverse)
    return d_effects * inverse if np.isfinite(value) else np.full_like(eta, np.nan)


def _positive_part(curvature: Array, scale: Array) -> Array:
    scales = np.outer(scale, scale)
    matrices = np.moveaxis(curvature, -1, 0) * scales
    values, vectors = np.linalg.eigh((matrices + matrices.mT) / 2)
    return np.moveaxis((vectors * values.clip(0)[:, None]) @ vectors.mT / scales, 0, -1)


def _climb(target: Target, whitening: Whitening, z: Array, stride: float) -> tuple[Whitening, bool]:
    """Move the centre uphill with z held, and take new axes from the curvature there.

    Also says whether the top is still far off.
    """
    density, size = target.whitened(whitening), target.population.size
    free = ~target.population.is_exchangeable

    def loss(x: Array) -> tuple[float, Array]:
        values, gradients, _ = zip(*(density(x, one) for one in z), strict=True)
        if not np.isfinite(values).all():
            return 1e30, np.zeros(size)
        return -np.mean(values), -np.mean(gradients, axis=0) * free

    # The whitening holds only nearby. Distances in its axes grow as the root of the trial's size.
    reach = stride * (2 + np.sqrt(target.shape[1]) / 2)
    options = {"maxiter": 30, "gtol": 0.05}
    x = optimize.minimize(
        loss, np.zeros(size), jac=True, bounds=[(-reach, reach)] * size, options=options
    ).x
    here = loss(x)[1]
    hessian = np.array([loss(x + 1e-3 * unit)[1] - here for unit in np.eye(size)[free]])[:, free]
    values, vectors = linalg.eigh((hessian + hessian.T) / 2e-3)
    # No axis grows more than twofold in a round, whatever the curvature's sign.
    root = np.eye(size)
    root[np.ix_(free, free)] = vectors / np.sqrt(np.abs(values).clip(0.25)) @ vectors.T
    # A long stride leaves the subjects' approximations behind, so another round must follow it.
    is_far = bool(((abs(x) >= reach / stride) & ((abs(here @ root) > _FAR) | (stride > 1))).any())
    return replace(whitening, centre=whitening.coordinates(x), axes=whitening.axes @ root), is_far


def refine(
    target: Target, whitening: Whitening, x: Array, gradients: Array, w: Array, effects: Array
) -> Whitening:
    """From draws `x` with their gradients, and a few points (w, effects) of the same run.

    The new axes match the geometric mean of the draws' covariance and the inverse of the
    gradients', which for a normal posterior is exact after a handful of draws.
    """
    free = ~target.population.is_exchangeable
    ridge = 0.01 * np.eye(free.sum())
    of_draws, of_gradients = (np.cov(rows[:, free].T) + ridge for rows in (x, gradients))
    half = _power(of_gradients, 0.5)
    inverse_half = linalg.inv(half)
    root = np.eye(len(free))
    balanced = _power(inverse_half @ _power(half @ of_draws @ half, 0.5) @ inverse_half, 0.5)
    # Turn the axes onto the slowest directions, whose scales the warm-up can then adapt one by one.
    root[np.ix_(free, free)] = balanced @ linalg.eigh(balanced @ of_gradients @ balanced)[1]
    centre = np.where(free, whitening.coordinates(x.mean(axis=0)), whitening.centre)
    whitening = linearise(target, whitening, w, effects)
    return replace(whitening, centre=centre, axes=whitening.axes @ root)


def _power(matrix: Array, exponent: float) -> Array:
    values, vectors = linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T

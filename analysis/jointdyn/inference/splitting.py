"""Subjects whose effects have two modes, or lie along a bend, and so need two whitenings.

A viral course with no clear second phase is one. A single normal law fits one mode alone, and a
chain then passes between the two so seldom that the whole population waits for it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from jointdyn.inference import pilot
from jointdyn.inference.target import Target
from jointdyn.inference.whitening import Split, Whitening
from jointdyn.model.tensors import Array

# A second law must add this much to the log density of a subject's average draw.
_LEAST_GAIN = 0.05
_MOST_SHARE = 0.35  # of the subjects. Each costs as much as one more subject in the trial.
_FEWEST_DRAWS = 10  # in either part
_POINTS, _DF, _RIDGE = 100, 8, 0.3


def split(target: Target, whitening: Whitening, w: Array, effects: Array) -> Whitening:
    """From draws of the posterior. `whitening` comes back as it is if nobody needs two."""
    if not effects.size:
        return whitening
    z = np.array([target.whiten(whitening, *draw) for draw in zip(w, effects, strict=True)])
    subjects, is_far = _two_laws(z.T)
    if not len(subjects):
        return whitening
    found = Split(subjects, _boundary(effects.T[subjects], is_far))
    count = len(target.trial)
    columns = found.columns(count)

    # By draw and column: how far the draw belongs to that part.
    boundary = np.zeros((len(found.boundary), len(columns)))
    boundary[:, subjects], boundary[:, count:] = -found.boundary, found.boundary
    effects = effects[..., columns]
    shares = expit((boundary[:-1] * effects).sum(axis=1) + boundary[-1])
    weights = shares / shares.sum(axis=0)
    # Draws are chosen so that a rare part has some too.
    chance = weights.max(axis=1) / weights.max(axis=1).sum()
    few = np.searchsorted(chance.cumsum(), (np.arange(_POINTS) + 0.5) / _POINTS)
    doubled = target.on(target.trial.take(columns), target.resolution)
    both = pilot.linearise(
        doubled, whitening.take(columns), w[few], effects[few], weights[few] / chance[few, None]
    )

    # The log of a part's share is one more factor of its likelihood.
    slopes, mean = boundary[:-1], (weights[:, None] * effects).sum(axis=0)
    curvature = slopes[:, None] * slopes * (weights * shares * (1 - shares)).sum(axis=0)
    offset = slopes * (weights * (1 - shares)).sum(axis=0) + (curvature * mean).sum(axis=1)
    return replace(
        both,
        curvature=np.concatenate([both.curvature, curvature[None]]),
        offset=np.concatenate([both.offset, offset[None]]),
        split=found,
    )


def _two_laws(z: Array) -> tuple[Array, Array]:
    """From z by subject, effect and draw: who gains most, and each draw's chance of the far law.

    The laws are t, so that a heavy tail is not lumped with a mode.
    """
    subjects, size, draws = z.shape

    def step(shares: Array, distance: Array) -> tuple[Array, Array]:
        """Of expectation maximisation: each draw's log density, and its squared distance."""
        total, weights = shares.sum(axis=1)[:, None], shares * (_DF + size) / (_DF + distance)
        apart = z - np.matvec(z, weights / weights.sum(axis=1)[:, None])[..., None]
        scatter = (apart * weights[:, None]) @ apart.mT + _FEWEST_DRAWS * np.eye(size)
        root = np.linalg.cholesky(scatter / (total[..., None] + _FEWEST_DRAWS))
        volume = np.diagonal(root, axis1=1, axis2=2).prod(axis=1, keepdims=True)
        distance = ((np.linalg.inv(root) @ apart) ** 2).sum(axis=1)
        return np.log(total / draws / volume) - (_DF + size) / 2 * np.log1p(
            distance / _DF
        ), distance

    distance = ((z - np.median(z, axis=2, keepdims=True)) ** 2).sum(axis=1)
    is_far = 1e-3 + (distance > np.quantile(distance, 0.95, axis=1, keepdims=True)) * 0.99
    to_near = to_far = to_one = np.full_like(distance, size)
    for _ in range(20):
        (near, to_near), (far, to_far) = step(1 - is_far, to_near), step(is_far, to_far)
        one, to_one = step(np.ones_like(is_far), to_one)
        is_far = expit(far - near).clip(1e-6, 1 - 1e-6)
    gain = (np.logaddexp(near, far) - one).mean(axis=1)
    gain -= size * (size + 3) / 2 / draws  # what its parameters would gain by chance
    gain *= np.minimum(is_far.sum(axis=1), (1 - is_far).sum(axis=1)) > _FEWEST_DRAWS
    best = np.argsort(-gain, kind="stable")[: int(np.ceil(_MOST_SHARE * subjects))]
    chosen = np.sort(best[gain[best] > _LEAST_GAIN])
    return chosen, is_far[chosen]


def _boundary(effects: Array, is_far: Array) -> Array:
    """Each subject's logistic regression on their effects: its slopes, and last its intercept."""
    mean, sd = effects.mean(axis=2, keepdims=True), effects.std(axis=2, keepdims=True)
    x = np.concatenate([(effects - mean) / sd, np.ones_like(effects[:, :1])], axis=1)
    fitted, ridge = np.zeros(x.shape[:2]), _RIDGE * np.eye(x.shape[1])
    for _ in range(12):
        chance = expit(np.vecmat(fitted, x))
        information = (x * (chance * (1 - chance))[:, None]) @ x.mT + ridge
        score = np.matvec(x, is_far - chance) - _RIDGE * fitted
        fitted += np.matvec(np.linalg.inv(information), score)
    slopes = fitted[:, :-1] / sd[..., 0]
    return np.vstack([slopes.T, fitted[:, -1] - (slopes * mean[..., 0]).sum(axis=1)])

"""Marginal likelihoods: each subject's by importance sampling, and the model's by bridge sampling.

A subject's proposal follows the whitening from draw to draw, is recentred and rescaled to their own
posterior draws, and has logistic tails. Its points are a randomly shifted lattice. At a posterior
draw the shift puts one point on the effects that the sampler drew. That makes the estimate's
reciprocal unbiased, which is what leave-one-out weights and bridge sampling average.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from arviz_stats.base import array_stats
from scipy import optimize, special, stats

from jointdyn.inference.backend.compiled import Program
from jointdyn.inference.target import Target
from jointdyn.inference.whitening import Whitening
from jointdyn.model.tensors import Array, Tree

_LOGISTIC_SCALE = 0.62
# Subjects in a chunk, and points in a call: enough to fill vectors, and few enough for the cache.
_CHUNK, _BATCH = 1000, 128
FEWEST_POINTS = 13
_MORE_POINTS = (31, 127, 251, 509, 1021)
_TARGET_ERROR = 0.07  # of one subject's log likelihood at one draw
_PROPOSAL_DF = 12


@cache
def lattice(points: int, size: int) -> Array:
    """The Korobov lattice (point, dimension) with the least worst-case error for smooth terms."""

    def of(base: int) -> Array:
        steps = [pow(base, power, points) for power in range(size)]
        return np.outer(np.arange(points), steps) % points / points

    def error(u: Array) -> float:
        return (1 + 3 * (u * u - u + 1 / 6)).prod(axis=1).mean()

    return min((of(base) for base in range(1, min(points // 2, 300) + 1)), key=error)


@dataclass(frozen=True)
class Integrator:
    """For the first `factors` factors. In whitened terms, a proposal is shift + root logistic."""

    target: Target
    whitening: Whitening
    factors: int
    shift: Array  # subject, effect
    root: Array  # subject, effect, effect
    _programs: dict[tuple[int, bytes], Program] = field(default_factory=dict)

    @classmethod
    def around(cls, target: Target, whitening: Whitening, z: Array) -> "Integrator":
        """For the whole likelihood, from posterior draws `z` (draw, effect, subject)."""
        shift = z.mean(axis=0)
        scatter = np.einsum("sji,ski->ijk", z, z) - len(z) * np.einsum("ji,ki->ijk", shift, shift)
        prior_draws = 10
        covariance = (scatter + prior_draws * np.eye(z.shape[1])) / (len(z) + prior_draws)
        root = _LOGISTIC_SCALE * np.linalg.cholesky(covariance)
        return cls(target, whitening, len(target.model.factors), shift.T, root)

    def of_first(self, factors: int) -> "Integrator":
        """Where only the event is dropped the posterior is much the same, and widening serves."""
        if factors == len(self.target.model.markers):
            return replace(self, factors=factors, root=1.1 * self.root)
        unit = np.broadcast_to(_LOGISTIC_SCALE * np.eye(self.shift.shape[1]), self.root.shape)
        return replace(self, factors=factors, shift=np.zeros_like(self.shift), root=unit)

    def _chunks(self, points: Array) -> Iterator[tuple[Array, int]]:
        for count in np.unique(points[points > 0]).tolist():
            subjects = np.flatnonzero(points == count)
            for chunk in np.array_split(subjects, math.ceil(len(subjects) / _CHUNK)):
                yield chunk, count

    def log_likelihoods(self, w: Array, points: Array, rng: np.random.Generator) -> Array:
        """By row of `w` and subject, each on their own number of `points`, or NaN if that is 0."""
        return self._estimates(w, points, lambda at: rng.random((len(w), *self.shift[at].shape)))[0]

    def at_draws(self, w: Array, z: Array, points: Array) -> tuple[Array, Array]:
        """At posterior draws (w, z): estimates with unbiased reciprocals, and plain estimates.

        The first kind is far too high on the rare draw whose own effects lie where the proposal
        does not reach. In the second, that point weighs no more than the heaviest of the others.
        """

        def offsets(at: Array) -> Array:
            centred = z[..., at].mT - self.shift[at]
            return special.expit(np.matvec(np.linalg.inv(self.root[at]), centred))

        unbiased, capped = self._estimates(w, points, offsets)
        return unbiased, capped

    def _estimates(self, w: Array, points: Array, offsets_of: Callable[[Array], Array]) -> Array:
        """The lattice's shifts are made for a chunk of subjects at a time, to save memory."""
        target, result = self.target, np.full((2, len(w), len(points)), np.nan)
        if not target.shape[0]:  # With no effects there is nothing to integrate.
            exact = target.by_subject(self.whitening.in_own_coordinates(), target.data)
            result[:] = np.where(points > 0, [exact(at)[0] for at in w], np.nan)
        for chunk, count in self._chunks(points) if target.shape[0] else ():
            density = self._density(chunk, count)
            grid, offsets = lattice(count, target.shape[0]).T, offsets_of(chunk)
            for draw, at in enumerate(w):
                u = grid + offsets[draw, ..., None]
                result[:, draw, chunk] = _integrate(
                    partial(density, at), self.shift[chunk], self.root[chunk], u - (u >= 1)
                )
        return result + target.entry_corrections(w)

    def _density(self, subjects: Array, count: int) -> Callable[[Array, Array], Array]:
        """Of w, and of z by subject, effect and point. A batch's points are copies of a subject."""
        calls = math.ceil(count / math.ceil(_BATCH / len(subjects)))
        batches = np.resize(np.arange(count), (calls, math.ceil(count / calls)))
        copies = np.tile(subjects, batches.shape[1])
        if (key := (self.factors, copies.tobytes())) not in self._programs:
            whitening = self.whitening.take(copies).of_first(self.factors).in_own_coordinates()
            if whitening.split:
                copies = copies[whitening.split.columns(len(copies))]
            self._programs[key] = self.target.by_subject(whitening, self._data(copies))
        program = self._programs[key]

        def density(w: Array, z: Array) -> Array:
            batched = z.T[batches].swapaxes(1, 2).reshape(calls, z.shape[1], -1)
            return np.reshape([program(w, one) for one in batched], (-1, len(z)))[:count].T

        return density

    def _data(self, subjects: Array) -> Tree:
        model, trial = self.target.model, self.target.trial.take(subjects)
        if self.factors <= len(model.markers):
            # All that the markers' parts know of the event is that it had not come by entry.
            entered = None
            if trial.episodes is not None and "entry" in self.target.data:
                first = trial.episodes.drop_duplicates("subject", ignore_index=True)
                entered = first.assign(stop=first["start"], free_until=first["start"], transition=0)
            trial = replace(trial, episodes=entered)
        data = model.data(trial, self.target.resolution, with_entry=False)
        data["markers"] = dict(list(data["markers"].items())[: self.factors])
        return data

    def errors(self, w: Array, points: Array, rng: np.random.Generator) -> Array:
        """Each subject's Monte Carlo SD at one draw, from repeating the integral at `w`."""
        first, second = np.split(self.log_likelihoods(np.vstack([w, w]), points, rng), 2)
        return np.sqrt(np.mean((first - second) ** 2, axis=0) / 2)

    def enough_points(self, w: Array, rng: np.random.Generator) -> Array:
        """For each subject, the first lattice that meets the target error, or else the largest."""
        points = np.full(len(self.target.trial), FEWEST_POINTS)
        pending = np.ones(len(points), bool)
        for more in _MORE_POINTS:
            pending &= ~(self.errors(w, points * pending, rng) <= _TARGET_ERROR)
            points[pending] = more
        return points


def _integrate(density: Callable[[Array], Array], shift: Array, root: Array, u: Array) -> Array:
    """Over z = shift + root logit(u), for `u` by subject, effect and point."""
    u = u.clip(1e-16, 1 - 1e-16)
    z = shift[..., None] + root @ np.log(u / (1 - u))
    log_weights = density(z) - np.log((u * (1 - u)).prod(axis=1))
    # Far in a proposal's tail the arithmetic can fail. Such a point weighs nothing.
    log_weights = np.where(log_weights < np.inf, log_weights, -np.inf)
    own, others = log_weights[:, 0], log_weights[:, 1:]
    peak = others.max(axis=1).clip(-1e300)
    rest = peak + np.log(np.exp(others - peak[:, None]).sum(axis=1).clip(1))
    totals = np.logaddexp(rest, [own, np.minimum(own, peak)])
    return totals + np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) - math.log(u.shape[2])


def log_evidence(
    log_density: Callable[[Array], Array],
    draws: Array,
    at_draws: Array,
    unthinned: Array,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """The log of the integral of exp(log_density), by Meng and Wong's bridge, and its error.

    `draws` (chain, draw, coordinate) follow that density, whose logs there are `at_draws`.
    A proposal fitted to the draws that it is bridged to would bias the result. So each half of the
    chains' length takes its proposal from the other half of the `unthinned` draws.
    """
    halves = [np.array_split(array, 2, axis=1) for array in (draws, at_draws, unthinned)]
    estimates, errors = np.transpose(
        [
            _bridge(log_density, own, at_own, other.reshape(-1, other.shape[-1]), rng)
            for own, at_own, other in zip(halves[0], halves[1], halves[2][::-1], strict=True)
        ]
    )
    return float(estimates.mean()), float(np.hypot(*errors) / 2)


def _bridge(
    log_density: Callable[[Array], Array],
    draws: Array,
    at_draws: Array,
    other_draws: Array,
    rng: np.random.Generator,
) -> tuple[float, float]:
    centre, scale = other_draws.mean(axis=0), other_draws.std(axis=0)
    correlations = np.atleast_2d(np.corrcoef(other_draws.T))
    if np.linalg.cond(correlations) > 1e9:  # There are fewer distinct draws than parameters.
        correlations = (correlations + np.eye(len(centre))) / 2
    shape = correlations * (_PROPOSAL_DF - 1) / _PROPOSAL_DF
    proposal = stats.multivariate_t(shape=shape, df=_PROPOSAL_DF)

    def log_proposal(w: Array) -> Array:
        return proposal.logpdf((w - centre) / scale) - np.log(scale).sum()

    flat = draws.reshape(at_draws.size, -1)
    proposed = centre + scale * proposal.rvs(len(flat), random_state=rng).reshape(flat.shape)
    of_posterior = at_draws.ravel() - log_proposal(flat)
    of_proposal = np.nan_to_num(log_density(proposed) - log_proposal(proposed), nan=-np.inf)

    def sides(estimate: float) -> tuple[Array, Array]:
        return special.expit(of_proposal - estimate), special.expit(estimate - of_posterior)

    def imbalance(estimate: float) -> float:
        proposal_side, posterior_side = sides(estimate)
        return float(proposal_side.mean() - posterior_side.mean())

    both = np.concatenate([of_posterior, of_proposal[of_proposal > -1e300]])
    estimate = optimize.brentq(imbalance, both.min() - 50, both.max() + 50, maxiter=2000)
    independent, dependent = sides(estimate)
    effective = array_stats.ess(dependent.reshape(at_draws.shape), method="mean")
    variance = (
        stats.variation(independent) ** 2 / len(flat) + stats.variation(dependent) ** 2 / effective
    )
    return estimate, float(np.sqrt(variance))

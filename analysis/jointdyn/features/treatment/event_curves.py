"""What the arms' event curves imply: probabilities, mean and median times, and hazard ratios."""

import math
from itertools import pairwise

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from jointdyn.features.treatment.section import HAZARD_RATIO, MEDIAN_TIME, RESTRICTED_MEAN
from jointdyn.model.tensors import Array, Arrays

_STEPS, _MEDIAN_STEPS = 12, 240
_TINY, _MOST_ITERATIONS = 1e-200, 200


class EventCurves:
    """`curves` are by draw, view, arm, curve and point of `grid`. The first view is the trial.

    `names` are the curves', and `shares` the arms' sizes. A median is sought up to `horizon`.
    """

    def __init__(self, names: list[str], shares: Array, times: Array, horizon: float = 0) -> None:
        self.names, self.shares, self.times, self.horizon = names, shares, times, horizon
        # Survival is smooth in the square root of time, even where the hazard starts infinite.
        ends = np.sqrt([0, *times, *[horizon] * bool(horizon > times[-1] * (1 + 1e-6))])
        pieces = [
            np.linspace(
                low, high, 1 + math.ceil(_STEPS * (high - low) / max(high, ends[len(times)]))
            )
            for low, high in pairwise(ends)
        ]
        roots = np.unique(np.concatenate(pieces))
        self.grid, self.wanted = roots**2, np.searchsorted(roots, np.sqrt(times))
        self._spline = CubicSpline(roots, np.eye(len(roots)))
        self._area = CubicSpline(roots, np.diag(2 * roots)).antiderivative()

    def __call__(self, curves: Array) -> Arrays:
        """Each quantity by draw, view, arm and time. A hazard ratio is logged."""
        events, at_risk = events_and_risk(curves)
        ratios = [
            np.stack(
                [log_cox_ratios(d[..., :k], at_risk[..., :k], self.shares) for k in self.wanted], -1
            )
            for d in np.moveaxis(events, -2, 0)
        ]
        found = {HAZARD_RATIO: ratios[0]}
        if self.horizon:
            found[MEDIAN_TIME] = self._medians(curves[:, :1, :, 0])
        found |= zip(self.names, np.moveaxis(curves[..., self.wanted], -2, 0), strict=True)
        for name, ratio in zip(self.names[1:], ratios[1:], strict=True):
            found[name.replace("incidence", HAZARD_RATIO, 1)] = ratio
        return found | {RESTRICTED_MEAN: self.areas(curves, self.times)}

    def at(self, curves: Array, times: Array) -> Array:
        return (curves @ self._spline(np.sqrt(times)).T).clip(0, 1)

    def areas(self, curves: Array, times: Array) -> Array:
        return curves[..., 0, :] @ self._area(np.sqrt(times)).T

    def _medians(self, survival: Array) -> Array:
        """One that is not reached is exactly the horizon."""
        times = self.horizon * np.linspace(0, 1, _MEDIAN_STEPS + 1) ** 2
        fine = np.minimum.accumulate(self.at(survival, times), axis=-1)
        left = ((0.5 - fine[..., 1:]) / (-np.diff(fine)).clip(_TINY)).clip(0, 1)
        return self.horizon - left @ np.diff(times)[:, None]


def events_and_risk(curves: Array) -> tuple[Array, Array]:
    """In each step, the share who have each curve's event, and the average share at risk.

    The hazard is taken as level within a step, which is exact for hazard ratios that are.
    """
    survival = np.minimum.accumulate(curves[..., 0, :].clip(_TINY), axis=-1)
    events = np.diff(curves).clip(0)
    events[..., 0, :] = -np.diff(survival)
    return events, survival[..., :-1] * special.exprel(np.diff(np.log(survival)))


def log_cox_ratios(events: Array, at_risk: Array, shares: Array) -> Array:
    """The root of Cox's expected score, with the arm as a factor. Both are by arm and step."""
    events, at_risk = (shares[:, None] * x for x in (events + 1e-14 * at_risk, at_risk))
    pooled, totals = events.sum(axis=-2), events.sum(axis=-1)
    ratios = np.ones_like(totals)
    for _ in range(_MOST_ITERATIONS):
        baseline = pooled / np.einsum("...a,...ak->...k", ratios, at_risk)
        before, ratios = ratios, totals / np.einsum("...k,...ak->...a", baseline, at_risk)
        ratios /= ratios[..., :1]
        if np.abs(ratios / before - 1).max() < 1e-8:
            break
    return np.log(ratios)

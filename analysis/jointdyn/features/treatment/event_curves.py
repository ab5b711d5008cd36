"""What the arms' event curves imply: probabilities, counts, mean and median times, and ratios."""

import math
from itertools import pairwise

import numpy as np
from scipy import special
from scipy.interpolate import CubicSpline

from jointdyn.features.treatment.section import MEDIAN_TIME, RESTRICTED_MEAN, TIME_IN, ratio_of
from jointdyn.features.treatment.validation import event_quantities
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import longest_step
from jointdyn.model.tensors import Array, Arrays

_STEPS, _MEDIAN_STEPS = 12, 240
_TINY, _MOST_ITERATIONS = 1e-200, 200


class EventCurves:
    """`curves` are by draw, view, arm, curve and point of `grid`. The first view is the trial.

    The curves are the scheme's, and `shares` the arms' sizes. A median is sought up to `horizon`.
    """

    def __init__(self, scheme: Scheme, shares: Array, times: Array, horizon: float = 0) -> None:
        self.scheme, self.shares, self.times, self.horizon = scheme, shares, times, horizon
        # Survival is smooth in the square root of time, even where the hazard starts infinite.
        ends = np.sqrt([0, *times, *[horizon] * bool(horizon > times[-1] * (1 + 1e-6))])
        # Steps that `Incidence` would have to halve are made short enough at once.
        longest = ends[-1] * longest_step(scheme)
        pieces = [
            np.linspace(
                low,
                high,
                1 + math.ceil((high - low) / min(max(high, ends[len(times)]) / _STEPS, longest)),
            )
            for low, high in pairwise(ends)
        ]
        roots = np.unique(np.concatenate(pieces))
        self.grid, self.wanted = roots**2, np.searchsorted(roots, np.sqrt(times))
        self._spline = CubicSpline(roots, np.eye(len(roots)))
        self._area = CubicSpline(roots, np.diag(2 * roots)).antiderivative()

    def __call__(self, curves: Array) -> Arrays:
        """Each quantity by draw, view, arm and time. A ratio is logged."""
        scheme, found = self.scheme, self.over(curves, self.times)
        events, at_risk = events_and_risk(curves)
        spent = np.moveaxis(_mean_in_steps(curves[..., 1 : 1 + len(scheme.state_names), :]), -2, 0)
        for cause in [None, *scheme.counted]:
            name, exposed = scheme.curve_of(cause), at_risk
            if cause and scheme.has_states:
                exposed = spent[[scheme.sources[at] for at in scheme.of(cause)]].sum(axis=0)
            own = events[..., scheme.names.index(name), :]
            ratios = (
                log_cox_ratios(own[..., :k], exposed[..., :k], self.shares) for k in self.wanted
            )
            found[ratio_of(name)] = np.stack([*ratios], -1)
        if self.horizon:
            found[MEDIAN_TIME] = self._medians(curves[:, :1, :, 0])
        return {name: found[name] for name in event_quantities(scheme) if name in found}

    def over(self, curves: Array, times: Array) -> Arrays:
        """The curves at these times, and the mean times that are their areas."""
        scheme, each = self.scheme, np.moveaxis(curves, -2, 0)
        found = dict(zip(scheme.names, self._at(each, times), strict=True))
        found = {k: x if k.startswith("count(") else np.minimum(x, 1) for k, x in found.items()}
        areas = [RESTRICTED_MEAN, *(x.replace("state", TIME_IN, 1) for x in scheme.state_names)]
        found |= zip(areas, each[: len(areas)] @ self._area(np.sqrt(times)).T, strict=True)
        return {name: found[name] for name in event_quantities(scheme) if name in found}

    def _at(self, curves: Array, times: Array) -> Array:
        return (curves @ self._spline(np.sqrt(times)).T).clip(0)

    def _medians(self, survival: Array) -> Array:
        """One that is not reached is exactly the horizon."""
        times = self.horizon * np.linspace(0, 1, _MEDIAN_STEPS + 1) ** 2
        fine = np.minimum.accumulate(self._at(survival, times), axis=-1)
        left = ((0.5 - fine[..., 1:]) / (-np.diff(fine)).clip(_TINY)).clip(0, 1)
        return self.horizon - left @ np.diff(times)[:, None]


def events_and_risk(curves: Array) -> tuple[Array, Array]:
    """In each step, the share who have each curve's event, and the average share at risk.

    The hazard is taken as level within a step, which is exact for hazard ratios that are.
    """
    survival = np.minimum.accumulate(curves[..., 0, :].clip(_TINY), axis=-1)
    events = np.diff(curves).clip(0)
    events[..., 0, :] = -np.diff(survival)
    return events, _mean_in_steps(survival)


def _mean_in_steps(chances: Array) -> Array:
    """Of a curve that falls exponentially, or rises in a straight line."""
    chances = chances.clip(_TINY)
    falling = chances[..., :-1] * special.exprel(np.diff(np.log(chances)))
    return np.where((rise := np.diff(chances)) > 0, chances[..., :-1] + rise / 2, falling)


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

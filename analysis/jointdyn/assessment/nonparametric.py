"""The nonparametric maximum-likelihood estimate of an event's law.

It is Kaplan and Meier's for exact and right-censored times, Aalen and Johansen's for competing
risks and Turnbull's for intervals. Each allows for delayed entry. Competing risks in intervals
have no estimate here.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

_RESAMPLES = 200
_TOLERANCE, _MAX_ITERATIONS = 1e-8, 5000
# A hazard of exactly 1 would leave nothing for those who enter later.
_ALMOST_ONE = 1 - 1e-9


def estimator_name(events: pd.DataFrame, causes: int) -> str:
    if causes > 1:
        return "Aalen-Johansen"
    ended = events[np.isfinite(events["upper"])]
    return "Kaplan-Meier" if (ended["lower"] == ended["upper"]).all() else "Turnbull"


def cumulative_incidence(events: pd.DataFrame, causes: int, times: Floats) -> Floats:
    """By cause and time, for those free of the event at `times[0]`.

    The data cannot say where an event lies inside a Turnbull interval: the curve is straight there.
    """
    if causes > 1 and (events["lower"] < events["upper"])[events["cause"] > 0].any():
        return np.full((causes, len(times)), np.nan)
    left, right, hazards = _hazards(events, causes)
    total = hazards.sum(axis=0)
    width = np.where(right > left, right - left, 1)
    passed = np.where(right > left, (times[:, None] - left) / width, times[:, None] >= right)
    passed = passed.clip(0, 1)
    steps = hazards * (passed - passed[0])[:, None] / (1 - total * passed[0])
    free = np.cumprod(1 - steps[-1].sum(axis=0))
    return (steps * np.r_[1, free][:-1]).sum(axis=-1).T


def bootstrap(events: pd.DataFrame, causes: int, times: Floats, rng: np.random.Generator) -> Floats:
    """`cumulative_incidence` of resampled subjects. It is not valid for Turnbull's estimate."""
    samples = rng.integers(len(events), size=(_RESAMPLES, len(events)))
    return np.array([cumulative_incidence(events.iloc[rows], causes, times) for rows in samples])


def _hazards(events: pd.DataFrame, causes: int) -> tuple[Floats, Floats, Floats]:
    """The ends of each interval that can hold mass, and each cause's discrete hazard there."""
    entry, lower, upper, cause = (
        events[column].to_numpy() for column in ("entry", "lower", "upper", "cause")
    )
    lower, ended = np.maximum(lower, entry), np.isfinite(upper)
    # Place 2j is the j-th distinct time, and place 2j + 1 the gap after it.
    distinct = np.unique(np.r_[entry, lower, upper])
    entered, last = (2 * np.searchsorted(distinct, times) for times in (entry, upper))
    first = 2 * np.searchsorted(distinct, lower) + (lower < upper)
    opens, closes = np.unique(first), np.unique(np.r_[last[ended], entered])
    latest = np.searchsorted(opens, closes, side="right") - 1
    innermost = (latest >= 0) & (np.diff(latest, prepend=-1) > 0)
    opens, closes = opens[latest[innermost]], closes[innermost]
    size = len(opens)

    def between(start: NDArray[np.intp], stop: NDArray[np.intp], weight: Floats) -> Floats:
        """For each interval, the total weight of the ranges that hold it."""
        change = np.bincount(start, weight, size + 1) - np.bincount(stop, weight, size + 1)
        return np.cumsum(change)[:size]

    begin = np.searchsorted(opens, first)
    surely_at_risk = between(np.searchsorted(opens, entered + 1), begin, np.ones(len(begin)))
    begin, stop = begin[ended], np.searchsorted(closes, last[ended], side="right")
    # An event with only one place to be needs no sharing out.
    placed, loose = stop - begin == 1, stop - begin > 1
    known = np.zeros((causes, size))
    np.add.at(known, (cause[ended][placed] - 1, begin[placed]), 1)
    surely_at_risk += known.sum(axis=0)
    begin, stop = begin[loose], stop[loose]

    # Expectation-maximisation, which ends at once where no event is loose.
    hazards = np.full((causes, size), 1 / (size + 1))
    for _ in range(_MAX_ITERATIONS):
        survival = np.r_[1, np.cumprod(1 - hazards[0])]
        weight = 1 / np.maximum(survival[begin] - survival[stop], 1e-300)
        share = between(begin, stop, weight)
        occurred = known + share * survival[:-1] * hazards[0]
        at_risk = surely_at_risk + share * survival[:-1]
        at_risk -= between(begin, stop, weight * survival[stop])
        before, hazards = hazards, (_ALMOST_ONE * occurred / at_risk.clip(1e-300)).clip(0, None)
        hazards = np.minimum(hazards, _ALMOST_ONE)
        if np.abs(hazards - before).max(initial=0) < _TOLERANCE:
            break
    return distinct[opens // 2], distinct[closes // 2], hazards

"""Whole trials played forward many times, and their log-rank tests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointdyn.errors import InputError
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.incidence import Incidence
from jointdyn.model.tensors import Array, Arrays

_NUMBERS_AT_ONCE = 200_000


class EventTimes:
    """Draws the same subjects' events under many population draws, for `span` after each `start`.

    Where `draw_events` finds one exact root, this inverts the cumulative hazard on a fixed grid,
    whose design is built once. The grid's steps are short at first, and grow.
    """

    def __init__(
        self, evaluator: Evaluator, covariates: pd.DataFrame, start: Array, span: float, steps: int
    ) -> None:
        self.start, self.ahead = start, span * np.linspace(0, 1, steps + 1) ** 3
        self.incidence = Incidence(evaluator, covariates, start[:, None] + self.ahead)

    def draw(
        self, p: Arrays, effects: Array, rng: np.random.Generator, copies: int = 1
    ) -> tuple[Array, Array]:
        """By copy and subject, the time and the cause (from 1). With no event, infinity and 0."""
        by_cause = self.incidence.increments(p, effects)
        steps = by_cause.sum(axis=0)
        cumulative, subject = steps.cumsum(axis=1), np.arange(len(steps))
        level = rng.standard_exponential((copies, len(steps)))
        at = (cumulative[:, :-1] < level[..., None]).sum(axis=2)
        excess, size = cumulative[subject, at] - level, steps[subject, at].clip(1e-300)
        if np.isnan(excess).any():
            raise InputError(
                "The model gives no hazard at some later times, since a marker's mean is undefined "
                "there. Use a mean that is defined at every time, or limit `follow_up`."
            )
        time = self.start + self.ahead[at + 1] - np.diff(self.ahead)[at] * excess.clip(0) / size
        luck = rng.random(level.shape) * size
        cause = 1 + (by_cause[:-1, subject, at].cumsum(axis=0) < luck).sum(axis=0)
        return np.where(excess < 0, np.inf, time), np.where(excess < 0, 0, cause).astype(np.int8)


@dataclass(frozen=True)
class Futures:
    """Each array has a row a trial and a column a subject.

    `entered` is on the calendar, and `time` counts from it to an event or to the end of follow-up.
    `cause` is 0 without an event, and `arm` is 0 for the reference.
    """

    entered: Array
    time: Array
    cause: Array
    arm: Array

    def dates(self, cause: int | None = None) -> Array:
        """The calendar time of each event of this cause, or of any. It is infinite for the rest."""
        counts = self.cause > 0 if cause is None else self.cause == cause
        return np.where(counts, self.entered + self.time, np.inf)

    def log_rank(self, dates: Array, analysis: Array, arm: int = 1) -> Array:
        """Each trial's z for this arm against the reference, on the data at its `analysis`."""
        found = []
        for rows in np.array_split(np.arange(len(dates)), dates.size // _NUMBERS_AT_ONCE + 1):
            when, own = analysis[rows, None], self.arm[rows]
            tested = (own == 0) | (own == arm)
            event = tested & (dates[rows] <= when)
            time = np.where(
                event, self.time[rows], np.fmin(self.time[rows], when - self.entered[rows])
            )
            found.append(log_rank(np.where(tested, time, -1), event, own == arm))
        return np.concatenate(found)


def nth_date(dates: Array, count: int) -> Array:
    """When each trial has so many events. It is infinite if it never does."""
    if count > dates.shape[1]:
        return np.full(len(dates), np.inf)
    return np.partition(dates, count - 1, axis=1)[:, count - 1]


def log_rank(time: Array, event: Array, treated: Array) -> Array:
    """Each row's z, which is positive if the treated have fewer events than expected."""
    order, place = np.argsort(time, axis=1), np.arange(time.shape[1])
    time, event, treated = (np.take_along_axis(x, order, axis=1) for x in (time, event, treated))
    is_new = np.diff(time, prepend=-np.inf) > 0
    first = np.maximum.accumulate(np.where(is_new, place, 0), axis=1)
    at_risk, events = len(place) - first, event.cumsum(axis=1)
    share = np.take_along_axis(treated[:, ::-1].cumsum(axis=1)[:, ::-1], first, axis=1) / at_risk
    # Over d tied events of n at risk, n - 2k + 1 adds up to the hypergeometric d (n - d).
    tied = events - np.take_along_axis(events - event, first, axis=1)
    variance = share * (1 - share) * (at_risk - 2 * tied + 1) / (at_risk - 1).clip(1)
    spread = np.sqrt((event * variance).sum(axis=1).clip(1e-300))
    return np.where(spread > 1e-6, (event * (share - treated)).sum(axis=1) / spread, 0)

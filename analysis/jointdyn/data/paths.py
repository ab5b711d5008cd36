"""Covariates that change, and the one function that looks them up at a time.

A table of covariates has a row a subject, with each covariate's value at entry. One that changes
has a second, hidden column of `Steps`, which so follows its subject wherever the row is taken.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer]

# No formula can name a column that holds a backtick.
_HIDDEN = "`steps "
_SAME = 1e-9


@dataclass(frozen=True, eq=False)
class Steps:
    """`values` has one more than the `times` at which they change. A factor's are its codes.

    At such a time a hazard has the old value. So has a marker, unless it was recorded `at_visits`.
    """

    times: Floats
    values: Floats
    at_visits: bool

    def until(self, time: float) -> "Steps":
        known = np.searchsorted(self.times, time + _SAME * abs(time), side="right")
        return Steps(self.times[:known], self.values[: known + 1], self.at_visits)

    def then(self, time: float, other: "Steps") -> "Steps":
        """These up to a time, and the other's from then on."""
        own, at = self.until(time), len(other.until(time).times)
        times = np.r_[own.times, max([time, *own.times[-1:]]), other.times[at:]]
        return Steps(times, np.r_[own.values, other.values[at:]], self.at_visits)


def changing(covariates: pd.DataFrame) -> list[str]:
    return [name.removeprefix(_HIDDEN) for name in covariates.columns if name.startswith(_HIDDEN)]


def steps_of(covariates: pd.DataFrame, name: str) -> NDArray[np.object_]:
    return covariates[_HIDDEN + name].to_numpy()


def with_steps(covariates: pd.DataFrame, name: str, steps: Collection[Steps]) -> pd.DataFrame:
    return covariates.assign(**{_HIDDEN + name: np.array(list(steps), object)})


def with_records(
    covariates: pd.DataFrame, name: str, records: pd.DataFrame, at_visits: bool
) -> pd.DataFrame:
    """`records` has each `subject`'s `value` from a `time` on, sorted by both.

    The first value also holds before its time. A subject with none keeps that of `covariates`.
    """
    subject, time, value = (records[key].to_numpy() for key in ("subject", "time", "value"))
    is_new = (np.diff(subject, prepend=-1) != 0) | (np.diff(value, prepend=np.nan) != 0)
    subject, time, value = subject[is_new], time[is_new].astype(float), value[is_new].astype(float)
    bounds = pairwise(np.searchsorted(subject, np.arange(len(covariates) + 1)))
    steps = [
        Steps(time[a + 1 : b], value[a:b] if b > a else np.array([own]), at_visits)
        for (a, b), own in zip(bounds, numbers_of(covariates[name]), strict=True)
    ]
    return with_steps(covariates, name, steps)


def records_of(covariates: pd.DataFrame, name: str) -> pd.DataFrame:
    """As `with_records` takes them. A subject's first is at time 0, or else at its first change."""
    steps = steps_of(covariates, name)
    return pd.DataFrame(
        {
            "subject": np.repeat(np.arange(len(steps)), [len(x.values) for x in steps]),
            "time": np.concatenate([np.r_[x.times.min(initial=0), x.times] for x in steps]),
            "value": np.concatenate([x.values for x in steps]),
        }
    )


def numbers_of(column: pd.Series) -> Floats:
    return (column.cat.codes if column.dtype == "category" else column).to_numpy(float)


def typed_like(column: pd.Series, numbers: Floats) -> Floats | pd.Categorical:
    if column.dtype != "category":
        return numbers
    return pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(int), dtype=column.dtype)


def covariates_at(
    covariates: pd.DataFrame, subject: Indices, time: Floats, before: bool = False
) -> pd.DataFrame:
    """What formulas see of each subject at the time beside it, `time` included.

    With `before`, the values are those that led up to that time, which is what a hazard sees.
    """
    asked = np.maximum(time, 1e-300) if before else time  # Nothing leads up to time 0.
    found = {
        name: _values(covariates, name, subject, asked, -1 if before else None)
        for name in changing(covariates)
    }
    return covariates.iloc[subject].assign(**found, time=time)


def after(covariates: pd.DataFrame, times: Floats) -> pd.DataFrame:
    """With the values that hold from each row's time on."""
    rows = np.arange(len(covariates))
    return covariates.assign(
        **{name: _values(covariates, name, rows, times, 1) for name in changing(covariates)}
    )


def _values(
    covariates: pd.DataFrame, name: str, subject: Indices, time: Floats, side: int | None
) -> Floats | pd.Categorical:
    owners, steps = pd.factorize(steps_of(covariates, name))
    if not len(steps):
        return typed_like(covariates[name], np.zeros(0))
    side = side or (1 if steps[0].at_visits else -1)
    holders = np.repeat(np.arange(len(steps)), [len(x.times) for x in steps])
    changes = _pairs(holders, np.concatenate([x.times for x in steps]))
    asked = _pairs(owners[subject], time * (1 + side * _SAME * np.sign(time)))
    # Each owner has one more value than changes.
    at = np.searchsorted(changes, asked, "right" if side > 0 else "left") + owners[subject]
    return typed_like(covariates[name], np.concatenate([x.values for x in steps])[at])


def _pairs(first: Indices, second: Floats) -> NDArray[np.complex128]:
    """Complex numbers sort by one part and then by the other."""
    pairs = np.array(first, complex)
    pairs.imag = second
    return pairs


def change_times(covariates: pd.DataFrame) -> Floats:
    """For each row, when any of its covariates changes: in order, and filled up with infinity."""
    found = [np.zeros((len(covariates), 0))]
    for name in changing(covariates):
        owners, steps = pd.factorize(steps_of(covariates, name))
        sizes = np.array([len(x.times) for x in steps], int)
        times = np.full((len(steps), sizes.max(initial=0)), np.inf)
        times[np.arange(times.shape[1]) < sizes[:, None]] = np.concatenate(
            [[], *(x.times for x in steps)]
        )
        found.append(times[owners])
    times = np.sort(np.hstack(found))
    times[:, 1:][times[:, 1:] == times[:, :-1]] = np.inf
    times.sort()
    return times[:, np.isfinite(times).any(axis=0)]


def held(covariates: pd.DataFrame) -> pd.DataFrame:
    """Each row keeps for good the values that it shows: for a trial's own, those at entry."""
    hidden = [_HIDDEN + name for name in changing(covariates)]
    return covariates.drop(columns=hidden) if hidden else covariates


def known_at(covariates: pd.DataFrame, times: Floats) -> pd.DataFrame:
    """Each row's changes up to its time, whose values it shows, and none after it."""
    for name in changing(covariates):
        steps = map(Steps.until, steps_of(covariates, name), times)
        covariates = with_steps(covariates, name, list(steps))
    return after(covariates, times)


def every_value(covariates: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """A row for each set of these values that a subject ever has, indexed by the subject."""
    wanted = [x for name in names for x in (name, _HIDDEN + name) if x in covariates]
    table = covariates[list(dict.fromkeys(wanted))].reset_index(drop=True)
    if not changing(table):
        return table
    times = np.c_[np.full(len(table), -np.inf), change_times(table)]
    subject, at = np.nonzero(times < np.inf)
    rows = held(after(table.iloc[subject], times[subject, at]))
    return rows[~rows.assign(**{_HIDDEN: subject}).duplicated().to_numpy()]

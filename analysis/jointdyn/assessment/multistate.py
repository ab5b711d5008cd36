"""Nonparametric estimates from event histories, read on a grid of times.

`weights` has a row a subject and a column for each sample of them. Both estimates allow for late
entry and time not at risk. They are for exact times.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from jointdyn.model.events.scheme import SURVIVAL, Scheme
from jointdyn.model.events.transition import Transition
from jointdyn.model.standing import places
from jointdyn.model.tensors import Array


def estimator_of(scheme: Scheme, curve: str) -> str:
    if curve.startswith("count("):
        return "Nelson-Aalen mean count"
    return "Kaplan-Meier" if curve == SURVIVAL and not scheme.has_states else "Aalen-Johansen"


def at_risk_of(one: Transition, episodes: pd.DataFrame, *, own_clock: bool) -> pd.DataFrame:
    """Its `exposure`, with `start` and `stop` on its own clock or else on the calendar."""
    rows = one.exposure(episodes)
    # Rounding must not part two gaps of the same length.
    keys = ("start", "stop") if own_clock and one.on_gap_clock else ()
    times = {key: (rows[key] - rows["origin"]).round(10) for key in keys}
    return rows.assign(**times, zero=rows["origin"] * own_clock)


def nelson_aalen(rows: pd.DataFrame, grid: Array, weights: Array) -> Array:
    """The cumulative hazard from the grid's start, by time and sample, of `at_risk_of`'s rows."""
    times = _event_times([rows], grid)
    totals = np.pad(np.cumsum(_jumps(rows, times, weights), axis=0), ((1, 0), (0, 0)))
    return totals[np.searchsorted(times, grid, side="right")]


def aalen_johansen(scheme: Scheme, episodes: pd.DataFrame, grid: Array, weights: Array) -> Array:
    """The scheme's curves by time and sample. A mean count is then Ghosh and Lin's."""
    risks = [at_risk_of(one, episodes, own_clock=False) for one in scheme.transitions]
    times, states = _event_times(risks, grid), np.arange(len(scheme.states))[:, None]
    moved = np.array([_jumps(rows, times, weights) for rows in risks])
    change = 1.0 * (states == np.array(scheme.targets)) - (states == scheme.sources)
    occupied = np.empty((len(states), len(times) + 1, weights.shape[1]))
    occupied[:, 0] = first_shares(scheme, episodes, grid[0], weights)
    for at in range(len(times)):
        moved[:, at] *= occupied[scheme.sources, at]
        occupied[:, at + 1] = occupied[:, at] + change @ moved[:, at]
    return scheme.curves(occupied, moved)[:, np.searchsorted(times, grid, side="right")]


def first_shares(scheme: Scheme, episodes: pd.DataFrame, time: float, weights: Array) -> Array:
    """By state and sample, of those at risk just after a time. With none, the starting state."""
    rows = episodes[(episodes["start"] <= time) & (episodes["stop"] > time)]
    is_in = np.arange(len(scheme.states))[:, None] == places(scheme, rows)
    counts = 1.0 * is_in @ weights[rows["subject"]]
    counts[0] += counts.sum(axis=0) == 0
    return counts / counts.sum(axis=0)


def _event_times(risks: list[pd.DataFrame], grid: Array) -> Array:
    times = np.unique(np.concatenate([rows["stop"][rows["ended"]] for rows in risks]))
    return times[(times > grid[0]) & (times <= grid[-1])]


def _jumps(rows: pd.DataFrame, times: Array, weights: Array) -> Array:
    """The events at each time over the number at risk, by time and sample."""

    def summed(own: pd.DataFrame, key: str) -> Array:
        place = np.searchsorted(times, own[key], side="right")
        cells = (np.ones(len(own)), (place, own["subject"]))
        return sparse.coo_array(cells, (len(times) + 1, len(weights))) @ weights

    at_risk = np.cumsum(summed(rows, "start") - summed(rows, "stop"), axis=0)[:-1]
    return summed(rows[rows["ended"] & rows["stop"].isin(times)], "stop")[1:] / at_risk.clip(1)

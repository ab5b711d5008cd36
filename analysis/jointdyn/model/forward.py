"""From cumulative hazards over the steps of a grid, to where subjects are and what they have had.

Hazards are taken as level within a step, and entries to a state as evenly spread over it. Any
number of moves may then happen in one step. Arrays end with the step and the row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jointdyn.model.events.scheme import Scheme
from jointdyn.model.tensors import Array

# The times since entry, as shares of the step of entry, between which a gap hazard is level.
AGES = np.array([0, 0.02, 0.15, 0.5, 1])
_TINY, _MOST = 1e-100, 1e7


@dataclass(frozen=True)
class GapHazard:
    """A hazard whose clock starts again: what the time and the row add, times a baseline.

    The baseline is integrated `on_entry` between `AGES`, and `later` over each step for each
    cohort: those who were there from the start, and then the entrants of each earlier step.
    `ageing` is how a cohort's integral over its next step rises with its mean age at the start.
    All three are given once for each `kind` of row.
    """

    scale: Array
    on_entry: Array
    later: Sequence[Array]
    ageing: Array
    kind: Array | slice


type Hazard = Array | GapHazard


def forward(
    scheme: Scheme, hazards: Sequence[Hazard], start: Array, allowed: Array | None = None
) -> tuple[Array, Array]:
    """The chance of each state at each time, and the expected number of each move in each step.

    `start` is by state and row. Whoever ends a step in a state that is not `allowed` is removed.
    """
    if scheme.has_states:
        return _step_by_step(scheme.sources, scheme.targets, hazards, start, allowed)
    # With one state, a hazard on the calendar is the same whatever came before, and so is exact.
    steady = {at: x for at, x in enumerate(hazards) if not isinstance(x, GapHazard)}
    first, ends = hazards[0], [to is None for to in scheme.targets]
    zeros = np.zeros_like(first.scale if isinstance(first, GapHazard) else first)
    total = sum((x for at, x in steady.items() if ends[at]), zeros)
    free = np.ones((len(total) + 1, total.shape[1]))
    np.exp(-np.cumsum(total, axis=0), out=free[1:])
    moved = np.empty((len(hazards), *total.shape))
    if not scheme.counted:
        return free[None], -np.diff(free, axis=0)[None]
    exposed = free[:-1] * _mean_survival(total)
    if len(steady) < len(hazards):
        own = [at for at in range(len(hazards)) if at not in steady or not ends[at]]
        targets = [scheme.targets[at] for at in own]
        flows = _step_by_step([0] * len(own), targets, [hazards[at] for at in own], start)[1]
        lost = flows[[to is None for to in targets]].sum(axis=0)
        left = (1 - lost.cumsum(axis=0)).clip(0)
        moved[own], exposed = flows * exposed, exposed * (left + lost / 2)
        free[1:] *= left
    for at, hazard in steady.items():
        moved[at] = hazard * exposed
    return free[None], moved


def _mean_survival(hazard: Array) -> Array:
    negative = -np.maximum(hazard, _TINY)
    return np.expm1(negative) / negative


def _step_by_step(
    sources: Sequence[int],
    targets: Sequence[int | None],
    hazards: Sequence[Hazard],
    start: Array,
    allowed: Array | None = None,
) -> tuple[Array, Array]:
    first, states = hazards[0], range(len(start))
    steps, rows = (first.scale if isinstance(first, GapHazard) else first).shape
    exits = [[at for at, own in enumerate(sources) if own == state] for state in states]
    renewed = [any(isinstance(hazards[at], GapHazard) for at in own) for own in exits]
    into = np.array([[to == state for to in targets] for state in states], float)

    onward = np.zeros((len(hazards), steps, rows))
    stays, age = np.ones((2, len(start), steps, rows))
    for state in {to for to in targets if to is not None and exits[to]}:
        found = _entrants([hazards[at] for at in exits[state]], renewed[state])
        onward[exits[state]], stays[state], age[state] = found
    echo = _echo(sources, targets, onward, len(start))

    cohorts = [np.zeros((1 + steps * is_so, rows)) for is_so in renewed]
    occupied, moved = np.empty((len(start), steps + 1, rows)), np.empty_like(onward)
    occupied[:, 0] = start
    for state in states:
        cohorts[state][0] = start[state]
    for step in range(steps):
        for state in (state for state in states if exits[state]):
            mass = cohorts[state][: step + 1]
            parts = [_in_step(hazards[at], step, age[state]) for at in exits[state]]
            total = -_TINY - sum(parts[1:], parts[0])
            change = np.expm1(total)
            change *= mass
            mass += change
            change /= total
            for at, part in zip(exits[state], parts, strict=True):
                moved[at, step] = np.einsum("cr,cr->r", change, part)
        entering = np.einsum("str,tr->sr", echo[:, :, step], into @ moved[:, step])
        moved[:, step] += onward[:, step] * entering[sources]
        for state, mass in enumerate(cohorts):
            mass[(step + 1) * renewed[state]] += entering[state] * stays[state, step]
            if allowed is not None:
                mass *= allowed[state, step]
            mass[: step + 2].sum(axis=0, out=occupied[state, step + 1])
    return occupied, moved


def _in_step(hazard: Hazard, step: int, age: Array) -> Array:
    if not isinstance(hazard, GapHazard):
        return hazard[step : step + 1]
    found = hazard.later[step][:, hazard.kind] * hazard.scale[step]
    if step:  # Of the latest entrants, those who are left came later than the average one.
        younger = hazard.ageing[step - 1, hazard.kind] * (0.5 - age[step - 1]) * hazard.scale[step]
        np.maximum(found[-1] - younger, 0, out=found[-1])
    return found


def _entrants(hazards: Sequence[Hazard], is_renewed: bool) -> tuple[Array, Array, Array]:
    """Of those who enter a state in a step, the share who leave it then by each exit, or stay.

    Also the mean age of those who stay, as a share of the step.
    """
    ages = AGES if is_renewed else np.array([0, 1])
    left, onward, stays, age = np.array([1.0, 0, 0, 0])
    for at, width in enumerate(np.diff(ages)):
        parts = np.array(
            [
                x.on_entry[at][:, x.kind] * x.scale if isinstance(x, GapHazard) else x * width
                for x in hazards
            ]
        ).clip(_TINY, _MOST)
        total = parts.sum(axis=0)
        lost = -left * np.expm1(-total)
        mean = lost / total
        onward = onward + parts * ((width * (left - mean) + (1 - ages[at + 1]) * lost) / total)
        left, stays = left - lost, stays + width * mean
        age = age + width * mean * (ages[at] + width / 2)
    return onward, stays, age / stays


def _echo(
    sources: Sequence[int], targets: Sequence[int | None], onward: Array, states: int
) -> Array:
    """The entries to each state in a step that one entry to each leads to, itself included."""
    echo = np.zeros((states, states, *onward.shape[1:]))
    for source, target, share in zip(sources, targets, onward, strict=True):
        if target is not None:
            echo[target, source] += share
    # One state at a time joins those that a path may pass through, as often as it likes.
    for state in {*sources} & {*targets}:
        if echo[state].any() or echo[:, state].any():
            echo += echo[:, state, None] * (echo[state] / (1 - echo[state, state]).clip(1e-12))
    echo[range(states), range(states)] += 1
    return echo

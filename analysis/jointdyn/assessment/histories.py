"""Recurrences and states: what the fitted hazards expect of the trial, beside what it showed.

The model's side puts each subject's fitted hazard in place of their events, for the time that they
were in fact at risk. So it needs no covariate's path, and no history, beyond what was seen.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from jointdyn.assessment import multistate
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.events import pooled_incidence, representatives
from jointdyn.assessment.tables import stack
from jointdyn.data.quadrature import pieces_of
from jointdyn.data.trial import episodes_of
from jointdyn.inference.diagnostics import bands
from jointdyn.model.events.scheme import SURVIVAL, Scheme
from jointdyn.model.events.transition import Transition
from jointdyn.model.forward import forward
from jointdyn.model.incidence import Incidence
from jointdyn.model.regression import Rows
from jointdyn.model.standing import first_states, last_events, standing_in
from jointdyn.model.tensors import Array, Arrays, as_arrays

CUMULATIVE_HAZARD = "cumulative_hazard"
_MOST_SUBJECTS, _RESAMPLES, _MOST_STEPS = 1500, 200, 40
_RESOLUTION, _NODES_A_SUBJECT = 0.5, 200


def histories_table(fitted: Fitted, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each quantity and time. A large trial is checked on a random part of it."""
    assert fitted.model.event is not None
    subjects = np.sort(rng.permutation(len(fitted.trial))[:_MOST_SUBJECTS])
    some, scheme = (
        Fitted(fitted.fit, fitted.trial.take(subjects)),
        Scheme.of_parts(fitted.model.causes),
    )
    count, episodes = len(subjects), some.trial.episodes
    assert episodes is not None
    weights = np.c_[np.ones(count), rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).T]
    draws = [(p, x[:, subjects]) for p, x in fitted.with_effects(count * _NODES_A_SUBJECT)]
    grid = _grid(some, None)
    if fitted.model.event.has_paths:
        return _survival_alone(some, scheme, grid, draws, weights)

    tables, steps = [], []
    for at, one in enumerate(scheme.transitions):
        rows = multistate.at_risk_of(one, episodes, own_clock=False)
        steps.append(own := _expected(some, at, rows, grid, draws))
        if not rows["ended"].any():
            continue
        times = grid
        if one.on_gap_clock:
            rows, times = multistate.at_risk_of(one, episodes, own_clock=True), _grid(some, one)
            own = _expected(some, at, rows, times, draws)
        name = f"{CUMULATIVE_HAZARD}({one.name.removeprefix('event.')})"
        model = np.pad(own.cumsum(axis=0), ((1, 0), (0, 0)))
        table = _table(
            name, "Nelson-Aalen", times, multistate.nelson_aalen(rows, times, weights), model
        )
        tables.append(table.assign(gap_clock=one.on_gap_clock))
    start = multistate.first_shares(scheme, episodes, grid[0], weights[:, :1])
    models = scheme.curves(*forward(scheme, steps, np.tile(start, len(draws))))
    estimates = multistate.aalen_johansen(scheme, episodes, grid, weights)
    curves = [
        _table(name, multistate.estimator_of(scheme, name), grid, estimate, model)
        for name, estimate, model in zip(scheme.names, estimates, models, strict=True)
        if name != SURVIVAL or scheme.can_end
    ]
    return stack([stack(curves).assign(gap_clock=False), *tables])


def _grid(fitted: Fitted, one: Transition | None) -> Array:
    times = fitted.event_grid(one)
    return times[:: -(-len(times) // (_MOST_STEPS + 1))]


def _table(name: str, estimator: str, times: Array, estimates: Array, model: Array) -> pd.DataFrame:
    limits = bands(estimates[:, 1:].T)
    columns = {"quantity": name, "time": times, "estimator": estimator}
    columns |= {"nonparametric": estimates[:, 0], **bands(model.T)}
    return pd.DataFrame(columns | {f"nonparametric_{x}": limits[x] for x in ("q2.5", "q97.5")})


def _expected(
    fitted: Fitted, at: int, rows: pd.DataFrame, grid: Array, draws: list[tuple[Arrays, Array]]
) -> Array:
    """By step and draw: the mean hazard of those at risk, over the time for which anyone was."""
    start, stop = (rows[key].to_numpy().clip(grid[0], grid[-1]) for key in ("start", "stop"))
    row, low, high = pieces_of(start, stop, np.tile(grid, (len(rows), 1)))
    if not len(row):
        return np.zeros((len(grid) - 1, len(draws)))
    step, size = np.searchsorted(grid, low, side="right") - 1, len(grid) - 1
    subject, origin, zero = (rows[key].to_numpy()[row] for key in ("subject", "origin", "zero"))
    spans = Rows.of(fitted.trial.covariates, subject, high + zero)
    spans = replace(spans, origin=origin, start=low + zero)
    design = as_arrays(fitted.model.causes[at].survival_design(spans, _RESOLUTION))
    order = np.argsort(low)
    reached = np.maximum.accumulate(np.r_[0, high[order]])[:-1]
    covered = np.bincount(
        step[order], (high[order] - np.maximum(low[order], reached)).clip(0), size
    )
    share = covered / np.bincount(step, high - low, size).clip(1e-300)
    totals = (-fitted.evaluator.log_survival(at, *draw, design) for draw in draws)
    return np.transpose([np.bincount(step, total, size) * share for total in totals])


def _survival_alone(
    fitted: Fitted, scheme: Scheme, grid: Array, draws: list[tuple[Arrays, Array]], weights: Array
) -> pd.DataFrame:
    """Where moves are seen only at visits, just the end of follow-up has an exact time."""
    episodes, ends = fitted.trial.episodes, last_events(scheme, fitted.trial)
    assert episodes is not None and ends is not None
    subjects = representatives(ends)
    times = np.tile(np.r_[0, grid], (len(subjects), 1))
    standing = standing_in(scheme, first_states(scheme, episodes)[subjects], times[:, 0])
    curves = Incidence(fitted.evaluator, fitted.trial.covariates.iloc[subjects], times, standing)
    entry, model = ends["entry"].to_numpy()[subjects], []
    for p, effects in draws:
        steps = curves.ending(p, effects[:, subjects])[None, :, 1:]
        model.append(1 - pooled_incidence(steps, entry, grid)[0])
    final = episodes_of(ends.assign(cause=1 * (ends["cause"] > 0)))
    [estimates] = multistate.aalen_johansen(Scheme([Transition()]), final, grid, weights)
    table = _table(SURVIVAL, "Kaplan-Meier", grid, estimates, np.transpose(model))
    return table.assign(gap_clock=False)

"""How the effect moves if, after dropout, a marker is shifted from what the model expects.

Each subject who dropped out has their own posterior effects. What the shift changes in their
unseen values and events is added to their arm's average.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import evenly
from jointdyn.assessment.tables import stack
from jointdyn.data.paths import held
from jointdyn.data.trial import Scaling, Trial
from jointdyn.errors import InputError
from jointdyn.features.treatment import tables
from jointdyn.features.treatment.section import EVENT, Tipping, is_ratio, part_of
from jointdyn.features.treatment.standardise import MarkerValues
from jointdyn.features.treatment.validation import average_of
from jointdyn.model.incidence import Incidence
from jointdyn.model.joint import JointModel
from jointdyn.model.standing import history_until, standing_after
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.study.messages import listing

if TYPE_CHECKING:
    from jointdyn.features.treatment.contrasts import Averages

_MOST_SUBJECTS, _ROWS_A_SUBJECT = 1000, 40


def shifted_effect(model: JointModel, tipping: Tipping) -> Array:
    """What a shift of 1 adds to a subject's effects."""
    is_level = tipping.shift == tipping.marker
    label = f"{tipping.marker}.Intercept" if is_level else tipping.shift
    if label not in model.effects.labels:
        own = [x for x in model.effects.labels if x.startswith(f"{tipping.marker}.")]
        raise InputError(
            f"treatment.tipping.shift: there is no random effect {label!r} to shift. "
            + (f"Use one of {listing(own)}." if own else "Give the marker one.")
        )
    unit = model.scalings.get(tipping.marker, Scaling()).scale if is_level else 1.0
    return (np.array(model.effect_labels) == label)[:, None] / unit


def dropped_out(trial: Trial, ends: pd.DataFrame | None, part: str, time: float) -> Array:
    """Censored before `time`; or last measured more than half the usual gap before it."""
    if part == EVENT:
        assert ends is not None
        return ((ends["cause"] == 0) & (ends["lower"] < time)).to_numpy()
    times = trial.measurements[part].drop_duplicates(["subject", "time"]).groupby("subject")["time"]
    gap = np.nan_to_num(times.diff().median())
    return ~(times.max().reindex(range(len(trial))) >= time - gap / 2).to_numpy()


def tipping_table(averages: Averages) -> pd.DataFrame:
    """For the primary quantity, and for the shifted marker's mean."""
    if (tipping := averages.treatment.tipping) is None:
        return pd.DataFrame()
    kept = averages.fit.subjects
    if kept is None:
        raise InputError(
            "tipping: it needs each subject's effects, and this fit has no subjects.nc. Open the "
            "fit in its own results folder."
        )
    if not np.array_equal(kept.get("subject", ()), averages.trial.ids):
        raise InputError("tipping: it needs the very subjects that were fitted, in their order.")
    curve = averages.fitted.model.markers[tipping.marker].curve
    wanted = dict.fromkeys([averages.primary, *[average_of(curve.marker)] * curve.has_mean])
    return stack([_shifted(averages, tipping, quantity) for quantity in wanted])


def _shifted(averages: Averages, tipping: Tipping, quantity: str) -> pd.DataFrame:
    part, arms, time = part_of(quantity), averages.arms, averages.treatment.main_time
    shifts, curves = np.union1d(tipping.by, 0), averages.event_curves(np.array([time]))
    times = curves.grid if part == EVENT else curves.times
    moves = [arm.label in (tipping.arms or [x.label for x in arms[1:]]) for arm in arms]
    gone = np.array([arm.members for arm in arms]) & dropped_out(
        averages.trial, averages.ends, part, time
    )
    gone &= np.array(moves)[:, None]

    # The trial's own draws set the level, so that no shift gives back the primary result.
    draws = tables.at_primary_time(averages, quantity)[:, 0]
    changes = np.zeros((len(draws), len(shifts), len(arms) - 1))
    if gone.any():
        change, rows = _change(averages, tipping, part, gone, times, shifts)
        standardiser = averages.standardiser(part, times, averages.draws(part).points)
        rng, key, found = generator(averages.seed, "tipping"), part and quantity, []
        for p, effects in averages.fitted.with_effects(rows):
            moved = standardiser(p, rng)[key] + change(p, effects)[key]
            found.append({key: moved.reshape(-1, *moved.shape[2:])})
        moved = averages.stacked(found, curves)[quantity][:, :, len(arms) :, 0]
        unmoved = moved[:, shifts == 0]
        # Subjects' effects are kept at few draws. Each lends its change to the draws of like rank.
        for arm in range(len(arms) - 1):
            ranks = draws[:, arm].argsort().argsort() * len(moved) // len(draws)
            changes[..., arm] = (moved - unmoved)[unmoved[:, 0, arm].argsort()[ranks], :, arm]
    changes[np.abs(changes) < 1e-12] = 0

    shares = gone.sum(axis=1) / [arm.members.sum() for arm in arms]
    about = {"share_shifted": shares[1:], "reference_share_shifted": shares[0]}
    table = stack(
        [
            tables.estimates(averages, quantity, draws + changes[:, at]).assign(
                shift=shift, **about
            )
            for at, shift in enumerate(shifts)
        ]
    )
    return stack(
        [_with_points(own, is_ratio(quantity)) for _, own in table.groupby("arm", sort=False)]
    )


def _change(
    averages: Averages, tipping: Tipping, part: str, gone: Array, times: Array, shifts: Array
) -> tuple[Callable[[Arrays, Array], Arrays], int]:
    """A function of a draw: what each shift adds to each arm's average. Also its cost in rows."""
    trial, evaluator = averages.trial, averages.fitted.evaluator
    subjects = np.flatnonzero(gone.any(axis=0))
    ends = np.zeros(len(trial)) if averages.ends is None else averages.ends["lower"].to_numpy()
    subjects = subjects[np.lexsort((ends[subjects], gone[:, subjects].argmax(axis=0)))]
    subjects = subjects[evenly(len(subjects), _MOST_SUBJECTS)]
    sizes = np.array([arm.members.sum() for arm in averages.arms]) * gone[:, subjects].sum(axis=1)
    weights = gone[:, subjects] * (gone.sum(axis=1) / sizes.clip(1))[:, None]

    every = np.tile(subjects, len(shifts))
    added = shifted_effect(evaluator.model, tipping) * shifts.repeat(len(subjects))
    covariates = held(trial.covariates).iloc[every]
    if part == EVENT:
        standing, rows = None, trial.take(every).episodes
        if trial.has_histories and rows is not None and (event := evaluator.model.event):
            history = history_until(averages.scheme, rows, ends[every], event.has_paths)
            standing = standing_after(averages.scheme, history)
        incidence = Incidence(evaluator, covariates, np.maximum(times, ends[every, None]), standing)
    else:
        marker = MarkerValues(evaluator, trial, part)
        design = marker.design(covariates, times)

    def change(p: Arrays, effects: Array) -> Arrays:
        own = effects[:, every] + added
        values = marker(p, own, design) if part else {EVENT: incidence(p, own).swapaxes(0, 1)}
        found = {}
        for name, x in values.items():
            totals = np.einsum("as,ds...->da...", weights, x.reshape(len(shifts), -1, *x.shape[1:]))
            found[name] = totals - totals[shifts == 0]
        return found

    return change, len(every) * (1 if part else _ROWS_A_SUBJECT)


def _with_points(table: pd.DataFrame, are_ratios: bool) -> pd.DataFrame:
    """`tips_at` is where a limit of the interval first crosses no effect, on each side of 0."""
    shifts, limits = table["shift"].to_numpy(), table[["q2.5", "q97.5"]].to_numpy()
    limits = np.log(limits) if are_ratios else limits
    zero, points = int(np.flatnonzero(shifts == 0)[0]), np.full(len(table), np.nan)
    for step, stop in ((1, len(table)), (-1, -1)):
        for at in range(zero + step, stop, step):
            before, now = limits[at - step], limits[at]
            if (crosses := before * now < 0).any():
                share = (before[crosses] / (before - now)[crosses]).min()
                points[at] = shifts[at - step] + share * (shifts[at] - shifts[at - step])
                break
    return table.assign(tips_at=points)

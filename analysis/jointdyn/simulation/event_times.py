"""Event histories, by inverting the model's own cumulative hazards, which keeps both tails."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_root

from jointdyn.data.records import SAME
from jointdyn.errors import InputError
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.transition import Transition
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Arrays

_RESOLUTION = 3
_SUBJECTS_AT_ONCE = 5000
_MOST_EVENTS = 500
# The shortest wait sought is this far below the longest, on the log scale.
_REACH = 200.0


def standing_at(time: Array, state: str | None = None) -> pd.DataFrame:
    """Where subjects stand who have had no event, a row for each `subject`.

    A history goes on from `time`, in `state`. `last_event` is 0 before the first. A subject is at
    risk of a recurrence from `resumes`, which after one also starts its gap clock.
    """
    columns = {"subject": np.arange(len(time)), "time": time, "resumes": time}
    return pd.DataFrame(columns).assign(last_event=0.0, state=state)


def draw_histories(
    evaluator: Evaluator,
    p: Arrays,
    effects: Array,
    covariates: pd.DataFrame,
    standing: pd.DataFrame,
    end: Array,
    rng: np.random.Generator,
    pause: Callable[[int], Array] = np.zeros,
) -> pd.DataFrame:
    """Episodes like `Trial.episodes`, from where each row of `standing` is until its `end`.

    `pause` draws so many times not at risk after a recurrence.
    """
    every = [cause.transition for cause in evaluator.model.causes]
    # The last entry, which -1 chooses, stands for no event.
    number, to, recurs = (
        np.array([*(getattr(one, key) for one in every), none])
        for key, none in (("number", 0), ("to", None), ("recurs", False))
    )
    now, found = standing.assign(end=end), []
    for _ in range(_MOST_EVENTS):
        time, made = _next_events(evaluator, p, effects, covariates, now, rng)
        stop = np.minimum(time, now["end"])
        start = np.minimum(np.maximum(now["time"], now["resumes"]), stop)
        ended = {"start": start, "stop": stop, "transition": number[made], "free_until": stop}
        found.append(now[["subject", "state"]].assign(**ended, next_state=to[made]))
        resumes = stop + recurs[made] * pause(len(now))
        now = now.assign(time=stop, last_event=stop, resumes=resumes, state=to[made])
        now = now[(recurs[made] | now["state"].notna()) & (stop < now["end"] * (1 - 20 * SAME))]
        if not len(now):
            episodes = pd.concat(found).sort_values("subject", kind="stable", ignore_index=True)
            return episodes if every[0].state else episodes.drop(columns=["state", "next_state"])
    raise InputError(
        f"simulation.parameters: these values give a subject over {_MOST_EVENTS} events. "
        "Lower the intercepts or the frailty's SD, or shorten the follow-up."
    )


def _next_events(
    evaluator: Evaluator,
    p: Arrays,
    effects: Array,
    covariates: pd.DataFrame,
    now: pd.DataFrame,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each row's time, and its place in `model.causes`. With no event, infinity and -1."""
    levels, luck = rng.standard_exponential(len(now)), rng.random(len(now))
    ends = Rows.of(covariates, now["subject"].to_numpy(), now["end"].to_numpy())
    time = np.empty(len(now))
    for chunk in np.array_split(np.arange(len(now)), -(-len(now) // _SUBJECTS_AT_ONCE)):
        own = ends.at(chunk, ends.time[chunk])
        time[chunk] = times_at(evaluator, p, effects, own, levels[chunk], now.iloc[chunk])
    failed, causes = np.flatnonzero(np.isfinite(time)), evaluator.model.causes
    log_hazards = np.full((len(causes), len(failed)), -np.inf)
    for at, cause in enumerate(causes):
        chosen, rows = _at_risk(cause.transition, ends, now, failed, time[failed])
        if len(rows):
            design = cause.hazard_design(rows)
            log_hazards[at, chosen] = evaluator.log_hazard(at, p, effects, design).clip(-1e300)
    made, shares = np.full(len(now), -1), special.softmax(log_hazards, axis=0).cumsum(axis=0)
    made[failed] = (luck[failed] > shares[:-1]).sum(axis=0)
    return time, made


def _at_risk(
    one: Transition, ends: Rows, now: pd.DataFrame, row: Array, time: Array
) -> tuple[Array, Rows]:
    """Which of these rows are at risk of a transition at some point until `time`, and when."""
    start, last = now["time"].to_numpy()[row], now["last_event"].to_numpy()[row]
    if one.recurs:
        resumes = now["resumes"].to_numpy()[row]
        start, last = np.maximum(start, resumes), np.where(last > 0, resumes, 0)
    is_in = now["state"].to_numpy()[row] == one.state if one.state else True
    chosen = np.flatnonzero(is_in & (time > start))
    rows = ends.at(row[chosen], time[chosen])
    return chosen, replace(rows, origin=last[chosen] * one.on_gap_clock, start=start[chosen])


def times_at(
    evaluator: Evaluator,
    p: Arrays,
    effects: Array,
    ends: Rows,
    levels: Array,
    standing: pd.DataFrame | None = None,
) -> Array:
    """When each row's cumulative hazard reaches its level, or infinity if not by its time."""
    now = standing_at(np.zeros(len(ends))) if standing is None else standing
    since = now["time"].to_numpy()

    def excess(log_wait: Array, row: Array) -> Array:
        row = row.astype(np.int64)
        time, cumulative = since[row] + np.exp(log_wait), np.zeros(len(row))
        for at, cause in enumerate(evaluator.model.causes):
            chosen, rows = _at_risk(cause.transition, ends, now, row, time)
            if len(rows):
                design = cause.survival_design(rows, _RESOLUTION)
                cumulative[chosen] -= evaluator.log_survival(at, p, effects, design)
        if np.isnan(cumulative).any():
            raise InputError(
                "simulation.parameters: these values give no finite hazard. "
                "Check their units, and those of the covariates."
            )
        return np.log(cumulative.clip(1e-300, 1e300) / levels[row])

    time, last = np.full(len(ends), np.inf), np.log(ends.time - since)
    if len(rows := np.flatnonzero(excess(last, np.arange(len(ends))) >= 0)):
        # Two events are never so close that a table would read them as one time.
        first = np.log(np.maximum(np.exp(last - _REACH), 10 * SAME * since))[rows]
        root = find_root(excess, (first, last[rows]), args=(rows,), tolerances={"xatol": 1e-10})
        time[rows] = since[rows] + np.exp(np.where(root.success, root.x, first))
    return time

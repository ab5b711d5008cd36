"""The event: the fitted law beside the nonparametric one."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.nonparametric import bootstrap, cumulative_incidence, estimator_name
from jointdyn.assessment.tables import stack
from jointdyn.data.paths import changing
from jointdyn.inference.diagnostics import bands
from jointdyn.model.incidence import Incidence
from jointdyn.model.tensors import Array, Arrays

_MOST_SUBJECTS = 600


def representatives(events: pd.DataFrame, most: int = _MOST_SUBJECTS) -> Array:
    """Subjects spread evenly over the outcomes, whose average curve is close to everyone's."""
    return np.lexsort((events["lower"], events["cause"]))[evenly(len(events), most)]


def hazard_increments(
    fitted: Fitted, subjects: Array, times: Array
) -> Callable[[Arrays, Array], Array]:
    """A function of a draw: the cumulative hazard between the times, by cause, subject and step."""
    each = np.broadcast_to(times, (len(subjects), len(times)))
    incidence = Incidence(fitted.evaluator, fitted.trial.covariates.iloc[subjects], each)
    return lambda p, effects: incidence.increments(p, effects[:, subjects])


def pooled_incidence(increments: Array, entry: Array, times: Array) -> Array:
    """By cause and time: what the nonparametric estimate aims at, given who enters when."""
    exposed = ((times[1:] - entry[:, None]) / np.diff(times)).clip(0, 1)
    increments = increments * exposed
    total = increments.sum(axis=0)
    at_risk = np.exp(total - np.cumsum(total, axis=1)) * (exposed > 0)
    # One who enters during a step is at risk of only a part of it.
    risks = -np.expm1(-total) * increments / total.clip(1e-300)
    hazards = (at_risk * risks).sum(axis=1) / (at_risk * exposed).sum(axis=0).clip(1e-300)
    free = np.r_[1, np.cumprod((1 - hazards.sum(axis=0)).clip(0))[:-1]]
    return np.pad(np.cumsum(hazards * free, axis=1), ((0, 0), (1, 0))).clip(0, 1)


def exposures(stays: pd.DataFrame, subjects: Array, times: Array) -> Array:
    """By subject and step, the share of it at risk. An event in an interval is at its middle."""
    stop = ((stays["lower"] + stays["upper"]) / 2).where(stays["cause"] > 0, stays["lower"])
    spent = np.diff(times.clip(stays[["entry"]].to_numpy(), stop.to_numpy()[:, None]))
    totals = pd.DataFrame(spent).groupby(stays["subject"].to_numpy()).sum()
    return totals.to_numpy()[subjects] / np.diff(times)


def followed_incidence(increments: Array, exposed: Array) -> Array:
    """By cause and time, from the hazards of those who were in fact at risk.

    A covariate that changes is unknown after a subject's end, so no curve of theirs goes on.
    """
    hazards = (increments * exposed).sum(axis=1) / exposed.sum(axis=0).clip(1e-300)
    total = hazards.sum(axis=0)
    lost = -np.diff(np.exp(-np.r_[0, np.cumsum(total)]))
    return np.pad(np.cumsum(lost * hazards / total.clip(1e-300), axis=1), ((0, 0), (1, 0)))


def curve_table(fitted: Fitted, times: Array, incidences: Array) -> pd.DataFrame:
    """From (draw, cause, time). With one cause the curve is survival, as readers expect."""
    events, causes = fitted.trial.stays, fitted.model.causes
    assert events is not None
    estimate, competing = cumulative_incidence(events, len(causes), times), len(causes) > 1
    if not competing:
        estimate, incidences = 1 - estimate, 1 - incidences
    known = {"quantity": "cumulative incidence" if competing else "survival", "time": times}
    known["estimator"] = estimator_name(events, len(causes))
    return stack(
        [
            pd.DataFrame(
                {
                    "cause": cause.name,
                    **known,
                    "nonparametric": estimate[at],
                    **bands(incidences[:, at]),
                }
            )
            for at, cause in enumerate(causes)
        ]
    )


def survival_table(fitted: Fitted, rng: np.random.Generator) -> pd.DataFrame:
    """The average of the trial's own subjects' curves."""
    events, stays = fitted.trial.events, fitted.trial.stays
    assert events is not None and stays is not None
    times, subjects = fitted.event_grid(), representatives(events)
    pooled = partial(pooled_incidence, entry=events["entry"].to_numpy()[subjects], times=times)
    if changing(fitted.trial.covariates) or len(stays) > len(events):
        pooled = partial(followed_incidence, exposed=exposures(stays, subjects, times))
    increments = hazard_increments(fitted, subjects, times)
    draws = fitted.with_effects(3 * len(subjects) * len(times))
    curves = [pooled(increments(p, effects)) for p, effects in draws]
    table, causes = curve_table(fitted, times, np.array(curves)), len(fitted.model.causes)
    if table["estimator"].iloc[0] != "Turnbull":
        resampled = bootstrap(stays, causes, times, rng).reshape(-1, len(table))
        limits = bands(resampled if causes > 1 else 1 - resampled)
        table["nonparametric_q2.5"], table["nonparametric_q97.5"] = limits["q2.5"], limits["q97.5"]
    return table

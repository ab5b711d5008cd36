"""Predicting from Python."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from jointdyn import progress
from jointdyn.api import load_fit
from jointdyn.assessment.tables import stack
from jointdyn.data.prepare import Given
from jointdyn.data.ranges import last_seen
from jointdyn.data.trial import Count, Trial
from jointdyn.errors import InputError
from jointdyn.features.prediction.accuracy import Accuracy, assess
from jointdyn.features.prediction.dynamic import STATED, UNUSED, Forecast, look_ahead
from jointdyn.features.prediction.histories import ENDED, still_followed
from jointdyn.features.prediction.new_data import new_subjects, require_same_reading
from jointdyn.features.prediction.unusual import UNCHECKED
from jointdyn.features.prediction.validation import new_subject_problems, prediction_problems
from jointdyn.inference.stored import Fit
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.validation import check_between_visits
from jointdyn.shown import Brief, Shown
from jointdyn.study.messages import listing, refuse
from jointdyn.study.parsing import validate
from jointdyn.study.schema import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FitLike = Fit | str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Prediction(Shown, Forecast):
    """`left_out` counts the rows and subjects that the fit's filters and rules set aside."""

    study: Study
    left_out: tuple[Count, ...]

    def plot(self, ids: Sequence[str] | None = None) -> "Figure":
        """A row of panels for each of these subjects, or else of the first six."""
        from jointdyn.features.prediction.figures import forecast_figure
        from jointdyn.figures.sheet import styled

        if unknown := sorted(set(ids or []) - set(self.subjects["id"])):
            raise InputError(f"ids: nothing was predicted for {listing(unknown)}.")
        with styled():
            return forecast_figure(self.study, self, ids)

    def _brief(self) -> Brief:
        """Each curve where it ends, with markers as they are recorded."""
        markers = self.markers.filter(regex="^(id|quantity|time|recorded_.*|unusual)$")
        markers = markers.rename(columns=lambda name: name.removeprefix("recorded_")).dropna()
        ends = stack([self.event, markers]).groupby(["id", "quantity"], sort=False).tail(1)
        about = self.subjects[["id", "landmark", "reliable"]]
        columns = ["id", "landmark", "quantity", "time", "q50", "q2.5", "q97.5"]
        table = about.merge(ends, on="id")[[*columns, "reliable", "unusual"]]
        title = f"Predictions for {len(about):,} subject{'s' * (len(about) > 1)}, with time in "
        title += f"{self.study.data.time_unit}s and markers in their recorded units."
        return Brief(title, table, self.subjects["converged"].all())


@progress.step("predict")
def predict(
    fit: FitLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    landmark: float | None = None,
    horizon: float | None = None,
    times: Sequence[float] | None = None,
    event_free: bool = True,
    future: Literal["held", "stated"] = "held",
    draws: int = 400,
    seed: int = 0,
    conditions: Mapping[str, str] | None = None,
) -> Prediction:
    """For new subjects, whose tables have the columns of the fitted trial's but need no event.

    Each is taken to be free of the event at `landmark`, by default their last measurement, and
    later visits are not used. Curves run for `horizon` beyond it, or are given at `times`, which
    count from time 0. Without `event_free`, nothing is assumed of the event or predicted for it.
    `draws` is how many of the fit's population draws are used. The tables are read with the fit's
    filters and rules, but for `conditions` such as `{"data.visits_where": ""}`.

    With recurrences or states, the tables also hold each subject's events so far.
    Covariates that change are `held` at their values at the landmark. With `future="stated"`, they
    follow the later rows of the tables.
    """
    _check_numbers(landmark, horizon, times, draws)
    if future not in ("held", "stated"):
        raise InputError(f"future: give held or stated, not {future!r}.")
    fit = opened(fit)
    model = fit.model
    refuse(new_subject_problems(model.study, "predict"))
    event = model.study.event
    needs_history = bool(event_free and model.event and event and event.has_histories)
    is_given = episodes is not None if event and event.start else landmark != 0
    trial = new_subjects(
        model, visits, subjects, conditions or {}, episodes, needs_history and is_given
    )
    check_between_visits(model, trial, "prediction")
    landmarks = last_seen(trial) if landmark is None else np.full(len(trial), float(landmark))
    if trial.has_histories:
        trial, landmarks = still_followed(Scheme.of_parts(model.causes), trial, landmarks)
    elif needs_history and landmarks.any():
        raise InputError(
            "episodes: what lies ahead depends on each subject's events so far. Give their "
            "start-stop rows (`--episodes`), with one row for a subject who has had none."
        )
    found = look_ahead(
        fit,
        trial,
        landmarks,
        horizon,
        times,
        event_free=event_free,
        draws=draws,
        seed=seed,
        stated_future=future == "stated",
    )
    for caution in _cautions(found.subjects):
        warnings.warn(caution, stacklevel=3)
    left_out = [c for c in trial.counts if c.what.startswith(("left out", "not chosen"))]
    for count in (count for count in left_out if count.what == ENDED):
        warnings.warn(f"{listing(count.ids)}: {ENDED}.", stacklevel=3)
    return Prediction(**vars(found), study=model.study, left_out=tuple(left_out))


@progress.step("accuracy")
def accuracy(
    fit: FitLike, trial: Trial, *, landmarks: Sequence[float], horizons: Sequence[float]
) -> Accuracy:
    """In-sample accuracy, on the trial that was fitted: `jointdyn.check(study).trial`."""
    fit = opened(fit)
    section = {"landmarks": list(landmarks), "horizons": list(horizons)}
    study = validate(fit.model.study.model_dump() | {"prediction": section})
    refuse(prediction_problems(study))
    require_same_reading(fit.model, trial)
    check_between_visits(fit.model, trial, "prediction")
    return assess(study, "main", fit, trial, {})


def opened(fit: FitLike) -> Fit:
    fit = fit if isinstance(fit, Fit) else load_fit(fit)
    if not fit.converged:
        warnings.warn("This fit did not converge, so do not rely on its results.", stacklevel=4)
    return fit


def _check_numbers(
    landmark: float | None, horizon: float | None, times: Sequence[float] | None, draws: int
) -> None:
    if landmark is not None and not 0 <= landmark < np.inf:
        raise InputError(f"landmark: give a time from 0, not {landmark}.")
    if horizon is not None and not 0 < horizon < np.inf:
        raise InputError(f"horizon: give a positive length of time, not {horizon}.")
    if times is not None and horizon is not None:
        raise InputError("give `horizon` or `times`, not both.")
    if times is not None and not (len(times) and all(0 <= time < np.inf for time in times)):
        raise InputError("times: give one or more times from 0.")
    if draws < 40:
        raise InputError("draws: intervals need 40 or more.")


def _cautions(subjects: pd.DataFrame) -> Iterator[str]:
    if ids := subjects["id"][~subjects["reliable"]].tolist():
        yield (
            f"The predictions for {listing(ids)} rest on few effective draws, and are marked as "
            "not reliable."
        )
    for assumed in subjects.get("future_covariates", pd.Series()).unique():
        advice = " To follow them, give `--future stated` (in Python, `future=`)."
        ids = subjects["id"][subjects["future_covariates"] == assumed].tolist()
        if assumed != STATED:
            yield f"The predictions for {listing(ids)} have {assumed}." + advice * assumed.endswith(
                UNUSED
            )
    reasons = subjects.assign(reason=subjects["reason"].str.split("; ")).explode("reason")
    for reason, rows in reasons[reasons["reason"] != ""].groupby("reason", sort=False):
        if reason == UNCHECKED:
            yield f"The predictions are {reason}. Fit the model again to have them checked."
        else:
            named = listing(rows["id"].tolist())
            yield f"The predictions for {named} are marked as unusual: {reason}."

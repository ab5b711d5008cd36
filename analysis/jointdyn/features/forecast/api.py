"""Forecasts from Python."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jointdyn import api, progress
from jointdyn.data.prepare import Given
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.forecast.projection import Tables, forecast_trial
from jointdyn.features.prediction.api import FitLike, opened
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import Fit
from jointdyn.model.joint import JointModel
from jointdyn.shown import Brief, Shown
from jointdyn.study.schema import Study
from jointdyn.study.variants import primary_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class TrialForecast(Shown, Tables):
    study: Study

    def _brief(self) -> Brief:
        table = self.table.filter(["quantity", "time", "mean", "q50", "q2.5", "q97.5"])
        title = f"Forecast of the trial, with time in {self.study.data.time_unit}s"
        title += (
            " from the cutoff." if self.study.forecast and self.study.forecast.has_dates else "."
        )
        return Brief(title, table, "converged" not in self.table or self.table["converged"].all())

    def plot(self) -> "Figure":
        """The count of events over calendar time."""
        from jointdyn.features.forecast.figures import events_figure
        from jointdyn.figures.sheet import styled

        with styled():
            return events_figure(self.study, self.curves)


@progress.step("forecast")
def forecast(
    study: api.StudyLike,
    visits: Given | None = None,
    subjects: Given | None = None,
    *,
    variant: str | None = None,
    fit: FitLike | None = None,
) -> TrialForecast:
    """Cut the data, fit them, and answer the study's `forecast` section. No file is written.

    The first arguments are as for `jointdyn.fit`. `fit` is that function's result or a run's folder
    for the same cut, and saves fitting again when only the questions have changed.
    """
    checked = api.check(study, visits, subjects, variant=variant)
    name = variant or primary_fit(checked.study)
    if checked.study.variants:
        checked = api.check(study, visits, subjects, variant=name)
    model, trial = checked.study, checked.trial
    if model.forecast is None:
        raise InputError("forecast: the study has no such section. Add one, with its `cutoff`.")
    for caution in checked.cautions:
        warnings.warn(caution, stacklevel=3)
    given = opened(fit or fit_model(model, trial, name, compare=False))
    _require_of_the_cut(given, model, trial)
    return TrialForecast(**vars(forecast_trial(model, given, trial)), study=model)


def _require_of_the_cut(fit: Fit, study: Study, trial: Trial) -> None:
    if fit.subjects is None:
        raise InputError("fit: it has no subjects.nc, which holds each subject's own effects.")
    fresh = JointModel.for_trial(study, trial)
    if (
        fit.subjects["subject"].to_numpy().tolist() != trial.ids.tolist()
        or [x.labels for x in fit.model.parameters] != [x.labels for x in fresh.parameters]
        or any(fit.model.facts.get(key) != fresh.facts[key] for key in ("time_scale", "ranges"))
    ):
        raise InputError("fit: it is not of this model, these data and this cutoff. Leave it out.")

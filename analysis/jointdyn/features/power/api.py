"""Power from Python."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jointdyn import api, progress
from jointdyn.errors import InputError
from jointdyn.features.power.plan import Plan
from jointdyn.features.power.summary import power_table
from jointdyn.features.power.trials import fitted_trial
from jointdyn.features.power.validation import power_problems
from jointdyn.features.prediction.api import FitLike, opened
from jointdyn.features.replicates.batches import run_batch
from jointdyn.features.treatment.validation import treatment_problems
from jointdyn.shown import Brief, Shown
from jointdyn.study.load import load_study
from jointdyn.study.messages import refuse
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OF_THE_FIT = ("data", "markers", "event", "effects", "approach", "time_scale")


@dataclass(frozen=True, repr=False)
class PowerCurve(Shown):
    table: pd.DataFrame
    study: Study

    def _brief(self) -> Brief:
        table = self.table.filter(["measure", "test", "arm", "subjects", "share", "share_mcse"])
        title = "The share of planned trials that succeed, with its Monte Carlo error."
        return Brief(title, table, bool(self.table["converged"].all()))

    def plot(self) -> "Figure":
        from jointdyn.features.power.figures import power_figure
        from jointdyn.figures.sheet import styled

        with styled():
            return power_figure(self.study, self.table)


@progress.step("power")
def power(study: api.StudyLike, *, fit: FitLike | None = None) -> PowerCurve:
    """Answer the study's `power` section in this process. No file is kept.

    With `fit`, the model and its values are that fit's, and no data are read. Without it, a study
    of real data is fitted first, and a simulated one takes its stated parameters.
    """
    loaded = study if isinstance(study, Study) else load_study(study)
    model = fits(loaded)[primary_fit(loaded)]
    if (asked := model.power) is None:
        raise InputError("power: the study has no such section. Add one, with its `subjects`.")
    given = None
    if fit or not model.data.is_simulated:
        given = opened(fit or api.fit(loaded, compare=False))
        model = model.model_copy(update={x: getattr(given.model.study, x) for x in _OF_THE_FIT})
        refuse([*treatment_problems(model), *power_problems(model)])
    plan = Plan(model, given)
    with tempfile.TemporaryDirectory() as scratch:
        folders = {}
        for group, (measure, size) in asked.groups(bool(given)).items():
            assert asked.joint is not None
            for label, numbers in asked.joint.batches(group).items():
                folders[label] = Path(scratch, label)
                each = partial(fitted_trial, plan, measure, size)
                run_batch(each, numbers[0], numbers[-1], folders[label])
        return PowerCurve(power_table(plan, folders), model)

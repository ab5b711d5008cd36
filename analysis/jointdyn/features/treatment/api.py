"""Treatment contrasts from Python."""

from collections.abc import Sequence
from typing import Any

from jointdyn import progress
from jointdyn.data.trial import Trial
from jointdyn.features.prediction.api import FitLike, opened
from jointdyn.features.prediction.new_data import require_same_reading
from jointdyn.features.treatment.arms import check_arms
from jointdyn.features.treatment.contrasts import Contrasts, contrast_arms
from jointdyn.features.treatment.validation import treatment_problems
from jointdyn.model.validation import check_between_visits
from jointdyn.study.messages import refuse
from jointdyn.study.parsing import validate


@progress.step("contrasts")
def contrasts(
    fit: FitLike,
    trial: Trial,
    *,
    column: str,
    reference: str,
    times: Sequence[float],
    seed: int = 0,
    **keys: Any,
) -> Contrasts:
    """Contrasts between arms, averaged over the subjects of `jointdyn.check(study).trial`.

    The keywords but `seed` are those of a study file's `treatment` section, such as `margin`,
    `primary_time`, `primary_quantity`, `subgroups`, `mediation` and `tipping`.
    """
    fit = opened(fit)
    section = {"column": column, "reference": reference, "times": list(times)} | keys
    study = validate(fit.model.study.model_dump() | {"treatment": section})
    assert study.treatment is not None
    refuse(treatment_problems(study))
    require_same_reading(fit.model, trial)
    check_between_visits(fit.model, trial, "a contrast")
    check_arms(study, trial)
    return contrast_arms(fit, trial, study.treatment, seed)

"""Treatment contrasts from Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jointdyn import progress
from jointdyn.data.paths import changing
from jointdyn.data.trial import Trial
from jointdyn.features.prediction.api import FitLike, opened
from jointdyn.features.prediction.new_data import require_same_reading
from jointdyn.features.treatment.arms import check_arms
from jointdyn.features.treatment.contrasts import Contrasts, contrast_arms
from jointdyn.features.treatment.section import figure_name
from jointdyn.features.treatment.validation import treatment_problems
from jointdyn.features.treatment.wording import held_note
from jointdyn.model.validation import check_between_visits
from jointdyn.shown import Brief, Shown, notebook
from jointdyn.study.messages import refuse
from jointdyn.study.parsing import validate
from jointdyn.study.schema import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class TreatmentEffects(Shown, Contrasts):
    study: Study
    note: str = ""

    def plot(self, name: str | None = None) -> "Figure":
        """The report's figure of the primary quantity, of another, or "subgroups" or "tipping"."""
        from jointdyn.features.treatment.figures import draw

        name = name or self.table["quantity"][self.table["primary"]].iloc[0]
        return notebook().drawn(self.study, figure_name(name), lambda sheet: draw(sheet, self))

    def _brief(self) -> Brief:
        table = self.table.sort_values("primary", ascending=False, kind="stable")
        title = "Contrasts between arms: ratios, and differences on the transformed scales."
        columns = ["quantity", "time", "contrast", "q50", "q2.5", "q97.5"]
        return Brief(f"{title} {self.note}".strip(), table[columns], table["converged"].all())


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
) -> TreatmentEffects:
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
    found = vars(contrast_arms(fit, trial, study.treatment, seed))
    return TreatmentEffects(**found, study=study, note=held_note(study, changing(trial.covariates)))

"""Everything that can be known to be wrong with a study and its data before any fit."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from jointdyn.data.describe import describe
from jointdyn.data.designs import design_problems
from jointdyn.data.markers import has_limit
from jointdyn.data.prepare import Given, prepare
from jointdyn.data.sources import data_slice, raw_files
from jointdyn.data.store import counts_table, data_digest
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.forecast.interim import Interim
from jointdyn.features.replicates.validation import describe_designs, generating_models
from jointdyn.features.scenarios.section import every_fit
from jointdyn.features.treatment.arms import check_arms
from jointdyn.study.messages import refuse
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, override, primary_fit

# So many that no fit is refused for one trial's bad luck.
_CHECKED_SUBJECTS = 500


@dataclass(frozen=True, repr=False)
class Checked:
    """A study whose data passed every check. Printing it shows what was understood."""

    study: Study
    trial: Trial
    # The trial's, then those that only a variant's or a scenario's reading of the data has.
    cautions: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return data_digest(self.trial)

    @property
    def counts(self) -> pd.DataFrame:
        return counts_table(self.trial)

    def __repr__(self) -> str:
        lines = [*describe(self.study, self.trial), *describe_designs(self.study)]
        if self.study.forecast and self.trial.calendar is not None:
            lines += Interim(self.study, self.trial).describe()
        lines += [f"caution: {caution}" for caution in self.cautions]
        return "\n".join([*lines, f"data digest: {self.digest}"])


def check_study(study: Study, tables: Mapping[str, Given]) -> Checked:
    if study.data.is_simulated and "visits" not in tables:
        from jointdyn.simulation.trial import simulate_trial

        if study.calibration:
            from jointdyn.features.calibration.steps import checked_experiments

            checked_experiments(study)
            reference = simulate_trial(study, "reference").tables
            return Checked(study, prepare(study, reference))
        if study.replicates:
            check_generating_models(study)
        tables = {**tables, **simulate_trial(study).tables}
    trials = {_preparation(study): prepare(study, tables)}
    prepared: list[tuple[Study, Trial]] = []
    cautions = {caution: caution for caution in trials[_preparation(study)].cautions}
    problems: list[str] = []
    examined = set()
    for name, fit in every_fit(study).items():
        key = _preparation(fit)
        try:
            if key not in trials:
                trials[key] = prepare(fit, tables)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        prepared.append((fit, trials[key]))
        for caution in trials[key].cautions:
            cautions.setdefault(caution, f"{name}: {caution}")
        if (design := (key, _design(fit))) not in examined:
            examined.add(design)
            problems += design_problems(fit, trials[key])
    refuse([*problems, *_idle_limit_rules(prepared)])
    _check_curves(prepared)
    primary = fits(study)[primary_fit(study)]
    _check_treatment(primary, trials[_preparation(primary)])
    if primary.forecast and primary.event:
        interim = Interim(primary, trials[_preparation(primary)])
        refuse(interim.problems())
        cautions |= {caution: caution for caution in interim.cautions()}
    if primary.power:
        from jointdyn.features.power.plan import check_plan

        check_plan(primary, trials[_preparation(primary)])
    if any(fit.priors.parameters for fit, _ in prepared):
        _check_priors(prepared)
    return Checked(study, trials[_preparation(study)], tuple(cautions.values()))


def check_generating_models(study: Study) -> None:
    """That a simulation study can draw from each of its models, and put every fit to the trial."""
    from jointdyn.simulation.trial import simulate_trial

    for label, source in generating_models(study).items():
        try:
            large = override(source, {"simulation.subjects": _CHECKED_SUBJECTS})
            check_study(study, simulate_trial(large).tables)
        except InputError as error:
            context = f"replicates.generating.{label}: " if label else ""
            raise InputError(f"{context}{error}") from None


def _idle_limit_rules(prepared: list[tuple[Study, Trial]]) -> Iterator[str]:
    """The one ignored key that only the data can show."""
    used: dict[str, bool] = {}
    for fit, trial in prepared:
        for marker in (m for m in fit.markers if m.beyond_limit != "censored"):
            used[marker.name] = used.get(marker.name) or has_limit(marker, trial)
    for name in (name for name, is_used in used.items() if not is_used):
        yield (
            f"{name}.beyond_limit: no limit is stated, and no cell shows one. "
            "Give lower_limit or upper_limit, or remove the key."
        )


def _preparation(study: Study) -> str:
    return json.dumps([data_slice(study), str(raw_files(study))])


def _design(study: Study) -> str:
    event = study.event
    shared = event and [event.formulas, event.associations, event.part.summary]
    return json.dumps([shared, [(m.formulas, m.family.summary) for m in study.markers]])


def _check_curves(prepared: list[tuple[Study, Trial]]) -> None:
    for fit, trial in prepared:
        if any(marker.curve.is_checked_on_data for marker in fit.markers):
            from jointdyn.model.validation import curve_problems

            refuse(curve_problems(fit, trial))


def _check_treatment(study: Study, trial: Trial) -> None:
    if study.treatment:
        check_arms(study, trial)
    if study.treatment and study.treatment.tipping:
        from jointdyn.features.treatment.tipping import shifted_effect
        from jointdyn.model.joint import JointModel

        shifted_effect(JointModel.for_trial(study, trial), study.treatment.tipping)


def _check_priors(prepared: list[tuple[Study, Trial]]) -> None:
    # Only the model knows its parameters' names, and importing it takes a second or two.
    from jointdyn.model.validation import check_prior_names

    check_prior_names(prepared)

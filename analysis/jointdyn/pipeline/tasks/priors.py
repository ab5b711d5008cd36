"""The step that stops a run whose priors name no parameter, before anything is fitted."""

from pathlib import Path

from jointdyn.data.store import load_trial
from jointdyn.features.scenarios.section import every_fit
from jointdyn.model.validation import check_prior_names
from jointdyn.study.schema import Study


def check_priors(study: Study, data: dict[str, Path], out: Path) -> None:
    trials = {folder: load_trial(folder) for folder in set(data.values())}
    check_prior_names(
        (fit, trials[data[name]]) for name, fit in every_fit(study).items() if name in data
    )

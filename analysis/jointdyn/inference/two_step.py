"""The two-step fit: the covariate markers alone, then the rest given their posterior means."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data.paths import held
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.inference.stored import Fit
from jointdyn.model.known import column, is_known
from jointdyn.study.approach import first_step
from jointdyn.study.schema import Study

_PLUGGED_IN = "plugged_in"
_WORSE: dict[str, Callable[[list[Any]], Any]] = {
    "converged": all,
    "max_r_hat": max,
    "min_ess_bulk": min,
    "min_ess_tail": min,
    "divergences": sum,
    "compile_seconds": sum,
    "sampling_seconds": sum,
}


def needs_first_step(study: Study, trial: Trial) -> bool:
    return study.approach == "two_step" and not any(map(is_known, held(trial.covariates)))


def in_two_steps(
    fit: Callable[..., Fit], study: Study, trial: Trial, name: str, **options: Any
) -> Fit:
    """`options` are for the second step. It has converged only if the first has too."""
    first = fit(first_step(study), trial, f"{name}, first step", compare=False)
    means = posterior_means(first)
    second = fit(study, _with_columns(trial, means), name, **options)
    assert second.subjects is not None
    subjects = second.subjects.assign({_PLUGGED_IN: (("subject", "term"), means.to_numpy())})
    both = [first.diagnostics, second.diagnostics]
    diagnostics = second.diagnostics | {
        key: worse([step[key] for step in both]) for key, worse in _WORSE.items()
    }
    diagnostics["failing"] = [parameter for step in both for parameter in step["failing"]]
    diagnostics["first_step"] = first.diagnostics
    return replace(
        second, diagnostics=diagnostics, subjects=subjects.assign_coords(term=list(means))
    )


def posterior_means(first: Fit) -> pd.DataFrame:
    """A row a subject. Parameters and effects share their draws, whose errors then cancel."""
    assert first.subjects is not None
    chain, draw = (first.subjects[axis].to_numpy() for axis in ("chain", "draw"))
    effects = first.subjects["effects"].to_numpy().mean(axis=0, dtype=float)
    labels = [column("effect", label) for label in first.model.effect_labels]
    population = {
        column("mean", label): first.draws(label)[chain, draw].mean()
        for parameter in first.model.parameters
        for label in parameter.labels
    }
    return pd.DataFrame(effects.T, columns=labels).assign(**population)


def as_fitted(fit: Fit, trial: Trial) -> Trial:
    """The fit's trial, with whatever the fit took as known."""
    if needs_first_step(fit.model.study, trial):
        if fit.subjects is None or not np.array_equal(fit.subjects["subject"], trial.ids):
            raise InputError(
                "A two-step fit needs the subjects that it was fitted to, and its subjects.nc. "
                "Open it from the results folder, and give that study's trial."
            )
        stored = fit.subjects[_PLUGGED_IN]
        trial = _with_columns(trial, pd.DataFrame(stored.to_numpy(), columns=stored["term"].values))
    return fit.model.with_observed(trial)


def _with_columns(trial: Trial, columns: pd.DataFrame) -> Trial:
    return replace(trial, covariates=trial.covariates.join(columns))

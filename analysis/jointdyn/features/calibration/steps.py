"""The steps that fix the models, and that fit a batch of their replicates."""

from functools import partial
from pathlib import Path

import pandas as pd

from jointdyn.assessment.tables import stack, write_table
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.calibration.experiment import Experiment
from jointdyn.features.calibration.ranks import rank_case, thinned
from jointdyn.features.replicates.batches import Outcome, run_batch
from jointdyn.files import write_json
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import model_to_json
from jointdyn.model.validation import check_prior_names
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits


def checked_experiments(study: Study) -> dict[str, Experiment]:
    """Whatever would fail in every replicate is raised here."""
    experiments = {}
    for name, fit in fits(study).items():
        try:
            experiments[name] = Experiment(fit, name)
            experiments[name].case(1)
        except InputError as error:
            raise InputError(f"calibration of {name}: {error}") from None
    check_prior_names((each.source.model.study, each.reference) for each in experiments.values())
    return experiments


def write_models(study: Study, out: Path) -> None:
    priors = []
    for name, experiment in checked_experiments(study).items():
        stored = model_to_json(experiment.population.model)
        write_json(out / "models" / f"{name}.json", stored)
        priors.append(pd.DataFrame([{"fit": name} | row for row in stored["priors"]]))
    write_table(stack(priors), out / "tables" / "priors.csv", study)


def write_batch(study: Study, fit: str, first: int, last: int, out: Path) -> None:
    run_batch(partial(fit_replicate, Experiment(study, fit)), first, last, out)


def fit_replicate(experiment: Experiment, number: int) -> Outcome:
    case = experiment.case(number)
    name, population = f"{experiment.name}/{number}", experiment.population
    fit = fit_model(experiment.study, case.trial, name, compare=False, population=population)
    kept = ("divergences", "max_r_hat", "min_ess_bulk", "min_ess_tail")
    facts = {"refused_trials": case.refused} | _shares(case.trial)
    facts |= {"attempts": len(fit.diagnostics["attempts"])}
    facts |= {key: fit.diagnostics[key] for key in kept}
    ranks = rank_case(experiment, number, case, *thinned(fit))
    return Outcome(fit.converged, facts, {"ranks": ranks})


def _shares(trial: Trial) -> dict[str, float]:
    """They show whether the priors' trials reach the censored terms of the likelihood."""
    sides = pd.concat(rows["censoring"] for rows in trial.measurements.values())
    shares = {"share_beyond_limit": float((sides != 0).mean())}
    if trial.events is not None:
        shares["share_with_event"] = float((trial.events["cause"] > 0).mean())
    return shares

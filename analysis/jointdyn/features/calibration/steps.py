"""Fixing the models, fitting their replicates, and ranking each truth among its draws."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack, write_table
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.calibration.experiment import Case, Experiment
from jointdyn.features.calibration.section import DRAWS, LOG_LIKELIHOOD
from jointdyn.features.replicates.batches import GATE, Replicate, run_batch
from jointdyn.files import write_json
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import Fit, model_to_json
from jointdyn.model.population import one_draw
from jointdyn.model.tensors import Array, Arrays
from jointdyn.model.validation import check_prior_names
from jointdyn.seeds import generator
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


def fit_replicate(experiment: Experiment, number: int) -> Replicate:
    case = experiment.case(number)
    name, population = f"{experiment.name}/{number}", experiment.population
    fit = fit_model(experiment.study, case.trial, name, compare=False, population=population)
    facts = {"refused_trials": case.refused} | _shares(case.trial)
    facts |= {"attempts": len(fit.diagnostics["attempts"])}
    facts |= {key: fit.diagnostics[key] for key in GATE}
    ranks = rank_case(experiment, number, case, *thinned(fit))
    return Replicate(fit.converged, facts, {"ranks": ranks})


def _shares(trial: Trial) -> dict[str, float]:
    """They show whether the priors' trials reach the censored terms of the likelihood."""
    sides = [rows["censoring"] for rows in trial.measurements.values()]
    shares = {"share_beyond_limit": float((pd.concat(sides) != 0).mean()) if sides else 0.0}
    if (episodes := trial.episodes) is not None:
        had = episodes["subject"][episodes["transition"] > 0]
        shares["share_with_event"] = had.nunique() / len(trial)
    return shares


def thinned(fit: Fit) -> tuple[Arrays, Array]:
    """Population values and effects at draws that are evenly spaced over all chains."""
    assert fit.subjects is not None
    stored = fit.subjects.sizes["sample"]
    chosen = fit.subjects.isel(sample=np.arange(DRAWS) * stored // DRAWS)
    values = fit.values(chosen["chain"].to_numpy(), chosen["draw"].to_numpy())
    return values, chosen["effects"].to_numpy()


def rank_case(
    experiment: Experiment, replicate: int, case: Case, values: Arrays, effects: Array
) -> pd.DataFrame:
    """A row for each quantity. `values` and `effects` have a leading axis of draws."""
    together = {key: np.concatenate([case.values[key][None], values[key]]) for key in values}
    found = _quantities(experiment, case, together, np.concatenate([case.effects[None], effects]))
    table = np.array(list(found.values()))
    if undefined := [name for name, row in found.items() if np.isnan(row).any()]:
        raise FloatingPointError(f"{undefined[0]} is not a number at the truth or at a draw")
    truth, draws = table[:, :1], table[:, 1:]
    rng = generator(experiment.study.seed, experiment.name, replicate, "ties")
    rank = (draws < truth).sum(axis=1) + rng.integers((draws == truth).sum(axis=1) + 1)
    columns = {"quantity": list(found), "truth": truth[:, 0], "rank": rank}
    return pd.DataFrame(columns | {"autocorrelation": _autocorrelation(draws)})


def _quantities(experiment: Experiment, case: Case, values: Arrays, effects: Array) -> Arrays:
    """Parameters alone would pass a sampler that ignores the data (Modrák et al. 2023)."""
    model, evaluator = experiment.population.model, experiment.evaluator
    found = experiment.population.named(values)
    for part in model.every_part:
        found |= part.test_quantities(values)
    for row, label in enumerate(model.effect_labels):
        found[f"first subject: {label}"] = effects[:, row, 0]
    data = model.data(case.trial)
    by_factor = np.array(
        [
            evaluator.log_likelihoods(one_draw(values, at), own, data).sum(axis=1)
            for at, own in enumerate(effects)
        ]
    )
    if len(model.factors) > 1:
        names = [f"{LOG_LIKELIHOOD}: {factor}" for factor in model.factors]
        found |= zip(names, by_factor.T, strict=True)
    return found | {LOG_LIKELIHOOD: by_factor.sum(axis=1)}


def _autocorrelation(draws: Array) -> Array:
    """Between neighbouring draws, of being over the median: the dependence that ranks feel."""
    side = np.sign(draws - np.median(draws, axis=1, keepdims=True))
    return (side[:, 1:] * side[:, :-1]).mean(axis=1)

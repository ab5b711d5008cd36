"""Where a replicate's truth falls among its posterior draws, for each test quantity."""

import numpy as np
import pandas as pd

from jointdyn.features.calibration.experiment import Case, Experiment
from jointdyn.features.calibration.section import DRAWS, LOG_LIKELIHOOD
from jointdyn.inference.stored import Fit
from jointdyn.model.dirichlet_process import LOCATIONS, WEIGHTS
from jointdyn.model.population import one_draw
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator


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
    if WEIGHTS in values:
        found["event mixture: mean"] = (values[WEIGHTS] * values[LOCATIONS]).sum(axis=1)
        found["event mixture: largest weight"] = values[WEIGHTS].max(axis=1)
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

"""Each arm's standardised quantities, and their differences from the reference arm's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.nonparametric import cumulative_incidence
from jointdyn.assessment.tables import round_grid, stack, write_table
from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.features.treatment.arms import Arm, arms_of
from jointdyn.features.treatment.section import RESTRICTED_MEAN, Treatment, split
from jointdyn.features.treatment.standardise import Standardiser
from jointdyn.inference.diagnostics import Gate, bands, summarise
from jointdyn.inference.stored import Fit
from jointdyn.model.effects import ROOT
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.population import one_draw
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.study.schema import Study

_DRAWS, _PILOT_DRAWS = 1000, 32
_POINTS = (128, 512, 2048, 8192)
# The integration's SD at one draw over the posterior's. At this, an interval is 3% too wide.
_MOST_NOISE = 0.25
_FEWEST_AT_RISK = 5


@dataclass(frozen=True, repr=False)
class Contrasts:
    """`table` has the differences at the stated times, and `arms` each arm's own values.

    `curves` has both over a grid of times, for figures.
    """

    table: pd.DataFrame
    arms: pd.DataFrame
    curves: pd.DataFrame


def write_contrasts(study: Study, name: str, fit: Path, data: Path, out: Path) -> None:
    assert study.treatment is not None
    found = contrast_arms(Fit.load(fit), load_trial(data), study.treatment, study.seed)
    tables = {
        "treatment": found.table,
        "treatment_arms": found.arms,
        "treatment_curves": found.curves,
    }
    for file, table in tables.items():
        write_table(table.assign(fit=name), out / "tables" / f"{file}.csv", study)


def contrast_arms(fit: Fit, trial: Trial, treatment: Treatment, seed: int = 0) -> Contrasts:
    evaluator, arms = Evaluator(fit.model), arms_of(treatment, trial)
    series = [arm.label for arm in arms] + [f"{arm.label} - {arms[0].label}" for arm in arms[1:]]
    times, rng = np.unique(treatment.times), generator(seed, "treatment")
    grid = np.union1d(round_grid(times.max(), 20), times)
    stated = np.searchsorted(grid, times)

    for points in _POINTS:
        whole = points == _POINTS[-1]
        standardiser = Standardiser(evaluator, trial, treatment.column, arms, grid, points, whole)
        noise = _noise(*(_draws(fit, standardiser, _PILOT_DRAWS, rng) for _ in range(2)))
        if max(ratio[:, stated].max() for ratio in noise.values()) <= _MOST_NOISE:
            break

    sizes, count = fit.posterior["posterior"].sizes, _DRAWS
    while True:
        draws, tables = _draws(fit, standardiser, count, rng), []
        for name, values in draws.items():
            by_chain = values[..., stated].reshape(sizes["chain"], -1, len(series) * len(times))
            table = _summary(name, by_chain, series, times, _margin(treatment, name))
            table["integration_noise"] = noise[name][:, stated].ravel()
            tables.append(table.assign(extrapolated=table["time"] > _last_time(trial, name)))
        table = stack(tables)
        # These quantities face the fit's gate too, and thinning alone must not fail them.
        converged = fit.converged and Gate.of(table[table["sd"] > 0], divergences=0).converged
        if converged or not fit.converged or count >= sizes["chain"] * sizes["draw"]:
            break
        count *= 2

    is_arm = table.pop("series") < len(arms)
    own = table[is_arm].rename(columns={"contrast": "arm"}).filter(regex="^(?!.*margin)")
    curves = _curves(draws, series, len(arms), grid)
    if trial.events is not None:
        curves = curves.merge(_nonparametric(fit.model.study, trial.events, arms, grid), how="left")
    parts = (table[~is_arm], own, curves)
    return Contrasts(*(part.reset_index(drop=True).assign(converged=converged) for part in parts))


def _draws(fit: Fit, standardiser: Standardiser, count: int, rng: np.random.Generator) -> Arrays:
    """By draw, series and time. The series are the arms, and then their contrasts."""
    values = fit.thinned_values(count)
    found = [standardiser(one_draw(values, draw), rng) for draw in range(len(values[ROOT]))]
    stacked = {name: np.array([draw[name] for draw in found]) for name in found[0]}
    return {k: np.hstack([x, _exact_zeros(x[:, 1:] - x[:, :1], x)]) for k, x in stacked.items()}


def _exact_zeros(differences: Array, values: Array) -> Array:
    """Where the model gives the arm no path to a quantity, only rounding would differ."""
    nothing = (np.abs(differences) <= 1e-12 * np.abs(values[:, :1])).all(axis=0)
    return np.where(nothing, 0.0, differences)


def _noise(first: Arrays, second: Arrays) -> Arrays:
    """From two integrations at the same population draws."""
    return {
        name: np.sqrt(
            np.mean((x - second[name]) ** 2, axis=0)
            / 2
            / np.var((x + second[name]) / 2, axis=0).clip(1e-300)
        )
        for name, x in first.items()
    }


def _margin(treatment: Treatment, quantity: str) -> float:
    if isinstance(treatment.margin, dict):
        return treatment.margin.get(quantity, 0.0)
    return 0.0 if split(quantity)[0] in ("mean", RESTRICTED_MEAN) else treatment.margin


def _last_time(trial: Trial, quantity: str) -> float:
    kind, part = split(quantity)
    if part and kind != "incidence":
        return trial.measurements[part]["time"].max()
    assert trial.events is not None
    ends = trial.events[["lower", "upper"]].to_numpy()
    return ends[np.isfinite(ends)].max()


def _summary(
    quantity: str, by_chain: Array, series: list[str], times: Array, margin: float
) -> pd.DataFrame:
    keys = pd.DataFrame(
        {"quantity": quantity, "contrast": label, "time": time, "series": at}
        for at, label in enumerate(series)
        for time in times
    )
    summary = summarise({str(at): by_chain[..., at] for at in range(len(keys))})
    summary["parameter"] = [f"{quantity}[{time:g}]: {x}" for x in series for time in times]
    above, below = (by_chain > margin).mean(axis=(0, 1)), (by_chain < -margin).mean(axis=(0, 1))
    return keys.join(summary).assign(
        margin=margin,
        p_above_margin=above,
        p_below_margin=below,
        p_beyond_margin=np.maximum(above, below),
    )


def _curves(draws: Arrays, series: list[str], arms: int, grid: Array) -> pd.DataFrame:
    tables = []
    for name, values in draws.items():
        for at, label in enumerate(series):
            keys: dict[str, Any] = {"quantity": name, "is_contrast": at >= arms, "arm": label}
            keys |= {"time": grid, "mean": values[:, at].mean(axis=0)}
            tables.append(pd.DataFrame(keys | bands(values[:, at])))
    return stack(tables)


def _nonparametric(
    study: Study, events: pd.DataFrame, arms: list[Arm], grid: Array
) -> pd.DataFrame:
    """Each arm's own estimate, for as long as a few of its subjects are left."""
    names, tables = study.curve_names, []
    for arm in arms:
        own = events[arm.members]
        incidences = cumulative_incidence(own, max(len(names) - 1, 1), grid)
        seen = own["upper"].where(own["cause"] > 0, own["lower"]).to_numpy()
        enough = (seen >= grid[:, None]).sum(axis=1) >= _FEWEST_AT_RISK
        for name, curve in zip(names, [1 - incidences.sum(axis=0), *incidences], strict=False):
            keys = {"quantity": name, "is_contrast": False, "arm": arm.label, "time": grid}
            tables.append(pd.DataFrame(keys | {"nonparametric": np.where(enough, curve, np.nan)}))
    return stack(tables)

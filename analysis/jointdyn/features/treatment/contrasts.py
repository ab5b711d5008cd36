"""Each arm's standardised quantities, and their differences from the reference arm's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn import progress
from jointdyn.assessment.nonparametric import cumulative_incidence
from jointdyn.assessment.tables import round_grid, stack, write_table
from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.features.treatment.arms import Arm, arms_of
from jointdyn.features.treatment.section import RESTRICTED_MEAN, Treatment, split
from jointdyn.features.treatment.standardise import Standardiser, parts_of
from jointdyn.inference.diagnostics import Gate, bands, summarise
from jointdyn.inference.stored import Fit
from jointdyn.model.effects import ROOT
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.population import one_draw
from jointdyn.model.tensors import Array, Arrays
from jointdyn.seeds import generator
from jointdyn.study.schema import Study

_DRAWS, _CURVE_DRAWS, _PILOT_DRAWS = 1000, 200, 24
_POINTS = (128, 256, 512, 1024, 2048, 4096, 8192)
# The larger of these is the limit, since more points would cost more than the fit.
_POINTS_ALLOWED, _POINTS_A_SUBJECT = 1024, 4
# The integration's SD at one draw over the posterior's. At this, an interval is 3% too wide.
_MOST_NOISE, _MOST_NOISE_SEEN = 0.25, 10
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

    def standardisers(points: dict[str, int], at: Array) -> list[Standardiser]:
        """Parts that need as many points share them."""
        own = partial(Standardiser, evaluator, trial, treatment.column, arms, at)
        return [
            own(count, count == _POINTS[-1], [part for part in points if points[part] == count])
            for count in sorted({*points.values()})
        ]

    points: dict[str, int] = {}
    errors: Arrays = {}
    build = partial(standardisers, at=times)
    for part in parts_of(evaluator):
        points[part], of_part = _enough_points(fit, trial, times, part, build, rng)
        errors |= of_part

    chains, length = (fit.posterior["posterior"].sizes[axis] for axis in ("chain", "draw"))
    values, stated = fit.thinned_values(chains * length), standardisers(points, times)
    at_draw = cache(lambda at: _standardise(stated, one_draw(values, at), rng))
    # Halving the step keeps the draws that are done.
    step = 2 ** (max(chains * length // _DRAWS, 1).bit_length() - 1)
    while True:
        wanted = np.arange(chains * length).reshape(chains, length)[:, ::step].ravel().tolist()
        draws = _with_contrasts([at_draw(at) for at in progress.counted(wanted, "contrasts")])
        tables = []
        for name, error in errors.items():
            by_chain = draws[name].reshape(chains, -1, error.size)
            table = _summary(name, by_chain, series, times, _margin(treatment, name))
            table["integration_error"] = error.ravel()
            table["integration_noise"] = _noise(error.ravel(), table["sd"].to_numpy())
            tables.append(table.assign(extrapolated=table["time"] > _last_time(trial, name)))
        table = stack(tables)
        # These quantities face the fit's gate too, and thinning alone must not fail them.
        converged = fit.converged and Gate.of(table[table["sd"] > 0], divergences=0).converged
        if converged or not fit.converged or step == 1:
            break
        step //= 2

    is_arm = table.pop("series") < len(arms)
    own = table[is_arm].rename(columns={"contrast": "arm"}).filter(regex="^(?!.*margin)")
    on_grid = _draws(fit, standardisers(points, grid), _CURVE_DRAWS, rng)
    lines = {name: _lines(on_grid[name], draws[name], grid, times) for name in errors}
    curves = _curves(lines, series, len(arms), grid)
    if trial.events is not None:
        curves = curves.merge(_nonparametric(fit.model.study, trial.events, arms, grid), how="left")
    parts = (table[~is_arm], own, curves)
    return Contrasts(*(part.reset_index(drop=True).assign(converged=converged) for part in parts))


def _enough_points(
    fit: Fit,
    trial: Trial,
    times: Array,
    part: str,
    build: Callable[[dict[str, int]], list[Standardiser]],
    rng: np.random.Generator,
) -> tuple[int, Arrays]:
    """For a marker or the event. Also the SD of each quantity's integration at one draw."""
    most = max(_POINTS_ALLOWED, _POINTS_A_SUBJECT * len(trial))
    for points in _POINTS:
        standardisers = build({part: points})
        first, second = (_draws(fit, standardisers, _PILOT_DRAWS, rng) for _ in range(2))
        errors = {k: np.sqrt(np.mean((x - second[k]) ** 2, axis=0) / 2) for k, x in first.items()}
        is_fine = (
            (_noise(error, np.std([first[name], second[name]], axis=(0, 1))) <= _MOST_NOISE)
            | (error <= _negligible(name, times, len(trial)))
            for name, error in errors.items()
        )
        if 2 * points > most or all(map(np.all, is_fine)):
            break
    return points, errors


def _noise(error: Array, sd: Array) -> Array:
    """The integration's SD over the posterior's, where `sd` is that of their sum."""
    return error / np.sqrt((sd**2 - error**2).clip(1e-300 + (error / _MOST_NOISE_SEEN) ** 2))


def _negligible(quantity: str, times: Array, subjects: int) -> Array:
    """An error that no reader could see: in a probability, under a quarter of one subject."""
    scales: dict[str, Any] = {"mean": 0, "median": 0, RESTRICTED_MEAN: times}
    return np.asarray(min(0.001, 0.25 / subjects) * scales.get(split(quantity)[0], 1))


def _standardise(standardisers: list[Standardiser], p: Arrays, rng: np.random.Generator) -> Arrays:
    return {name: x for each in standardisers for name, x in each(p, rng).items()}


def _draws(
    fit: Fit, standardisers: list[Standardiser], count: int, rng: np.random.Generator
) -> Arrays:
    values = fit.thinned_values(count)
    each = progress.counted(range(len(values[ROOT])), "contrasts")
    return _with_contrasts([_standardise(standardisers, one_draw(values, at), rng) for at in each])


def _with_contrasts(found: list[Arrays]) -> Arrays:
    """By draw, series and time. The series are the arms, and then their contrasts."""
    stacked = {name: np.array([draw[name] for draw in found]) for name in found[0]}
    return {k: np.hstack([x, _exact_zeros(x[:, 1:] - x[:, :1], x)]) for k, x in stacked.items()}


def _exact_zeros(differences: Array, values: Array) -> Array:
    """Where the model gives the arm no path to a quantity, only rounding would differ."""
    nothing = (np.abs(differences) <= 1e-12 * np.abs(values[:, :1])).all(axis=0)
    return np.where(nothing, 0.0, differences)


def _margin(treatment: Treatment, quantity: str) -> float:
    if isinstance(treatment.margin, dict):
        return treatment.margin.get(quantity, 0.0)
    return 0.0 if split(quantity)[0] in ("mean", "median", RESTRICTED_MEAN) else treatment.margin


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


def _lines(few: Array, many: Array, grid: Array, times: Array) -> Arrays:
    """The mean and bands of `few` draws on the grid, moved to meet those of `many` at `times`."""
    stated, sd = np.searchsorted(grid, times), few.std(axis=0)
    spread = np.array([np.interp(grid, times, unit) for unit in np.eye(len(times))])
    lines = {"mean": few.mean(axis=0)} | bands(few)
    for key, exact in ({"mean": many.mean(axis=0)} | bands(many)).items():
        shift = (exact - lines[key][:, stated]) / sd[:, stated].clip(1e-300)
        lines[key] = (lines[key] + sd * (shift @ spread)).clip(few.min(axis=0), few.max(axis=0))
        lines[key][:, stated] = exact
    return lines


def _curves(lines: dict[str, Arrays], series: list[str], arms: int, grid: Array) -> pd.DataFrame:
    tables = []
    for name, own in lines.items():
        for at, label in enumerate(series):
            keys: dict[str, Any] = {"quantity": name, "is_contrast": at >= arms, "arm": label}
            tables.append(pd.DataFrame(keys | {"time": grid} | {k: x[at] for k, x in own.items()}))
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

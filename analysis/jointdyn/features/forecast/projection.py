"""The forecast: a cut trial played forward under its fit, and under a fit without markers."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from threadpoolctl import threadpool_limits

from jointdyn import progress
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.tables import round_step, write_table
from jointdyn.data.coarse import CROWD
from jointdyn.data.ranges import last_seen
from jointdyn.data.sources import event_covariates
from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial
from jointdyn.features.forecast.future import EventTimes, Futures, nth_date
from jointdyn.features.forecast.interim import Interim
from jointdyn.features.forecast.section import JOINT, WITHOUT_MARKERS
from jointdyn.features.forecast.validation import arm_column
from jointdyn.inference.diagnostics import QUANTILES, bands
from jointdyn.inference.fit import fit_model
from jointdyn.inference.stored import Fit
from jointdyn.model.tensors import Array
from jointdyn.model.validation import check_between_visits
from jointdyn.seeds import generator
from jointdyn.study.formulas import formula_names
from jointdyn.study.messages import refuse
from jointdyn.study.parts import Priors
from jointdyn.study.schema import Study

COLUMNS = ["quantity", "time", "mean", *QUANTILES]
_LEVELS = dict(sorted((QUANTILES | {"q5": 0.05, "q95": 0.95}).items(), key=lambda x: x[1]))
# Each posterior draw plays the trial `_COPIES` times. A large trial takes fewer draws.
_COPIES, _DRAWS, _SUBJECT_DRAWS = 8, (200, 500), 250_000
_STEPS, _CURVE_POINTS = 32, 60


@dataclass(frozen=True)
class Tables:
    """`table` is the forecast. `models` sets the one without markers beside it, in more detail.

    `curves` has the count over a grid of times, and `interim` the trial's state at the cutoff.
    """

    table: pd.DataFrame
    models: pd.DataFrame
    curves: pd.DataFrame
    interim: pd.DataFrame


def write_forecast(study: Study, fit: Path, data: Path, out: Path) -> None:
    write_tables(forecast_trial(study, Fit.load(fit), load_trial(data)), study, out)


def write_tables(found: Tables, study: Study, out: Path) -> None:
    for name in (field.name for field in fields(Tables)):
        file = "forecast" if name == "table" else f"forecast_{name}"
        write_table(getattr(found, name), out / "tables" / f"{file}.csv", study)


@threadpool_limits.wrap(1)
def forecast_trial(study: Study, fit: Fit, trial: Trial) -> Tables:
    """`fit` is of `trial`, which was prepared with the study's cut."""
    interim = Interim(study, trial)
    refuse(interim.problems())
    check_between_visits(fit.model, trial, "a forecast")
    fits = {JOINT: Fitted(fit, trial)} if study.markers else {}
    fits[WITHOUT_MARKERS] = _without_markers(study, trial) if study.markers else Fitted(fit, trial)
    tables, curves, grid = [], [], None
    for name, fitted in fits.items():
        futures = play(interim, fitted, generator(study.seed, "forecast", name))
        dates = _by_horizon(futures.dates(interim.counted), interim)
        grid = _grid(interim, dates) if grid is None else grid
        labels: dict[str, Any] = {"model": name, "converged": fitted.fit.converged}
        tables.append(pd.DataFrame(labels | row for row in _rows(interim, futures, dates)))
        counts = [np.searchsorted(own, grid, "right") for own in np.sort(dates)]
        # The curve of what has happened is the data's, though some events may be yet unreported.
        seen = ((interim.entered + interim.time)[interim.had, None] <= grid).sum(axis=0)
        times = {"since_cutoff": grid, "time": [*map(interim.moment, grid)]}
        curve = {key: np.where(grid < 0, seen, x) for key, x in bands(counts).items()}
        curves.append(pd.DataFrame(labels | times | curve))
    # Only a forecast that cannot be trusted gains a column.
    table = tables[0][COLUMNS + ["converged"] * (not fit.converged)]
    models, lines = (pd.concat(parts, ignore_index=True) for parts in (tables, curves))
    return Tables(table, models, lines, pd.DataFrame([interim.facts()]))


def _without_markers(study: Study, trial: Trial) -> Fitted:
    """The same event model under default priors, with no association but with the arm.

    The arm may have acted through a marker alone.
    """
    assert study.event and study.forecast
    event = study.event.keeping(lambda _: False)
    arm = arm_column(study) if study.treatment or study.forecast.success else None
    if arm and arm not in event.stratum_columns:

        def with_arm(formula: str) -> str:
            return formula if arm in formula_names(formula) else f"{formula} + `{arm}`"

        if isinstance(stated := event.covariates, dict):
            by_cause = {name: with_arm(stated.get(name, "1")) for name in event.causes or ()}
            event = event.model_copy(update={"covariates": by_cause})
        elif arm not in event_covariates(study):
            event = event.model_copy(update={"covariates": with_arm(stated)})
    changes: dict[str, Any] = {
        "markers": [],
        "event": event,
        "priors": Priors(),
        "approach": "joint",
    }
    # Few draws are used, and the sampler adds more if its gate needs them.
    changes["sampler"] = study.sampler.model_copy(
        update={"draws": min(study.sampler.draws, _DRAWS[1])}
    )
    trial = replace(trial, measurements={}, scalings={})
    fit = fit_model(study.model_copy(update=changes), trial, WITHOUT_MARKERS, compare=False)
    return Fitted(fit, trial)


def play(interim: Interim, fitted: Fitted, rng: np.random.Generator) -> Futures:
    """Each draw has the population values and every subject's own effects, given all their data.

    Those yet to enrol take their covariates and arms from the enrolled, with new effects.
    """
    trial, evaluator, size = fitted.trial, fitted.evaluator, len(fitted.trial)
    ongoing, new = np.flatnonzero(interim.ongoing), interim.to_enrol
    # Each trial takes half of a pool that is spread evenly over the enrolled subjects' covariates.
    ordered = trial.covariates.assign(_arm=interim.arm).sort_values(["_arm", *trial.covariates])
    pool = ordered.index.to_numpy()[(np.arange(1, 4 * new, 2) * size) // max(4 * new, 1)]
    assert interim.study.event is not None
    free = last_seen(interim.trial) if interim.study.event.ends_visits else interim.time
    start = np.r_[free[ongoing], np.zeros(len(pool))]
    followed = np.r_[-interim.entered[ongoing], np.zeros(len(pool))]
    span = min(interim.horizon + (followed - start).max(), interim.limit)
    covariates = trial.covariates.iloc[np.r_[ongoing, pool]].reset_index(drop=True)
    events = EventTimes(evaluator, covariates, start, span, _STEPS)
    newcomers, unknown = covariates[len(ongoing) :], np.r_[ongoing, size + np.arange(new)]

    drawn, most = [], int(np.clip(_SUBJECT_DRAWS // (size + new), *_DRAWS))
    for p, effects in progress.counted(list(fitted.with_effects(1, most)), "forecast"):
        effects = effects[:, ongoing]
        if new:
            effects = np.hstack([effects, evaluator.draw_effects(rng, p, newcomers)])
        drawn.append(events.draw(p, effects, rng, _COPIES))
    count = len(drawn) * _COPIES
    picked = rng.permuted(np.tile(np.arange(len(pool)), (count, 1)), axis=1)[:, :new]
    own = np.hstack([np.tile(np.arange(len(ongoing)), (count, 1)), len(ongoing) + picked])
    time, cause = (np.take_along_axis(np.vstack(x), own, 1) for x in zip(*drawn, strict=True))
    end = (followed[own] + interim.stays(rng, *own.shape)).clip(None, interim.limit)

    known = (interim.entered, interim.time, interim.cause.astype(np.int8), interim.arm)
    futures = Futures(*(np.tile(np.pad(values, (0, new)), (count, 1)) for values in known))
    futures.entered[:, size:] = interim.entries(rng, count)
    futures.arm[:, size:] = interim.arm[pool[picked]]
    futures.time[:, unknown], futures.cause[:, unknown] = np.fmin(time, end), cause * (time <= end)
    return futures


def _by_horizon(dates: Array, interim: Interim) -> Array:
    """An event that is known is no later than the cutoff, whatever rounding says."""
    known = np.flatnonzero(interim.cause > 0)
    dates[:, known] = np.where(np.isfinite(dates[:, known]), dates[:, known].clip(None, 0), np.inf)
    return np.where(dates <= interim.horizon, dates, np.inf)


def _rows(interim: Interim, futures: Futures, dates: Array) -> Iterator[dict[str, Any]]:
    asked, times = interim.asked, {x: interim.since_cutoff(x) for x in sorted(interim.asked.times)}
    # Hardly anyone has been followed for longer than this, so the hazard there is extrapolated.
    unseen = futures.time > np.sort(interim.time)[-CROWD:][0]
    is_new = np.pad(interim.cause == 0, (0, interim.to_enrol), constant_values=True)

    def extrapolated(when: Array | float) -> dict[str, float]:
        coming = is_new & (dates <= np.fmin(when, interim.horizon).reshape(-1, 1))
        return {"extrapolated": (coming & unseen).sum() / max(coming.sum(), 1)}

    for moment, when in times.items():
        yield _spread("events", moment, (dates <= when).sum(axis=1)) | extrapolated(when)
    for number, cause in enumerate(interim.causes, start=1):
        own = _by_horizon(futures.dates(number), interim)
        yield from (_spread(f"events({cause})", x, (own <= t).sum(1)) for x, t in times.items())
    for moment, when in times.items() if interim.to_enrol else ():
        yield _spread("enrolled", moment, (futures.entered <= when).sum(axis=1))
    for count in asked.targets:
        # The date of an event that has happened is one patient's.
        nth = nth_date(dates, count).clip(0)
        row = _spread(
            f"time_of_event({count})", np.nan, nth + (0 if asked.has_dates else asked.cutoff)
        )
        if asked.has_dates:
            row |= {f"date_{key}": interim.moment(row[key]) for key in _LEVELS}
        if count <= interim.had.sum():
            row = {"quantity": row["quantity"], "time": np.nan}
        yield row | extrapolated(nth) | {"never": np.isinf(nth).mean()}
        yield from (_chance(f"reached({count})", x, nth <= t) for x, t in times.items())
    if final := asked.success:
        latest = np.inf if final.time is None else interim.since_cutoff(final.time)
        planned = np.full(len(dates), latest)
        if final.events:
            planned = nth_date(dates, final.events).clip(0, latest)
        analysis = planned.clip(None, interim.horizon)
        for at, arm in enumerate(interim.arms[1:], start=1):
            wins = futures.log_rank(dates, analysis, at) > -special.ndtri(final.alpha)
            name = "success" if len(interim.arms) == 2 else f"success({arm.label})"
            row = _chance(name, np.nan, wins) | extrapolated(analysis)
            yield row | {"never": np.isinf(planned).mean(), "arm": arm.label}


def _chance(quantity: str, time: float | str, values: Array) -> dict[str, Any]:
    """The copies of one posterior draw are alike, so the Monte Carlo error is over the draws."""
    by_draw = values.reshape(-1, _COPIES).mean(axis=1)
    error = by_draw.std() / np.sqrt(len(by_draw)) if np.isfinite(by_draw).all() else np.nan
    row = {"quantity": quantity, "time": time, "mean": values.mean()}
    return row | dict.fromkeys(_LEVELS, np.nan) | {"mcse_mean": error}


def _spread(quantity: str, time: float | str, values: Array) -> dict[str, Any]:
    return _chance(quantity, time, values) | {
        k: float(x) for k, x in bands(values, _LEVELS).items()
    }


def _grid(interim: Interim, dates: Array) -> Array:
    """Round times from the cutoff, so that the curve shows no event's own date."""
    ends = [interim.since_cutoff(moment) for moment in interim.asked.moments]
    for count in interim.asked.targets:
        _, middle, upper = map(float, bands(nth_date(dates, count).clip(0)).values())
        ends.append(min(upper, 2 * middle) if np.isfinite(middle) else 4 * interim.window)
    first, last = interim.entered.min(), min(max(*ends, interim.window / 2), interim.horizon)
    step = round_step((last - first) / _CURVE_POINTS)
    return (step * np.arange(np.floor(first / step), np.ceil(last / step) + 1)).clip(
        None, interim.horizon
    )

"""How well a fit follows each marker: fitted values, residuals and replicated measurements."""

import numpy as np
import pandas as pd
from scipy import special

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.tables import round_step
from jointdyn.inference.diagnostics import bands
from jointdyn.model.evaluator import Measurements
from jointdyn.model.families.base import standardised
from jointdyn.model.tensors import Array

_SHOWN_SUBJECTS, _CURVE_POINTS = 12, 50
_QQ_POINTS = 41
_RANKED_AMONG = 39
# A mean of fewer subjects would say too much about each.
_FEWEST_IN_A_PERIOD, _PERIODS = 5, 8


def marker_tables(fitted: Fitted, name: str, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Everything here is conditional on the subjects' effects, so dropout does not bias it."""
    rows, marker = fitted.trial.valued(name), fitted.model.markers[name]
    family = marker.family
    evaluator, design = fitted.evaluator, marker.design(fitted.visits(name))
    value, censoring = rows["value"].to_numpy(), rows["censoring"].to_numpy()
    lower, upper = rows["lower_limit"].to_numpy(), rows["upper_limit"].to_numpy()
    scale, is_limited = fitted.model.scalings[name].scale, np.isfinite([lower, upper]).any()
    period, edges = periods_of(rows)
    normal = special.ndtri(len(rows) / (len(rows) + 1)) * np.linspace(-1, 1, _QQ_POINTS)

    follows = np.flatnonzero(np.diff(rows["subject"]) == 0)

    def statistics(values: Array, beyond: Array, expected: Array) -> dict[str, float]:
        """The mean and SD are left out: with effects for each subject, any model matches them."""
        errors = values - expected.clip(lower, upper)
        found, errors = {"size of errors": errors.std() * scale}, standardised(errors)
        sums = np.bincount(period, errors)
        found["drift of errors over time"] = np.sum(sums**2 / np.bincount(period))
        if len(follows):
            found["serial correlation of errors"] = np.mean(errors[follows] * errors[follows + 1])
        if family.has_error_size:
            del found["size of errors"]
        found |= family.statistics(values, errors, expected)
        if is_limited:
            found["share beyond a limit"] = beyond.mean()
        return found

    total = np.zeros(len(rows))
    deviances, quantiles, by_period, observed, replicated = [], [], [], [], []
    cost = 4 if family.has_cdf else _RANKED_AMONG
    for p, effects in fitted.with_effects(cost * len(rows), most=400):
        law = evaluator.measurements(name, p, effects, design)
        expected, free = law.expected(), law.draw(rng)
        again = free.clip(lower, upper)
        residual = _quantile_residuals(law, value, censoring, rng)
        total += expected
        deviances.append(np.sum((again - value) ** 2))
        quantiles.append(np.quantile(residual, special.ndtr(normal), method="median_unbiased"))
        by_period.append(np.bincount(period, again) / np.bincount(period))
        observed.append(statistics(value, censoring != 0, expected))
        replicated.append(statistics(again, again != free, expected))
    expected = total / len(deviances)
    squares = np.sum((expected.clip(lower, upper) - value) ** 2)

    every = fitted.trial.measurements[name]
    each = {"id": fitted.trial.ids[every["subject"]]} | dict(every[["time", "censoring"]].items())
    each["observed"] = fitted.unscaled(name, every["value"].to_numpy())
    # One draw's residuals are standard normal under the model. Their mean over draws is not.
    found = {"fitted": fitted.unscaled(name, expected), "residual": residual}
    periods = {"from": edges[:-1], "to": edges[1:], "measurements": np.bincount(period)}
    periods["observed"] = fitted.unscaled(name, np.bincount(period, value) / np.bincount(period))
    sums = {"epd_conditional": np.mean(deviances) * scale**2, "rss_conditional": squares * scale**2}
    tables = {
        "fitted": pd.DataFrame(each).join(pd.DataFrame(found, every["value"].dropna().index)),
        "qq": pd.DataFrame({"normal": normal} | bands(quantiles)),
        "periods": pd.DataFrame(periods | bands(fitted.unscaled(name, np.array(by_period)))),
        "statistics": _tail_areas(pd.DataFrame(observed), pd.DataFrame(replicated)),
        "squares": pd.DataFrame([sums]),
        "individuals": _individual_curves(fitted, name),
        "course": _typical_course(fitted, name),
    }
    return {key: table.assign(marker=name) for key, table in tables.items()}


def _quantile_residuals(
    law: Measurements, value: Array, side: Array, rng: np.random.Generator
) -> Array:
    """A censored or discrete value is placed at random in the range of its probabilities."""
    uniform = rng.random(len(value))
    if law.family.has_cdf:
        below = law.cdf(value)
        level = np.select([side < 0, side > 0], [uniform * below, 1 - uniform * (1 - below)], below)
    else:
        # A value's rank among its replicates is exactly uniform, and needs no CDF.
        others = law.draw(rng, _RANKED_AMONG)
        ties = (others == value).sum(axis=0) + 1
        level = ((others < value).sum(axis=0) + uniform * ties) / (_RANKED_AMONG + 1)
    return special.ndtri(level.clip(1e-15, 1 - 1e-15))


def periods_of(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Each row's period, and the periods' round edges. They hold similar numbers of rows."""
    time, subject = rows["time"].to_numpy(), rows["subject"].to_numpy()
    step = round_step((np.ptp(time) or 1) / 60)
    cell = np.floor(time / step + 1e-9)
    edges = [cell.min()]
    for edge in np.unique(
        np.quantile(cell, np.linspace(0, 1, _PERIODS + 1)[1:-1], method="lower") + 1
    ):
        sides = (subject[(cell >= edges[-1]) & (cell < edge)], subject[cell >= edge])
        if min(len(np.unique(side)) for side in sides) >= _FEWEST_IN_A_PERIOD:
            edges.append(edge)
    bounds = [float(f"{edge * step:.10g}") for edge in (*edges, cell.max() + 1)]
    return np.searchsorted(edges, cell, side="right") - 1, np.array(bounds)


def _tail_areas(observed: pd.DataFrame, replicated: pd.DataFrame) -> pd.DataFrame:
    """Posterior predictive p-values, in which a tie counts for half."""
    above = (replicated > observed).mean() + (replicated == observed).mean() / 2
    table = {"statistic": observed.columns, "observed": observed.median().to_numpy()}
    return pd.DataFrame(table | bands(replicated) | {"p_value": above.to_numpy()})


def _individual_curves(fitted: Fitted, name: str) -> pd.DataFrame:
    """For subjects spread from the lowest mean value to the highest, so that none is picked."""
    by_subject = fitted.trial.measurements[name].groupby("subject")
    counts, times = by_subject.size(), by_subject["time"]
    ordered = (
        by_subject["value"].mean()[counts >= min(3, counts.median())].sort_values(kind="stable")
    )
    chosen = ordered.index.to_numpy()[evenly(len(ordered), _SHOWN_SUBJECTS)]
    marker, first = fitted.model.markers[name], times.min()[chosen].clip(upper=0)
    shares = np.linspace(0, 1, _CURVE_POINTS) ** 1.5  # courses change fastest at the start
    grid = first.to_numpy()[:, None] + np.outer(times.max()[chosen] - first, shares)
    rows = fitted.crossed(chosen, shares)
    rows = rows.at(np.arange(len(rows)), grid.ravel())
    design = marker.curve.design(rows)
    curves = [
        marker.family.expected(fitted.evaluator.curve(name, p, effects, design), p)
        for p, effects in fitted.with_effects(len(rows) + 10 * len(fitted.trial))
    ]
    table = {"id": fitted.trial.ids[rows.subject], "time": rows.time}
    return pd.DataFrame(table | bands(fitted.unscaled(name, np.array(curves))))


def _typical_course(fitted: Fitted, name: str) -> pd.DataFrame:
    marker, times = fitted.model.markers[name], fitted.grid(name)
    curves = fitted.at_average_effects(marker.curve.value, fitted.average_design(name, times))
    expected = marker.family.expected(curves, fitted.all_values)
    return pd.DataFrame({"time": times} | bands(fitted.unscaled(name, expected)))

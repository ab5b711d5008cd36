"""A biexponential marker in clinical units: rates a day, and half-lives in days."""

import math

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.tables import round_step, stack
from jointdyn.inference.diagnostics import bands, summarise
from jointdyn.model.biexponential import Biexponential
from jointdyn.model.curves import LinearCurve
from jointdyn.model.tensors import Array, Tensors, numeric
from jointdyn.study.source import DAYS_IN

# Weeks 4, 12 and 24, where the trial lasts so long.
_REPORTED_DAYS = np.array([28.0, 84.0, 168.0])


def decay_tables(fitted: Fitted, curve: Biexponential) -> dict[str, pd.DataFrame]:
    """For a subject with average covariates and effects."""
    days = DAYS_IN[fitted.model.study.data.time_unit]
    grid = fitted.grid(curve.name, 40)

    def rates(times: Array) -> Array:
        """By phase, draw and time."""
        design = fitted.average_design(curve.name, times)
        return np.array(fitted.at_average_effects(curve.rates, design)) / days

    step = 1e-6 * fitted.model.time_scale
    average = rates(grid)
    instantaneous = average + grid * (rates(grid + step) - average) / step
    over_time = [
        pd.DataFrame(
            {"phase": phase + 1, "kind": kind, "against": "time", "at": grid} | bands(draws[phase])
        )
        for kind, draws in (("average", average), ("instantaneous", instantaneous))
        for phase in range(2)
    ]
    over_drivers = [
        _against_driver(fitted, curve, driver, days)
        for driver in curve.drivers.values()
        if isinstance(driver, LinearCurve)
    ]
    later = _REPORTED_DAYS[_REPORTED_DAYS / days <= curve.knots[-1]] if curve.knots[1:] else [28.0]
    reported = np.r_[0, later if len(later) else grid[-1] * days]
    first, second = rates(reported / days)
    tables = {
        "decay": stack([*over_time, *over_drivers]),
        "rates": _rates_table(fitted, reported, np.c_[first[:, 0], second[:, 1:]]),
    }
    return {key: table.assign(marker=curve.name) for key, table in tables.items()}


def _against_driver(
    fitted: Fitted, curve: Biexponential, driver: LinearCurve, days: float
) -> pd.DataFrame:
    """The driver is moved through its first random effect, in which it is linear."""
    model = fitted.model
    scaling, measured = model.scalings[driver.name], fitted.trial.measurements[driver.name]["value"]
    low, high = driver.centre + driver.scale * np.array([-2, 2])
    if model.study.markers[list(model.markers).index(driver.name)].outcome == "continuous":
        low, high = fitted.unscaled(driver.name, measured.quantile([0.025, 0.975]).to_numpy())
    step = round_step((high - low) / 30)
    shown = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    targets = (shown - scaling.centre) / scaling.scale
    design = fitted.average_design(curve.name, np.full(len(targets), model.time_scale / 4))
    own = design["drivers"][driver.name]
    own["subject"] = np.arange(len(targets))

    def rate(p: Tensors) -> Array:
        b = model.by_label(np.zeros((len(model.effect_labels), len(targets))))
        moved = driver.depends_on[0]
        shift = (targets - driver.value(p, b, own)) / own[moved]
        return curve.rates(p, b | {moved: shift}, design)[0]

    draws = numeric(rate, batched=True)(fitted.all_values) / days
    about = {"phase": 1, "kind": "average", "against": driver.name}
    return pd.DataFrame(about | {"at": shown} | bands(draws))


def _rates_table(fitted: Fitted, days: Array, rates: Array) -> pd.DataFrame:
    """A rate that is not positive has no half-life, and counts as an infinite one."""
    chains = fitted.fit.posterior["posterior"].sizes["chain"]
    table = summarise(
        {str(day): x.reshape(chains, -1) for day, x in zip(days, rates.T, strict=True)}
    )
    half_lives = np.where(rates > 0, math.log(2) / rates.clip(1e-300), np.inf)
    about = pd.DataFrame({"phase": np.where(days > 0, 2, 1), "day": days})
    return about.join(table.drop(columns="parameter")).assign(
        p_positive=(rates > 0).mean(axis=0),
        **{f"half_life_{key}": values for key, values in bands(half_lives).items()},
    )

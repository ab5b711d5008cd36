"""From the draws of the arms' averages to the tables of results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack
from jointdyn.data.coarse import CROWD
from jointdyn.features.treatment.section import EVENT, MEDIAN_TIME, is_ratio, part_of
from jointdyn.inference.diagnostics import QUANTILES, bands, summarise
from jointdyn.model.tensors import Array, Arrays

if TYPE_CHECKING:
    from jointdyn.features.treatment.contrasts import Averages

_MOST_NOISE_SEEN = 10


def with_contrasts(values: Array) -> Array:
    """Along the last axis but one, the arms and then their differences from the first."""
    return np.concatenate([values, _less(values[..., 1:, :], values[..., :1, :])], axis=-2)


def _less(values: Array, others: Array) -> Array:
    """Where the model gives the arm no path to a quantity, only rounding would differ."""
    nothing = np.abs(values - others) <= 1e-12 * np.abs(others) + 1e-14 * (others == 0)
    return np.where(nothing.all(axis=0), 0.0, values - others)


def noise(error: Array, sd: Array | np.floating) -> Array:
    """The integration's SD over the posterior's, where `sd` is that of their sum."""
    return error / np.sqrt((sd**2 - error**2).clip(1e-300 + (error / _MOST_NOISE_SEEN) ** 2))


def series(averages: Averages, quantity: str) -> list[dict[str, Any]]:
    """The arms, and then their contrasts."""
    labels, sign = [arm.label for arm in averages.arms], "/" if is_ratio(quantity) else "-"
    names = [(None, x) for x in labels] + [(f"{x} {sign} {labels[0]}", x) for x in labels[1:]]
    return [{"quantity": quantity, "contrast": name, "arm": arm} for name, arm in names]


def summary(averages: Averages, values: Arrays, errors: Arrays, chains: int) -> pd.DataFrame:
    """A row for each quantity, series and time of the whole trial. An arm has no hazard ratio."""
    keys, columns = [], []
    for quantity in errors:
        times = [np.nan] if quantity == MEDIAN_TIME else averages.times
        for at, own in enumerate(series(averages, quantity)):
            for k, time in enumerate(times if own["contrast"] or not is_ratio(quantity) else []):
                draws, error = values[quantity][:, 0, at, k], errors[quantity][0, at, k]
                row = own | {"time": time, "integration_noise": float(noise(error, draws.std()))}
                if is_ratio(quantity):
                    draws = np.exp(draws)
                    error *= draws.mean()
                when = "" if quantity == MEDIAN_TIME else f"[{time:g}]"
                row["parameter"] = f"{quantity}{when}: {own['contrast'] or own['arm']}"
                row |= _against_margin(draws, averages.treatment.margin_of(quantity), quantity)
                row["extrapolated"] = bool(time > _last_time(averages, quantity))
                keys.append(row | {"integration_error": error, "p_reached": np.nan})
                columns.append(draws.reshape(chains, -1))
    table = pd.DataFrame(keys)
    found = summarise({str(at): x for at, x in enumerate(columns)}).drop(columns="parameter")
    front = ["quantity", "contrast", "time", "parameter"]
    table = table[front].join(found).join(table.drop(columns=front))
    if MEDIAN_TIME in errors:
        _mark_unreached(table, values[MEDIAN_TIME][:, 0, : len(averages.arms), 0], averages.horizon)
    return table


def _against_margin(draws: Array, margin: float, quantity: str) -> dict[str, float]:
    above, below = (
        (draws > margin).mean(),
        (draws < (1 / margin if is_ratio(quantity) else -margin)).mean(),
    )
    shares = {
        "p_above_margin": above,
        "p_below_margin": below,
        "p_beyond_margin": max(above, below),
    }
    null = 1 * is_ratio(quantity)
    direction = max((draws > null).mean(), (draws < null).mean())
    return {"p_direction": direction, "margin": margin} | shares


def _last_time(averages: Averages, quantity: str) -> float:
    """Until when a few subjects were still measured, or followed."""
    if part := part_of(quantity):
        last = averages.trial.measurements[part].groupby("subject")["time"].max()
    else:
        assert averages.ends is not None
        last = averages.ends["upper"].replace(np.inf, np.nan).fillna(averages.ends["lower"])
    return last.nlargest(CROWD).min()


def _mark_unreached(table: pd.DataFrame, medians: Array, horizon: float) -> None:
    """A draw that is not reached is only known to be over the horizon, which bounds a difference.

    An interval holds every value that the bounds allow, and a median is given if they fix it.
    """
    open_ended = np.where(medians < horizon, medians, np.inf)
    least = np.hstack([open_ended, medians[:, 1:] - open_ended[:, :1]])
    most = np.hstack([open_ended, open_ended[:, 1:] - medians[:, :1]])
    low, high = bands(least), bands(most)
    reached = (np.isfinite(least) & np.isfinite(most)).mean(axis=0)
    rows = table.index[table["quantity"] == MEDIAN_TIME]
    table.loc[rows, "p_reached"], table.loc[rows, "horizon"] = reached, horizon
    table.loc[rows, "q2.5"], table.loc[rows, "q97.5"] = low["q2.5"], high["q97.5"]
    table.loc[rows, "q50"] = np.where(low["q50"] == high["q50"], low["q50"], np.nan)
    unknown = [
        "mean",
        "sd",
        "mcse_mean",
        "p_direction",
        "p_above_margin",
        "p_below_margin",
        "p_beyond_margin",
    ]
    table.loc[rows[reached < QUANTILES["q97.5"]], unknown] = np.nan


def contrasts_and_arms(
    averages: Averages, table: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each contrast has its two arms' own intervals beside it."""
    is_arm, keys = table["contrast"].isna(), ["quantity", "time"]
    arms = table[is_arm].drop(columns="contrast").filter(regex="^(?!.*margin|p_direction)")
    arms.insert(1, "arm", arms.pop("arm"))
    contrasts = table[~is_arm].assign(reference=averages.arms[0].label)
    for side in ("arm", "reference"):
        names = {"arm": side} | {key: f"{side}_{key}" for key in QUANTILES}
        own = arms[[*keys, *names]].rename(columns=names)
        contrasts = contrasts.merge(own, how="left", on=[*keys, side])
    is_primary = contrasts["time"] == averages.treatment.main_time
    return contrasts.assign(primary=is_primary & (contrasts["quantity"] == averages.primary)), arms


def curves(averages: Averages, lines: dict[str, Arrays], grid: Array) -> pd.DataFrame:
    tables = []
    for name, own in lines.items():
        for at, keys in enumerate(series(averages, name)):
            label = {"is_contrast": bool(keys["contrast"]), "arm": keys["contrast"] or keys["arm"]}
            columns = {"quantity": name, **label, "time": grid} | {k: x[at] for k, x in own.items()}
            tables.append(pd.DataFrame(columns))
    return stack(tables)


def at_primary_time(averages: Averages, quantity: str) -> Array:
    """Its contrasts, by draw, view and arm."""
    values = averages.draws(part_of(quantity)).values[quantity]
    return values[:, :, len(averages.arms) :, averages.times == averages.treatment.main_time][
        ..., 0
    ]


def estimates(averages: Averages, quantity: str, draws: Array, prefix: str = "") -> pd.DataFrame:
    """A row for each contrast at the primary time, from draws of a difference or a log ratio."""
    shown = np.exp(draws) if is_ratio(quantity) else draws
    columns = {"mean": shown.mean(axis=0), "sd": shown.std(axis=0, ddof=1), **bands(shown)}
    columns["p_direction"] = np.maximum((draws > 0).mean(axis=0), (draws < 0).mean(axis=0))
    keys = pd.DataFrame(series(averages, quantity)[len(averages.arms) :])
    keys["time"] = averages.treatment.main_time
    return keys.assign(**{prefix + key: x for key, x in columns.items()})


def subgroups(averages: Averages) -> pd.DataFrame:
    """The primary contrast in each subgroup, and how it differs from that in the first level."""
    if not averages.subgroups:
        return pd.DataFrame()
    quantity, tables = averages.primary, []
    draws, first = at_primary_time(averages, quantity), dict[str, int]()
    for view, group in enumerate(averages.subgroups, start=1):
        table = estimates(averages, quantity, draws[:, view])
        if (other := first.setdefault(group.name, view)) != view:
            gap = _less(draws[:, view], draws[:, other])
            table = table.merge(estimates(averages, quantity, gap, "interaction_"))
        keys = {"subgroup": group.name, "level": group.level, "subjects": group.members.sum()}
        tables.append(pd.DataFrame(keys, table.index).join(table))
    return stack(tables)


def mediation(averages: Averages) -> pd.DataFrame:
    """The arm is switched first in the event's own terms, and then in each marker in turn."""
    if not (markers := averages.mediators):
        return pd.DataFrame()
    tables = []
    for quantity in (x for x in averages.draws(EVENT).values if x not in (EVENT, MEDIAN_TIME)):
        draws = at_primary_time(averages, quantity)
        stages = [0 * draws[:, 0], *draws[:, -len(markers) :].swapaxes(0, 1), draws[:, 0]]
        total = bands(draws[:, 0])
        # A share of a total that may be 0 has no useful interval.
        is_clear = total["q2.5"] * total["q97.5"] > 0
        for at, marker in enumerate([None, *markers]):
            own = _less(stages[at + 1], stages[at])
            shares = bands(own / np.where(is_clear, draws[:, 0], np.nan))
            table = estimates(averages, quantity, own)
            table.insert(0, "path", "indirect" if marker else "direct")
            table.insert(1, "marker", marker)
            tables.append(table.assign(**{f"share_{key}": x for key, x in shares.items()}))
    return stack(tables)

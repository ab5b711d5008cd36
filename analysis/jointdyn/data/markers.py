"""From a raw column to a marker's measurements on the modelled scale."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data.cautions import is_pile_up
from jointdyn.data.columns import Column
from jointdyn.data.covariates import level_places
from jointdyn.data.expressions import Values, bare_column, chosen_rows, evaluate
from jointdyn.data.ledger import Floats, Mask
from jointdyn.data.limits import MAX_NUMBER
from jointdyn.data.records import SAME, Records
from jointdyn.data.table import Table
from jointdyn.data.trial import Scaling, Trial
from jointdyn.data.visits import settle_repeats, usable_rows
from jointdyn.study.messages import listing
from jointdyn.study.parts import Marker

TRANSFORMS = {"identity": np.positive, "log": np.log, "log10": np.log10, "sqrt": np.sqrt}
_ON_SCALE = ["value", "lower_limit", "upper_limit"]
MEASUREMENT_COLUMNS = ["subject", "time", "value", "censoring", "lower_limit", "upper_limit"]
# -1 or +1 where a row lies beyond a limit, or is unflagged and equal to a stated one.
_SIDES = ["censoring", "beyond", "on_limit"]
_LIMITS = {-1: ("lower_limit", "censored_below"), 1: ("upper_limit", "censored_above")}
_BEYOND = {-1: "of these, under the lower limit", 1: "of these, over the upper limit"}
# No assay reports a load of more copies than ten to this power.
_MOST_LOG10 = 12


def untransformed(marker: Marker, values: Floats) -> Floats:
    """Back on the recorded scale. A quantile stays one, but a mean of logs becomes geometric."""
    values = np.asarray(values, float)
    if marker.transform == "sqrt":
        return values.clip(0) ** 2
    with np.errstate(over="ignore"):
        return {"log": np.exp(values), "log10": 10**values}.get(marker.transform, values)


def read_marker(
    records: Records, marker: Marker, time: Values, ends: Floats | None
) -> pd.DataFrame:
    """The marker's rows, transformed but not yet standardised, with `_SIDES`."""
    name, visits = marker.name, records.visits
    series = _recorded(records, marker)
    measured = series["value"].notna().to_numpy()
    rows = usable_rows(records, name, measured, time, ends)
    is_zero = _zeros(marker, series)
    _refuse_averages(records, marker, time, rows, is_zero)
    if records.whole and marker.at_limit is None and marker.beyond_limit != "as_recorded":
        _refuse_pile_ups(records, marker, series[rows & ~is_zero])
    with np.errstate(all="ignore"):
        for key in _ON_SCALE:
            series[key] = TRANSFORMS[marker.transform](series[key])
    series["lower_limit"] = series["lower_limit"].fillna(-np.inf)
    series["value"] = series["value"].mask(is_zero)
    undefined = rows & ~np.isfinite(series["value"].to_numpy()) & ~is_zero
    what = f"a zero or negative value has no {marker.transform}"
    censored = undefined & (series["beyond"] < 0).to_numpy()
    remedy = f"Give {name} a lower_limit over 0, at which it is then censored."
    records.refuse_rows(visits, censored, marker.value, what, remedy)
    undefined &= ~censored
    records.drop_rows(name, "outside_transform", undefined, marker.value, what)
    if why := marker.curve.not_before_zero:
        what = f"{name} is measured before time 0, {why}"
        remedy = "Count time from the start of treatment, or set `data.rules.negative_time: drop`."
        records.refuse_rows(visits, rows & (time.numbers < 0), str(records.data.time), what, remedy)
    if marker.curve.is_read_as_log10:
        _refuse_raw_loads(records, marker, series["value"].where(rows))
    series.insert(0, "subject", visits.subject)
    series.insert(1, "time", time.numbers + 0.0)
    series = settle_repeats(records, name, marker.value, series[rows & ~undefined])
    if marker.family.is_whole and (series["value"] % 1 != 0).any():
        records.ledger.problems.append(
            f"{name}: repeated {marker.outcome} values cannot be averaged. "
            "Use `data.rules.repeated_visit: keep`."
        )
    _count(records, marker, series)
    return series.reset_index(drop=True)


def _zeros(marker: Marker, series: pd.DataFrame) -> Mask:
    """The rows that the family models apart, and that have no value on the modelled scale."""
    return ((series["value"] == 0) & (series["beyond"] == 0)).to_numpy() & marker.family.has_zeros


def _refuse_averages(
    records: Records, marker: Marker, time: Values, rows: Mask, is_zero: Mask
) -> None:
    if records.data.rules.repeated_visit != "mean":
        return
    visit = [records.visits.subject, np.where(rows, time.numbers, np.nan)]
    if marker.family.is_averaged:
        bad = pd.Series(is_zero).groupby(visit).transform("nunique") > 1
        what = "a zero cannot be averaged with another value"
    else:
        bad = pd.Series(rows).groupby(visit).transform("size") > 1
        what = f"repeated {marker.outcome} values cannot be averaged"
    remedy = "Use `data.rules.repeated_visit: keep`."
    records.refuse_rows(records.visits, bad.to_numpy(), marker.value, what, remedy)


def has_limit(marker: Marker, trial: Trial) -> bool:
    """Whether the study states a limit or a flag, or else a cell such as `<50` shows one."""
    counted = (count.what for count in trial.counts if count.part == marker.name)
    stated = any(getattr(marker, key) is not None for keys in _LIMITS.values() for key in keys)
    return stated or any(what.startswith(tuple(_BEYOND.values())) for what in counted)


def scaling_of(marker: Marker, series: pd.DataFrame) -> Scaling:
    if not marker.standardise:
        return Scaling()
    return Scaling(float(series["value"].mean()), float(series["value"].std()))


def rescale(series: pd.DataFrame, scaling: Scaling) -> pd.DataFrame:
    return series.assign(**{k: (series[k] - scaling.centre) / scaling.scale for k in _ON_SCALE})


def _recorded(records: Records, marker: Marker) -> pd.DataFrame:
    """A row for each visit, on the recorded scale, with the limits applied."""
    table, chosen = records.visits, np.ones(len(records.visits), bool)
    if marker.where:
        key = f"{marker.name}.where"
        chosen = chosen_rows(table, marker.where, key, records.whole, marker.name)
        table = table.take(chosen)
        table.subject = records.visits.subject[chosen]
        if records.visits.joined is not None:
            table.joined = records.visits.joined.take(chosen)
    value, side = _values(records, table, marker)
    value, columns = _with_columns(records, table, marker, value)
    side = _flagged(records, table, marker, side)
    records.ledger.count(marker.name, "missing", "rows", int((np.isnan(value) & (side == 0)).sum()))
    series = _limited(records, table, marker, value, side).assign(**columns)
    series = (
        series.set_axis(np.flatnonzero(chosen))
        .reindex(range(len(chosen)))
        .fillna(dict.fromkeys(_SIDES, 0))
    )
    return series.astype(dict.fromkeys(_SIDES, np.int64))


def _values(records: Records, table: Table, marker: Marker) -> tuple[Floats, NDArray[np.int64]]:
    key = f"{marker.name}.value"
    column = bare_column(table, marker.value, key)
    if marker.family.levels:
        return _scores(records, table, marker), np.zeros(len(table), np.int64)
    if column is not None and marker.family.has_cdf:
        value, side = column.lab_values()
        side = np.where(column.spoiled, 0, side)
    else:
        value = evaluate(table, marker.value, key, marker.family.is_binary, records.whole).numbers
        side = np.zeros(len(table), np.int64)
    if column is not None:
        column.refuse_codes_for_missing(value)
    bad, what = np.abs(value) > MAX_NUMBER, "the value is infinite or far too large"
    records.refuse_rows(table, bad, marker.value, what, "Correct or empty it.")
    value = np.where(bad, np.nan, value)
    for bad, what, remedy in marker.family.impossible(value):
        records.refuse_rows(table, bad, marker.value, what, remedy)
        value = np.where(bad, np.nan, value)
    return value, side


def _scores(records: Records, table: Table, marker: Marker) -> Floats:
    """The numbers that stand for the family's levels."""
    key, levels = f"{marker.name}.value", marker.family.levels
    column = bare_column(table, marker.value, key)
    if column is None:
        numbers = evaluate(table, marker.value, key, strict=records.whole).numbers
        column = Column.of(marker.value, pd.Series(numbers, table.rows), table.origin)
    places = level_places(column, list(levels))
    if (bad := np.isnan(places) & ~column.blank & ~column.spoiled).any():
        cells = listing(list(column.texts.iloc[pd.unique(column.codes[bad])]), 5)
        what = f"{cells} is not among the levels of {marker.name}, {listing(list(levels), 20)}"
        remedy = "Correct it, add it to `levels`, or list it in data.missing."
        records.refuse_rows(table, bad, marker.value, what, remedy)
    return pd.Series(places).map(dict(enumerate(levels.values()))).to_numpy(float)


def _with_columns(
    records: Records, table: Table, marker: Marker, value: Floats
) -> tuple[Floats, dict[str, Floats]]:
    """The values as the family keeps them, and the further numbers that it needs of each row."""
    columns = {}
    for key in marker.family.column_keys:
        if isinstance(stated := getattr(marker, key), str):
            read = evaluate(table, stated, f"{marker.name}.{key}")
            stated, value = read.numbers, np.where(read.spoiled, np.nan, value)
        columns[key] = np.full(len(table), stated, float)
    for key, bad, what, remedy in marker.family.impossible_with(value, columns):
        records.refuse_rows(table, bad, str(getattr(marker, key)), what, remedy)
        value = np.where(bad, np.nan, value)
    return marker.family.modelled(value, columns), columns


def _flagged(
    records: Records, table: Table, marker: Marker, side: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The side of each row, from its cell or its flags. An empty flag flags nothing."""
    for sign, (_, key) in _LIMITS.items():
        if (text := getattr(marker, key)) is not None:
            flags = evaluate(table, text, f"{marker.name}.{key}", True, records.whole).numbers == 1
            what = "the value is marked as both under and over its limits"
            remedy = "Correct it, or make censored_below and censored_above exclude each other."
            records.refuse_rows(table, flags & (side == -sign), text, what, remedy)
            side = np.where(flags, sign, side)
    return side


def _limited(
    records: Records, table: Table, marker: Marker, value: Floats, side: NDArray[np.int64]
) -> pd.DataFrame:
    # Where zeros are modelled, a recorded 0 is exact, whatever limit or flag it has.
    is_zero = (value == 0) & marker.family.has_zeros
    side = np.where(is_zero, 0, side)
    lower = -_limit(
        records, table, marker, "lower_limit", np.where(is_zero, np.nan, -value), side < 0
    )
    upper = _limit(records, table, marker, "upper_limit", value, side > 0)
    on_limit = np.zeros_like(side)
    for sign, limit in ((-1, lower), (1, upper)):
        if getattr(marker, _LIMITS[sign][0]) is not None:
            # Some programs store a limit such as 0.1 in single precision.
            equal = np.isclose(value, limit, SAME, 0) | (value == limit.astype(np.float32))
            on_limit[equal & (side == 0)] = sign
    beyond = np.select([side != 0, value < lower, value > upper], [side, -1, 1], 0)
    if marker.at_limit is not None:
        beyond = np.where(on_limit != 0, on_limit * (marker.at_limit == "censored"), beyond)
    beyond, on_limit = np.where(is_zero, 0, [beyond, on_limit])
    inside = {"over_lower": value - lower, "under_upper": upper - value}
    at_limit = np.select([beyond < 0, beyond > 0], [lower, upper], value)
    crossed = ~np.isnan(at_limit) & (lower >= upper)
    what = "the lower limit is not under the upper"
    records.refuse_rows(table, crossed, marker.value, what, "Correct the limits.")
    at_limit[np.isinf(at_limit)] = np.nan
    censoring = beyond
    if marker.beyond_limit != "censored":
        # The model then takes every value as measured, so it knows of no limit.
        if marker.beyond_limit == "as_recorded":
            at_limit = np.where(np.isnan(value), at_limit, value)
        elif marker.curve.is_read_as_log10:
            at_limit = np.where(beyond < 0, at_limit - np.log10(2), at_limit)
        else:
            at_limit = np.where(beyond < 0, at_limit / 2, at_limit)
        censoring, upper = np.zeros_like(beyond), np.full(len(table), np.inf)
        lower = -upper
    columns = {"value": at_limit, "censoring": censoring, "lower_limit": lower}
    return pd.DataFrame(
        columns | {"upper_limit": upper, "beyond": beyond, "on_limit": on_limit} | inside
    )


def _limit(
    records: Records, table: Table, marker: Marker, key: str, value: Floats, flagged: Mask
) -> Floats:
    """Each row's upper limit; or, given the negated values, its negated lower limit."""
    stated, sign = getattr(marker, key), -1 if key == "lower_limit" else 1
    limit, spoiled = np.full(len(table), np.inf), np.zeros(len(table), bool)
    if isinstance(stated, str):
        values = evaluate(table, stated, f"{marker.name}.{key}")
        limit = np.where(np.isnan(values.numbers), np.inf, sign * values.numbers)
        spoiled = values.spoiled
    elif stated is not None:
        limit[:] = sign * stated
    else:
        # If the cells show one limit, and no measured value passes it, it is the assay's.
        shown = np.unique(value[flagged & ~np.isnan(value)])
        if len(shown) == 1 and not (value > shown[0]).any():
            limit[:] = shown[0]
    limit = np.where(flagged, np.fmin(limit, value), limit)
    what = "the value is beyond a limit that is not given"
    remedy = f"Give {marker.name} a {key}: a number, or a column filled on these rows."
    records.refuse_rows(table, flagged & np.isinf(limit) & ~spoiled, marker.value, what, remedy)
    return limit


def _refuse_pile_ups(records: Records, marker: Marker, series: pd.DataFrame) -> None:
    for sign, distance in ((-1, "over_lower"), (1, "under_upper")):
        on_limit, (key, flag) = series["on_limit"] == sign, _LIMITS[sign]
        distances = series[distance].mask(on_limit, 0)[on_limit | (series["beyond"] == 0)]
        if on_limit.any() and is_pile_up(distances[np.isfinite(distances)].to_numpy()):
            bad = np.isin(np.arange(len(records.visits)), series.index[on_limit])
            what = (
                f"{on_limit.sum():,} of {len(series):,} values equal {marker.name}.{key}, which is "
                "ambiguous: they may be measured, or stand for values beyond it"
            )
            remedy = (
                f"Say which with `at_limit: censored` or `at_limit: measured`, or name the rows "
                f"that are beyond it, as in `{flag}: cens == 1`."
            )
            records.refuse_rows(records.visits, bad, marker.value, what, remedy)


def _refuse_raw_loads(records: Records, marker: Marker, values: pd.Series) -> None:
    """Most subjects must show it, since a heavy tail can put a few true logarithms anywhere."""
    large = (values > _MOST_LOG10).to_numpy()
    if values.groupby(records.visits.subject).max().median() > _MOST_LOG10:
        what = f"{marker.name} is read as a log10 load, and these values are too large to be one"
        remedy = "For raw copies, set `transform: log10`."
        records.refuse_rows(records.visits, large, marker.value, what, remedy)
    elif large.any():
        records.ledger.cautions.append(
            f"The marker {marker.name} is read as a log10 load, and is over {_MOST_LOG10} at "
            f"{large.sum():,} of its visits. Raw copies need `transform: log10`, on every row."
        )


def _count(records: Records, marker: Marker, series: pd.DataFrame) -> None:
    ledger, name = records.ledger, marker.name
    ledger.count(name, "kept", "rows", len(series), always=True)
    for side, where in _BEYOND.items():
        what = f"{where} ({marker.beyond_limit.replace('_', ' ')})"
        ledger.count(name, what, "rows", int((series["beyond"] == side).sum()))
    ledger.count(name, "of these, exactly zero", "rows", int(series["value"].isna().sum()))
    settled = (series["on_limit"] != 0) & (series["beyond"] == 0)
    ledger.count(name, "of these, equal to a limit (measured)", "rows", int(settled.sum()))
    early = series["subject"][series["time"] < 0].to_numpy()
    records.note(name, "of these, before time 0", "rows", early)
    each = np.bincount(series["subject"], minlength=len(records.ids))
    for number, what in enumerate(("kept with no measurement", "kept with one measurement")):
        records.note(name, what, "subjects", np.flatnonzero(records.kept & (each == number)))

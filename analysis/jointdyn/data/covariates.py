"""Covariates: numbers or levels, which hold for a subject or else from a time on."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from jointdyn.data.changes import Series, read_series
from jointdyn.data.columns import Column
from jointdyn.data.expressions import Values
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Floats
from jointdyn.data.limits import MAX_LEVELS, MAX_NUMBER
from jointdyn.data.records import Records
from jointdyn.data.table import Table
from jointdyn.study.messages import listing, nearest

# A covariate's levels, or None for a number.
Kinds = Mapping[str, Sequence[str] | None]


class Open(list[str]):
    """Levels that new data may add to."""


def read_covariates(
    records: Records, names: list[str], time: Values, kinds: Kinds, spans: pd.DataFrame | None
) -> tuple[pd.DataFrame, dict[str, Series]]:
    """Each subject's first values, and the series of those that may change.

    `kinds` fixes the covariates that it names. The others are as their cells suggest.
    """
    header = [name for table in records.tables for name in table.header]
    for key, known in (("levels", header), ("varying", records.visits.header)):
        for name in getattr(records.data, key) if records.whole else []:
            if plain_name(name) not in map(plain_name, known):
                problem = f"data.{key}: there is no column {name!r}. {nearest(name, known)}"
                records.ledger.problems.append(problem)
    columns: dict[str, Floats | pd.Categorical] = {}
    changes = {}
    for name in names:
        at_visits = plain_name(name) in map(plain_name, records.data.varying)
        table = records.visits if at_visits else _table_of(records, name)
        column = table.column(name, "a covariate")
        levels = kinds[name] if name in kinds else _stated(records, name) or _levels(column)
        if isinstance(levels, Open):
            unknown = np.isnan(level_places(column, levels)) & (column.codes >= 0)
            levels = [*levels, *_labels(column).iloc[np.unique(column.codes[unknown])]]
        values = Values(
            _numbers(column) if levels is None else _codes(column, levels), column.spoiled
        )
        if at_visits:
            changes[name] = read_series(records, table, name, values, time, True)
        elif spans is not None and table is records.episodes and _varies(records, table, values):
            start = spans["start"].reindex(range(len(table))).to_numpy()
            changes[name] = read_series(
                records, table, name, values, Values(start, np.isnan(start)), False
            )
        if name in changes:
            value = changes[name].first_values(len(records.ids))
        else:
            value = _baseline(records, table, name, values, time)
        if levels is None:
            columns[name] = value
        else:
            codes = np.nan_to_num(value, nan=-1).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, list(dict.fromkeys(levels)))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(records.ids))), changes


def _table_of(records: Records, name: str) -> Table:
    """A column of the episodes comes first, as it may change."""
    if records.episodes and plain_name(name) in map(plain_name, records.episodes.header):
        return records.episodes
    return next((table for table in records.tables if table.find(name)), records.visits)


def _varies(records: Records, table: Table, values: Values) -> bool:
    return bool(records.spread_within(table, values.numbers)[1].any())


def read_factor(records: Records, table: Table, name: str, key: str) -> tuple[list[str], Floats]:
    """A column's levels, even if they are numbers, and each row's place among them."""
    column = table.column(name, key)
    levels = _stated(records, name) or _levels(column)
    if levels is None:
        levels = sorted(column.texts[column.in_use], key=lambda text: (len(text), text))
    if len(levels) > MAX_LEVELS:
        column.refuse(column.codes >= 0, f"are among more than {MAX_LEVELS} levels", "Use fewer.")
    return list(dict.fromkeys(levels)), _codes(column, levels)


def _stated(records: Records, name: str) -> list[str] | None:
    stated = {plain_name(column): levels for column, levels in records.data.levels.items()}
    return stated.get(plain_name(name))


def _labels(column: Column) -> pd.Series:
    """The distinct values as levels: value labels, or texts with logicals spelt as R does."""
    if column.labels[column.in_use].notna().all() and column.labels.notna().any():
        return column.labels.fillna(column.texts)
    upper = column.texts.str.upper()
    return upper if upper.isin(["TRUE", "FALSE"]).all() else column.texts


def _levels(column: Column) -> list[str] | None:
    labelled = column.spread(column.labels.notna(), False)
    is_coded = labelled.any() and not column.is_text
    remedy = "For a factor, list its levels in data.levels. For a number, store it as a plain one."
    if is_coded:
        column.refuse(~labelled & (column.codes >= 0), "has no value label, as others do", remedy)
    elif column.declared.is_character and not labelled.any():
        if column.share_of_numbers() >= 0.5:
            other = column.spread(~column.texts.str.fullmatch("[0-9]+"), False)
            column.refuse(other, "is among numbers that are stored as text", remedy)
    elif not column.is_factor and column.share_of_numbers() >= 0.5 and not labelled.any():
        return None
    if not column.in_use.any():
        return None
    labels = _labels(column)
    order = column.distinct.sort_values().index if is_coded else labels.index
    levels = list(dict.fromkeys(labels[column.in_use].reindex(order).dropna()))
    if len(levels) > MAX_LEVELS:
        what = f"are among more than {MAX_LEVELS} levels"
        column.refuse(column.codes >= 0, what, "Use a column of numbers, or of fewer levels.")
        return []
    # Of two spellings of one level, the rarer is reported.
    rows = np.bincount(column.codes + 1, minlength=len(labels) + 1)[1:]
    by_use = labels.iloc[np.argsort(-rows, kind="stable")]
    twin = (by_use.str.lower().duplicated() & ~by_use.duplicated()).sort_index()
    remedy = "Spell each level one way, or list them all in data.levels."
    column.refuse(column.spread(twin, False), "differs from another level only in case", remedy)
    if column.is_factor or is_coded:
        return levels
    return sorted(levels, key=lambda text: (text.casefold(), text))


def _numbers(column: Column) -> Floats:
    numbers = column.numbers("Correct it, or list a factor's levels in data.levels.")
    column.refuse_codes_for_missing(numbers)
    column.refuse(np.abs(numbers) > MAX_NUMBER, "is infinite or far too large", "Correct it.")
    return np.where(column.spoiled, np.nan, numbers)


def level_places(column: Column, levels: Sequence[str]) -> Floats:
    """Each row's place among the levels, by its label or its own text. NaN is none of them."""
    places = {
        unicodedata.normalize("NFC", level): i for i, level in enumerate(dict.fromkeys(levels))
    }
    labels = _labels(column)
    found = labels.map(places).fillna(column.texts.map(places))
    found = found.fillna(labels.str.removesuffix(".0").map(places))
    return column.spread(found.to_numpy(float))


def _codes(column: Column, levels: Sequence[str]) -> Floats:
    codes = level_places(column, levels)
    what = f"is not among the known levels, {listing(list(levels), 20)}"
    column.refuse(np.isnan(codes) & (column.codes >= 0), what, "Use one of those.")
    return np.where(column.spoiled, np.nan, codes)


def _baseline(records: Records, table: Table, name: str, values: Values, time: Values) -> Floats:
    part = f"covariate {name}"
    if (
        records.data.rules.varying_covariate == "first"
        and table is records.visits
        and table is not records.episodes
    ):
        _, varying = records.spread_within(table, values.numbers)
        records.note(
            part, "varies: the earliest value is used", "subjects", np.flatnonzero(varying)
        )
        rows = pd.DataFrame({"time": time.numbers, "value": values.numbers, "id": table.subject})
        earliest = rows.sort_values(["time", "value"]).groupby("id")["value"].first()
        numbers = earliest.reindex(range(len(records.ids))).to_numpy()
        baseline = Values(numbers, records.any_row(table.subject[values.spoiled]))
    else:
        remedy = (
            "Correct it, list it in data.varying if it changes, or use the earliest value with "
            "`data.rules.varying_covariate: first`."
        )
        if table is records.episodes:
            remedy = "To change by episode, it needs event.start. Or else use data.varying."
        if plain_name(name) == plain_name(records.data.time or ""):
            remedy = "In a formula, the time of a visit is written `time`."
        baseline = records.by_subject(table, values, name, remedy)
    missing = np.isnan(baseline.numbers) & ~baseline.spoiled & ~values.spoiled.all()
    records.drop_subjects(table, "missing_covariate", missing, name, f"{name} is missing")
    if table is records.visits:
        blank = np.isnan(values.numbers) & ~np.isnan(baseline.numbers)[table.subject]
        records.note(part, "filled from the subject's other rows", "rows", table.subject[blank])
    return baseline.numbers

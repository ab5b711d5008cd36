"""From a study and its raw tables to a prepared trial."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.data.cautions import examine
from jointdyn.data.columns import MISSING
from jointdyn.data.covariates import Kinds, read_covariates
from jointdyn.data.events import count_events, read_events
from jointdyn.data.export import read_export
from jointdyn.data.expressions import possible_columns
from jointdyn.data.identifying import judge_conditions
from jointdyn.data.markers import MEASUREMENT_COLUMNS, read_marker, rescale, scaling_of
from jointdyn.data.records import SAME, Records
from jointdyn.data.sources import baseline_columns, column_texts, locate, raw_files
from jointdyn.data.table import Source
from jointdyn.data.trial import Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import refuse
from jointdyn.study.parts import Event
from jointdyn.study.schema import Study
from jointdyn.study.source import Data

type Given = str | os.PathLike[str] | pd.DataFrame


def prepare(study: Study, tables: Mapping[str, Given] | None = None) -> Trial:
    """Read and check a trial. Every problem that is found is raised in one `InputError`.

    `tables` may give `visits` or `subjects`, as a path or a DataFrame, in place of the study's.
    """
    given = dict(tables or {})
    for role, file in raw_files(study).items():
        if role not in given:
            given[role] = locate(file)
    if "visits" not in given:
        raise InputError("data.visits: this trial is simulated, so simulate it and give its table.")
    return _prepare(study, given, baseline_columns(study), {}, None)


def prepare_new(
    study: Study,
    visits: Given,
    subjects: Given | None = None,
    *,
    scalings: Mapping[str, Scaling],
    kinds: Kinds,
) -> Trial:
    """Read new subjects as a fitted trial was read: no event, and no check on the whole.

    `kinds` gives each covariate's levels in the fit, or None for a number (see `kinds_of`).
    """
    tables = {"visits": visits} if subjects is None else {"visits": visits, "subjects": subjects}
    names = covariate_names(study)
    return _prepare(study.model_copy(update={"event": None}), tables, names, kinds, scalings)


def kinds_of(trial: Trial) -> dict[str, list[str] | None]:
    return {
        str(name): list(column.cat.categories) if column.dtype == "category" else None
        for name, column in trial.covariates.items()
    }


def _prepare(
    study: Study,
    tables: Mapping[str, Given],
    names: list[str],
    kinds: Kinds,
    scalings: Mapping[str, Scaling] | None,
) -> Trial:
    sources: dict[str, Source] = {
        role: given if isinstance(given, pd.DataFrame) else Path(given)
        for role, given in tables.items()
    }
    data = _with_marker_levels(study)
    records = Records(data, sources, {*names, *used_columns(study)}, whole=scalings is None)
    time = records.times(records.visits, study.data.time, "data.time")
    covariates = read_covariates(records, names, time, kinds)
    event = study.event
    events = None if event is None else read_events(records, event, time, study.seed)
    ends = (
        events["upper"].to_numpy() if event and events is not None and event.ends_visits else None
    )
    series = {marker.name: read_marker(records, marker, time, ends) for marker in study.markers}

    kept = records.kept
    records.ledger.count("subjects", "kept", "subjects", int(kept.sum()), always=True)
    covariates = covariates[kept].reset_index(drop=True)
    if event is not None and events is not None:
        _note_visits_after_censoring(records, event, events, series)
        events = events[kept].reset_index(drop=True)
        count_events(records, event, events)
    if scalings is None:
        for name in covariates.select_dtypes("category"):
            covariates[name] = covariates[name].cat.remove_unused_categories()
        examine(records, study, covariates, series, events)
        scalings = {m.name: scaling_of(m, series[m.name]) for m in study.markers}
    refuse(records.ledger.problems)

    episodes = None if events is None else episodes_of(events)
    renumbered = np.cumsum(kept) - 1
    measurements = {
        marker.name: rescale(rows, scalings.get(marker.name, Scaling()))
        .filter([*MEASUREMENT_COLUMNS, *marker.family.column_keys])
        .assign(subject=renumbered[rows["subject"]])
        for marker, rows in zip(study.markers, series.values(), strict=True)
    }
    notes = tuple(records.ledger.counts), tuple(records.ledger.cautions)
    conditions = judge_conditions(study, records.unfiltered) if records.whole else {}
    ids = records.ids[kept]
    return Trial(ids, covariates, measurements, episodes, dict(scalings), *notes, conditions)


def _with_marker_levels(study: Study) -> Data:
    """A marker's level such as `-` is then no spelling of missing."""
    doubtful = {
        marker.value.strip("`"): list(marker.family.levels)
        for marker in study.markers
        if any(level.lower() in MISSING for level in marker.family.levels)
    }
    return study.data.model_copy(update={"levels": doubtful | study.data.levels})


def used_columns(study: Study) -> set[str]:
    """Every name that may be a column which the study uses, besides its covariates."""
    return {name for text in column_texts(study) for name in possible_columns(text)}


def _note_visits_after_censoring(
    records: Records, event: Event, events: pd.DataFrame, series: Mapping[str, pd.DataFrame]
) -> None:
    if event.ends_visits:
        censored_at = events["lower"].where(events["cause"] == 0).to_numpy() * (1 + SAME)
        for name, rows in series.items():
            late = rows["subject"][rows["time"] > censored_at[rows["subject"]]].to_numpy()
            records.note(name, "kept though after the subject's censoring time", "rows", late)


def prepare_export(study: Study, visits: Path) -> Trial:
    """From a table of our own, in which a level such as -ve has a guard for spreadsheets."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as plain:
        read_export(visits, dtype=str, keep_default_na=False).to_csv(plain.name, index=False)
        return prepare(study, {"visits": Path(plain.name)})

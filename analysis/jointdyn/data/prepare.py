"""From a study and its raw tables to a prepared trial."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.data import paths
from jointdyn.data.cautions import examine
from jointdyn.data.changes import settle_late, with_changes
from jointdyn.data.columns import MISSING
from jointdyn.data.covariates import Kinds, read_covariates
from jointdyn.data.episodes import read_episodes, read_spans
from jointdyn.data.event_columns import read_event_columns
from jointdyn.data.events import count_events, read_events, terminal_times
from jointdyn.data.expressions import Values, possible_columns
from jointdyn.data.identifying import judge_conditions
from jointdyn.data.ledger import Floats
from jointdyn.data.markers import MEASUREMENT_COLUMNS, read_marker, rescale, scaling_of
from jointdyn.data.records import SAME, Records
from jointdyn.data.reference import with_reference_first
from jointdyn.data.sources import baseline_columns, column_texts, locate, raw_files
from jointdyn.data.table import Source
from jointdyn.data.trial import Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.features.forecast.cut import Cut
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import refuse
from jointdyn.study.schema import Study
from jointdyn.study.source import TABLES, Data

type Given = str | os.PathLike[str] | pd.DataFrame


def prepare(study: Study, tables: Mapping[str, Given] | None = None) -> Trial:
    """Read and check a trial. Every problem that is found is raised in one `InputError`.

    `tables` may give any table, as a path or a DataFrame, in place of the study's.
    """
    given = dict(tables or {})
    for role, file in raw_files(study).items():
        if role not in given:
            given[role] = locate(file)
    if study.data.is_simulated and not given.keys() - raw_files(study).keys():
        raise InputError("data.visits: this trial is simulated, so simulate it and give its table.")
    return _prepare(study, given, baseline_columns(study), {}, None)


def prepare_new(
    study: Study,
    visits: Given | None,
    subjects: Given | None = None,
    episodes: Given | None = None,
    *,
    scalings: Mapping[str, Scaling],
    kinds: Kinds,
    with_events: bool = False,
) -> Trial:
    """Read new subjects as a fitted trial was read, with no check on the whole.

    `kinds` gives each covariate's levels in the fit, or None for a number (see `kinds_of`).
    """
    tables = given_tables(visits, subjects, episodes)
    names = covariate_names(study)
    return _prepare(study, tables, names, kinds, scalings, with_events)


def given_tables(*tables: Given | None) -> dict[str, Given]:
    """The visits, subjects and episodes that are given, by role."""
    return {role: table for role, table in zip(TABLES, tables, strict=True) if table is not None}


def kinds_of(trial: Trial) -> dict[str, list[str] | None]:
    return {
        str(name): list(column.cat.categories) if column.dtype == "category" else None
        for name, column in paths.held(trial.covariates).items()
    }


def _prepare(
    study: Study,
    tables: Mapping[str, Given],
    names: list[str],
    kinds: Kinds,
    scalings: Mapping[str, Scaling] | None,
    with_events: bool = True,
) -> Trial:
    sources: dict[str, Source] = {
        role: given if isinstance(given, pd.DataFrame) else Path(given)
        for role, given in tables.items()
    }
    data = _with_marker_levels(study)
    records = Records(data, sources, {*names, *used_columns(study)}, whole=scalings is None)
    cut = Cut(records, study.forecast) if study.forecast and records.whole else None
    time = records.visit_times()
    event, spans = study.event, None
    if event and event.start and records.episodes is not None:
        spans = read_spans(records, event)
    if not with_events:
        event, study = None, study.model_copy(update={"event": None})
    covariates, changes = read_covariates(records, names, time, kinds, spans)
    events = ends = None
    if event is not None:
        if event.times:
            events = read_event_columns(records, event, time)
        elif event.start is None:
            events = read_events(records, event, time, study.seed)
            events = cut.censor(events) if cut else events
        elif spans is None:
            raise InputError("data.episodes: event.start needs this table. Give it.")
        else:
            events = read_episodes(records, event, spans)
        if event.ends_visits and records.whole:  # A few subjects may not show what is terminal.
            ends = terminal_times(event, events, len(records.ids))
    entry = _entries(records, events, spans, time)
    for name, own in changes.items():
        settle_late(records, name, own, entry)
    series = {marker.name: read_marker(records, marker, time, ends) for marker in study.markers}

    kept, renumbered = records.kept, np.cumsum(records.kept) - 1
    records.ledger.count("subjects", "kept", "subjects", int(kept.sum()), always=True)
    covariates = with_changes(records, covariates[kept].reset_index(drop=True), changes, entry)
    if event is not None and events is not None:
        _note_visits_after_censoring(records, ends, events, series)
        events = events[kept[events["subject"]]].reset_index(drop=True)
        events["subject"] = renumbered[events["subject"]]
        if records.whole:
            count_events(records, event, events)
    if scalings is None:
        for name in covariates.select_dtypes("category").columns.difference(list(changes)):
            covariates[name] = covariates[name].cat.remove_unused_categories()
        covariates = with_reference_first(study, covariates)
        examine(records, study, covariates, series, events)
        scalings = {m.name: scaling_of(m, series[m.name]) for m in study.markers}
    refuse(records.ledger.problems)

    episodes = None if events is None else episodes_of(events)
    measurements = {
        marker.name: rescale(rows, scalings.get(marker.name, Scaling()))
        .filter([*MEASUREMENT_COLUMNS, *marker.family.column_keys])
        .assign(subject=renumbered[rows["subject"]])
        for marker, rows in zip(study.markers, series.values(), strict=True)
    }
    notes = tuple(records.ledger.counts), tuple(records.ledger.cautions)
    conditions = judge_conditions(study, records.unfiltered) if records.whole else {}
    parts = records.ids[kept], covariates, measurements, episodes, dict(scalings)
    calendar = events[["followed", "ongoing"]] if cut and events is not None else None
    return Trial(*parts, *notes, conditions, bool(event and event.has_histories), calendar)


def _entries(
    records: Records, events: pd.DataFrame | None, spans: pd.DataFrame | None, time: Values
) -> Floats:
    """When each subject's follow-up starts. With no event, that is at their first visit."""
    if events is not None:
        first = events["entry"].groupby(events["subject"]).min()
    elif spans is not None:
        first = spans["start"].groupby(spans["subject"]).min()
    else:
        first = pd.Series(time.numbers).groupby(records.visits.subject).min().clip(lower=0)
    return first.reindex(range(len(records.ids))).fillna(np.inf).to_numpy()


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
    records: Records, ends: Floats | None, events: pd.DataFrame, series: Mapping[str, pd.DataFrame]
) -> None:
    if ends is not None:
        last = events.get("stop", events["lower"]).groupby(events["subject"]).max()
        censored_at = np.where(np.isinf(ends), last.reindex(range(len(ends))), np.nan) * (1 + SAME)
        for name, rows in series.items():
            late = rows["subject"][rows["time"] > censored_at[rows["subject"]]].to_numpy()
            records.note(name, "kept though after the subject's censoring time", "rows", late)

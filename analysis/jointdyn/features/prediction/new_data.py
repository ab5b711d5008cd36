"""Data for a finished fit: read as its own trial was, or else refused."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from jointdyn.data.changes import changing_problems
from jointdyn.data.covariates import Open
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Ledger
from jointdyn.data.prepare import Given, given_tables, kinds_of, prepare_new, used_columns
from jointdyn.data.table import read_table
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.features.prediction.histories import as_fitted
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.joint import JointModel
from jointdyn.study.conditions import WITHHELD, conditions_in, is_expression
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import listing, nearest, refuse
from jointdyn.study.schema import Study
from jointdyn.study.section import Section
from jointdyn.study.source import TABLES
from jointdyn.study.variants import override

_VISITS_WHERE = "data.visits_where"


def new_subjects(
    model: JointModel,
    visits: Given | None,
    subjects: Given | None,
    conditions: Mapping[str, str],
    episodes: Given | None = None,
    with_history: bool = False,
) -> Trial:
    """`conditions` replace the fit's own, by key. An empty one chooses every row."""
    stated = _expressions(model.study)
    refuse(
        f"conditions: {key!r} is not a key that reads rows. {nearest(key, stated)}"
        for key in conditions
        if key not in stated
    )
    tables = given_tables(visits, subjects, episodes)
    if visits is None and (model.markers or model.study.data.varying or not tables):
        raise InputError("visits: give the new subjects' table, with the columns of the trial's.")
    if episodes is not None and not (model.study.event and model.study.event.start):
        raise InputError("episodes: this fit read no start-stop rows. Leave the table out.")
    for role in (role for role in TABLES if role not in tables):
        del stated[f"data.{role}_where"]
    refuse(
        f"{key} may name subjects, so bundles and fits of jointdyn 0.2.0 do not hold it. To state "
        f"it again, {_how_to_give(key)}"
        for key, text in stated.items()
        if text == WITHHELD and key not in conditions
    )
    study = override(model.study, {key: text or None for key, text in conditions.items()})
    if episodes is None and visits is not None and study.data.time:
        # What changed by episode in the trial may be given at these subjects' visits.
        varying = [*study.data.varying, *model.facts.get("changing", [])]
        study = study.model_copy(
            update={"data": study.data.model_copy(update={"varying": varying})}
        )
    try:
        kinds = dict(model.facts["kinds"])
        kinds |= {x.column: Open(kinds[x.column]) for x in model.centres if kinds[x.column]}
        given = (study, visits, subjects, episodes)
        trial = prepare_new(*given, scalings=model.scalings, kinds=kinds, with_events=with_history)
    except InputError as error:
        filters = [key for key in stated if key.endswith("where") and key in str(error)]
        if not filters:
            raise
        advice = f"If this table needs another filter than the fit's, {_how_to_give(filters[0])}"
        raise InputError(f"{error}\n{advice}") from None
    refuse(changing_problems(study, trial.covariates))
    if (
        visits is not None
        and model.facts.get("filters_unknown")
        and _VISITS_WHERE not in conditions
    ):
        _doubt_rows(model, visits)
    if with_history and study.event:
        return as_fitted(Scheme.of_parts(model.causes), trial, list(study.event.causes or ()))
    return trial


def require_same_reading(model: JointModel, trial: Trial) -> None:
    """That a prepared trial means by each marker and covariate what the fit did."""
    kinds, fitted = kinds_of(trial), model.facts["kinds"]
    conditions = conditions_in(model.study.model_dump(include={"data", "markers", "event"}))
    others = [name for name, own in model.scalings.items() if trial.scalings.get(name) != own]
    others += [
        name
        for name in covariate_names(model.study)
        if name not in kinds or (kinds[name] is None) != (fitted[name] is None)
    ]
    others += [text for text in conditions if text not in trial.conditions]
    if others:
        raise InputError(
            f"trial: it is not the one that was fitted, and differs in {listing(others)}. Give "
            "`jointdyn.check(study).trial`, with the fit's `variant` or `scenario` if it has one."
        )


def _expressions(study: Study) -> dict[str, object]:
    sections: list[tuple[str, Section]] = [("data", study.data)]
    sections += [(marker.name, marker) for marker in study.markers]
    every = {f"{name}.{key}": value for name, section in sections for key, value in section}
    return {key: value for key, value in every.items() if is_expression(f".{key}")}


def _how_to_give(key: str) -> str:
    none = " Leave CONDITION empty if every row is to be read." if key.endswith("where") else ""
    return f"give `--condition '{key}=CONDITION'` (in Python, `conditions=`).{none}"


def _doubt_rows(model: JointModel, visits: Given) -> None:
    """A filter that chose among a subject's rows read a column that differs between them."""
    data, source = model.study.data, visits if isinstance(visits, pd.DataFrame) else Path(visits)
    header = read_table(source, "visits", {data.id}, data, Ledger()).header
    table = read_table(source, "visits", set(header), data, Ledger())
    used = {plain_name(name) for name in (*used_columns(model.study), *model.facts["kinds"])}
    subject = table.column(data.id, "data.id").codes
    varying = [
        column.name
        for column in table.columns
        if plain_name(column.name) not in used
        and pd.Series(column.codes).groupby(subject).nunique().max() > 1
    ]
    unknown = "jointdyn 0.2.0 stored this fit without its row filters, and no record of them is "
    unknown += "beside it in steps/."
    remedy = f"To say which rows count, {_how_to_give(_VISITS_WHERE)}"
    if varying:
        raise InputError(
            f"{table.origin.name}: {unknown} A subject's rows differ in {listing(varying)}, so "
            f"some may be of another test. {remedy}"
        )
    warnings.warn(f"{unknown} Every row was read. {remedy}", stacklevel=5)

"""The arms of a trial, and who was in them: the baseline and follow-up tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.assessment.tables import write_table
from jointdyn.data import paths
from jointdyn.data.coarse import CROWD
from jointdyn.data.store import load_trial
from jointdyn.data.transitions import parts_on
from jointdyn.data.trial import Scaling, Trial
from jointdyn.data.variables import Fitted, Variables
from jointdyn.errors import InputError
from jointdyn.features.treatment.section import MOST_ARMS, Treatment, split, subgroup_tree
from jointdyn.features.treatment.validation import quantity_problems
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.standing import last_events
from jointdyn.study.formulas import centre_names
from jointdyn.study.messages import listing, refuse
from jointdyn.study.schema import Study
from jointdyn.study.syntax import variables

# A mean and an SD of fewer subjects would give away their own values.
_FEWEST = 3


@dataclass(frozen=True)
class Arm:
    label: str
    value: str | float
    members: NDArray[np.bool_]


@dataclass(frozen=True)
class Subgroup:
    name: str
    level: str
    members: NDArray[np.bool_]


def _levels(column: pd.Series) -> list[Arm]:
    """In a column of numbers, each number is a level."""
    values = column.drop_duplicates().sort_values().tolist()
    labels = [str(x).upper() if isinstance(x, bool) else x for x in values]
    labels = [x if isinstance(x, str) else f"{x:.12g}" for x in labels]
    return [
        Arm(label, x, (column == x).to_numpy()) for label, x in zip(labels, values, strict=True)
    ]


def arms_of(treatment: Treatment, trial: Trial) -> list[Arm]:
    """The reference comes first."""
    column = trial.covariates[treatment.column]
    if (count := column.nunique()) > MOST_ARMS:
        raise InputError(
            f"treatment.column: {treatment.column!r} has {count:,} different values, and a "
            f"trial may have {MOST_ARMS} arms. Name the column that holds the arm."
        )
    arms = _levels(column)
    labels = [arm.label for arm in arms]
    stated = [("tipping.arms", x) for x in treatment.tipping.arms] if treatment.tipping else []
    for key, label in (("reference", treatment.reference), *stated):
        if label not in labels:
            raise InputError(
                f"treatment.{key}: nobody has {label!r} in the column {treatment.column!r}. "
                f"Use one of {listing(labels, MOST_ARMS)}."
            )
    return sorted(arms, key=lambda arm: arm.label != treatment.reference)


def subgroups_of(treatment: Treatment, trial: Trial) -> list[Subgroup]:
    """Each level of each stated subgroup. A variant may not have read its columns."""
    table, found = trial.covariates, []
    for text in dict.fromkeys(treatment.subgroups):
        if {*variables(tree := subgroup_tree(text))} <= {*table}:
            values = Variables({}, fitted=Fitted(table, table)).value(tree, table)
            if np.ndim(values) > 1 or pd.Series(values).nunique() > MOST_ARMS:
                raise InputError(
                    f"treatment.subgroups: {text!r} has over {MOST_ARMS} different values. Give a "
                    "condition, such as `age >= 65`."
                )
            levels = (x for x in _levels(pd.Series(values)) if x.members.any())
            found += [Subgroup(text, level.label, level.members) for level in levels]
    return found


def check_arms(study: Study, trial: Trial) -> None:
    """What only the data can show to be wrong with the `treatment` section."""
    treatment = study.treatment
    assert treatment is not None
    if treatment.column in paths.changing(trial.covariates):
        raise InputError(
            f"treatment.column: {treatment.column!r} changes within subjects. Name a column that "
            "holds the arm to which each was assigned."
        )
    arms = arms_of(treatment, trial)
    if study.event and study.event.has_states:
        refuse(quantity_problems(study, treatment, parts_on(study.event, trial)))
    kind, name = split(treatment.primary_quantity or "")
    if kind == "below_limit" and not np.isfinite(trial.measurements[name]["lower_limit"]).any():
        raise InputError(f"treatment.primary_quantity: {name} has no lower limit. Give it one.")
    for group in subgroups_of(treatment, trial):
        if group.members.all():
            raise InputError(
                f"treatment.subgroups: everyone is alike in {group.name!r}. Remove it."
            )
        if group.members.sum() < CROWD or not all((group.members & x.members).any() for x in arms):
            raise InputError(
                f"treatment.subgroups: a level of {group.name!r} has under {CROWD} subjects, or "
                "none in some arm. Group its values with a condition, such as `stage >= 3`."
            )


def write_arms(study: Study, data: Path, out: Path) -> None:
    trial = load_trial(data)
    write_table(baseline_table(study, trial), out / "tables" / "baseline.csv", study)
    write_table(follow_up_table(study, trial), out / "tables" / "follow_up.csv", study)


def baseline_table(study: Study, trial: Trial) -> pd.DataFrame:
    """The covariates, and each marker's first measurement on its transformed scale."""
    assert study.treatment is not None
    columns: dict[str, Any] = {"Subjects": np.ones(len(trial), bool)}
    # A small centre's counts would give its subjects' arms.
    left_out = [study.treatment.column, *centre_names(study)]
    for name, column in paths.held(trial.covariates).drop(columns=left_out).items():
        if column.dtype == "category":
            columns |= {f"{name}: {level}": column == level for level in column.cat.categories}
        elif column.isin([0, 1]).all():
            columns[f"{name}: 1"] = column == 1
        else:
            columns[str(name)] = column
    for marker in study.markers:
        rows, scaling = trial.measurements[marker.name], trial.scalings.get(marker.name, Scaling())
        first = rows.groupby("subject")["value"].first(skipna=False).reindex(range(len(trial)))
        columns[f"First {marker.label}"] = scaling.centre + scaling.scale * first
    return pd.DataFrame(_by_arm(study.treatment, trial, columns))


def follow_up_table(study: Study, trial: Trial) -> pd.DataFrame:
    """An event between visits counts from the visit at which it was seen."""
    assert study.treatment is not None
    unit = study.data.time_unit
    columns: dict[str, Any] = {"Subjects": np.ones(len(trial), bool)}
    if study.markers:
        visits = pd.concat(trial.measurements.values()).drop_duplicates(["subject", "time"])
        each = visits.groupby("subject")["time"].agg(["size", "max"]).reindex(range(len(trial)))
        last_visit = each["max"]
        columns |= {"Visits": each["size"].fillna(0), f"Last visit ({unit})": last_visit}
    ended = np.full(len(trial), np.inf)
    scheme = Scheme.of_parts(parts_on(study.event, trial) if study.event else ())
    events = last_events(scheme, trial) if study.event else None
    if study.event and events is not None and (episodes := trial.episodes) is not None:
        seen, censored = events["upper"], events["cause"] == 0
        columns[f"Follow-up ({unit}s)"] = seen.mask(censored, events["lower"]) - events["entry"]
        for number, cause in enumerate(study.event.causes or [""], start=1):
            had = episodes["subject"][episodes["transition"] == number]
            counts = np.bincount(had, minlength=len(trial))
            columns[f"Event: {cause}" if cause else "Event"] = counts > 0
            if cause in scheme.repeating:
                columns[f"Events a subject: {cause}"] = 1.0 * counts
        columns["Censored"] = censored
        ended = seen.to_numpy() if study.event.ends_visits else ended
    for time in study.treatment.every_time:
        when = f"{unit} {time:g}"
        if events is not None:
            columns[f"{'Final event' if trial.has_histories else 'Event'} by {when}"] = seen <= time
            columns[f"Censored before {when}"] = censored & (events["lower"] < time)
        despite = ", with no event by then" if np.isfinite(ended).any() else ""
        if study.markers:
            columns[f"Last visit before {when}{despite}"] = ~(last_visit >= time) & (ended > time)
    return pd.DataFrame(_by_arm(study.treatment, trial, columns))


def _by_arm(
    treatment: Treatment, trial: Trial, columns: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    arms = arms_of(treatment, trial)
    for term, column in columns.items():
        for arm in arms:
            values = np.asarray(column)[arm.members]
            row: dict[str, Any] = dict.fromkeys(("count", "share", "mean", "sd"), np.nan)
            if values.dtype == bool:
                row |= {"count": values.sum(), "share": values.mean()}
            else:
                values = values[~np.isnan(values)]
                row["count"] = len(values)
                if len(values) >= _FEWEST:
                    row |= {"mean": values.mean(), "sd": values.std(ddof=1)}
            yield {"term": term, "arm": arm.label} | row

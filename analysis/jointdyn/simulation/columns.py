"""A simulated table's plain columns, and how it records events and a laboratory's cells."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data.grid import plain_name
from jointdyn.model.tensors import Array, Arrays
from jointdyn.simulation.design import Cohort
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Study
from jointdyn.study.source import SIMULATED

_DECREASE = ("first_decrease", "decrease_from", "decrease_fraction", "decrease_every")
_READING: tuple[str, ...] = (
    "subjects",
    "start",
    "visits_table",
    "subjects_table",
    "visits_where",
    "subjects_where",
)
_READING += ("episodes_table", "episodes_where")
_UNTRANSFORMED: dict[str, Callable[[Array], Array]] = {
    "identity": np.positive,
    "log": np.exp,
    "log10": lambda value: 10**value,
}


def flag_of(text: str) -> tuple[str, int]:
    """The column and code of a condition such as `cens == 2`. Any other is its own name."""
    found = re.fullmatch(r"\s*(\w+)\s*==?\s*(-?\d{1,9})\s*", text)
    return (found[1], int(found[2])) if found else (text, 1)


def plain_study(study: Study) -> tuple[Study, list[str]]:
    """The study with each value read from a column of its own, and the keys that had to change."""
    assert study.simulation is not None
    taken = {plain_name(name) for name in study.simulation.covariates}
    changed: list[str] = []

    def column(key: str, text: str | None, otherwise: str) -> str:
        name = text if text and re.fullmatch(r"[A-Za-z]\w*", text) else otherwise
        if key == "event.status" and re.search("cnsr|cens", name, re.IGNORECASE):
            name = otherwise
        while plain_name(name) in taken:
            name = f"{otherwise}_{len(taken)}" if name.startswith(otherwise) else otherwise
        taken.add(plain_name(name))
        if name != text:
            changed.append(key)
        return name

    def reset(prefix: str, section: Any, keys: tuple[str, ...]) -> dict[str, Any]:
        fields = type(section).model_fields
        defaults = {key: fields[key].get_default(call_default_factory=True) for key in keys}
        changed.extend(f"{prefix}.{k}" for k, x in defaults.items() if getattr(section, k) != x)
        return defaults

    data = reset("data", study.data, (*_READING, "wide", "decimal", "encoding"))
    # Changes are written as rows of the visits table, which can hold those of any design.
    moving = [name for name, covariate in study.simulation.covariates.items() if covariate.changes]
    if unlisted := [name for name in moving if name not in study.data.varying]:
        changed.append(f"{', '.join(unlisted)} outside data.varying")
    stated = [name for name in study.data.varying if name in study.simulation.covariates]
    data["varying"] = stated + unlisted
    for key in ("id", "time") if study.data.time or study.markers or moving else ("id",):
        data[key] = column(f"data.{key}", getattr(study.data, key), key)
    markers = []
    for marker in study.markers:
        keys = reset(marker.name, marker, ("where",))
        keys["value"] = column(f"{marker.name}.value", marker.value, marker.name)
        # A flag's column keeps its name and codes, unless another marker has taken it.
        flag_columns: dict[str, str] = {}
        for key in ("censored_below", "censored_above"):
            if (text := getattr(marker, key)) is not None:
                name, code = flag_of(text)
                if name not in flag_columns:
                    otherwise = f"{marker.name}_{key}"
                    flag_columns[name] = column(f"{marker.name}.{key}", name, otherwise)
                keys[key] = (
                    text if flag_columns[name] == name else f"{flag_columns[name]} == {code}"
                )
        # The model's square roots may be negative, and then no number has them.
        if marker.transform == "sqrt":
            keys |= reset(marker.name, marker, ("transform",))
            for key in ("lower_limit", "upper_limit"):
                if isinstance(limit := getattr(marker, key), float):
                    keys[key] = float(np.sqrt(limit))
        markers.append(marker.model_copy(update=keys))

    if event := study.event:
        keys = reset("event", event, (*_DECREASE, "decrease_permuted", "times"))
        used = (
            ["time", "status"] if event.status else ["time"] if event.time else ["lower", "upper"]
        )
        if event.start or event.has_histories:
            used += ["start"] + ["state"] * event.has_states + ["lower"] * bool(event.lower)
        elif event.time and event.lower:
            used += ["start", "lower"]
        elif study.simulation.entry:
            used.append("entry")
        for key in used:
            keys[key] = column(f"event.{key}", getattr(event, key), f"event_{key}")
        if "start" in used:
            changed += [] if study.data.episodes in (None, SIMULATED) else ["data.episodes"]
            data["episodes"] = SIMULATED
        if "entry" not in used:
            keys |= reset("event", event, ("entry",))
        if event.causes:
            keys["causes"] = {
                name: column(f"event.causes.{name}", text, name)
                for name, text in event.causes.items()
            }
        event = event.model_copy(update=keys)
    sections: dict[str, Any] = {
        "data": study.data.model_copy(update=data),
        "markers": markers,
        "event": event,
    }
    # A real trial's calendar is no part of one that is drawn from its model.
    sections["forecast"] = study.forecast if study.data.is_simulated else None
    return study.model_copy(update=sections), changed


def event_columns(
    event: Event, cohort: Cohort, visits: pd.DataFrame, time: Array, cause: Array
) -> Arrays:
    columns = {event.entry: cohort.entry} if event.entry else {}
    if event.time is not None:
        statuses = enumerate((event.causes or {"": str(event.status)}).values(), start=1)
        columns[event.time] = np.minimum(time, cohort.end)
        return columns | {name: (cause == number).astype(np.int64) for number, name in statuses}
    # The event is noticed at the next visit that takes place.
    after = visits["time"] >= time[visits["subject"]]
    lower = visits["time"].mask(after).groupby(visits["subject"]).max()
    upper = visits["time"].where(after).groupby(visits["subject"]).min()
    return columns | {str(event.lower): lower.to_numpy(), str(event.upper): upper.to_numpy()}


def marker_columns(marker: Marker, value: Array, taken: Array, covariates: pd.DataFrame) -> Arrays:
    """As a laboratory reports it: beyond a limit, a cell such as `<50`, and the study's flag."""

    def by_row(stated: float | str) -> Array:
        return np.full(len(value), covariates[stated] if isinstance(stated, str) else stated)

    with np.errstate(over="ignore"):
        recorded = np.where(taken, _UNTRANSFORMED[marker.transform](value), np.nan)
    further = {key: by_row(getattr(marker, key)) for key in marker.family.column_keys}
    flags = [flag_of(text) for text in (marker.censored_below, marker.censored_above) if text]
    is_zero = taken & np.isnan(value) & marker.family.has_zeros
    cells, columns = marker.family.recorded(np.where(is_zero, 0, recorded), further), {}
    for name, _ in flags:
        unflagged = min({0, 1, 2} - {code for column, code in flags if column == name})
        columns[name] = np.full(len(value), unflagged)
    for stated, flag, sign, passes in (
        (marker.lower_limit, marker.censored_below, "<", np.less),
        (marker.upper_limit, marker.censored_above, ">", np.greater),
    ):
        if stated is not None:
            limit = by_row(stated)
            beyond, cells = passes(recorded, limit), cells.astype(object)
            cells[beyond] = [f"{sign}{x}".removesuffix(".0") for x in limit[beyond].tolist()]
            if flag:
                name, code = flag_of(flag)
                columns[name][beyond] = code
    return {marker.value: cells} | columns

"""The plain columns of a simulated table, for a study that may read expressions of columns."""

import re
from typing import Any

import numpy as np

from jointdyn.data.grid import plain_name
from jointdyn.study.schema import Study

_DECREASE = ("first_decrease", "decrease_from", "decrease_fraction", "decrease_every")
_READING = ("subjects", "start", "visits_table", "subjects_table", "visits_where", "subjects_where")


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
        defaults = {key: type(section).model_fields[key].default for key in keys}
        changed.extend(f"{prefix}.{k}" for k, x in defaults.items() if getattr(section, k) != x)
        return defaults

    data = reset("data", study.data, (*_READING, "decimal", "encoding"))
    data |= {key: column(f"data.{key}", getattr(study.data, key), key) for key in ("id", "time")}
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
        keys = reset("event", event, (*_DECREASE, "decrease_permuted"))
        used = (
            ["time", "status"] if event.status else ["time"] if event.time else ["lower", "upper"]
        )
        for key in used + ["entry"] * bool(study.simulation.entry):
            keys[key] = column(f"event.{key}", getattr(event, key), f"event_{key}")
        if not study.simulation.entry:
            keys |= reset("event", event, ("entry",))
        if event.causes:
            keys["causes"] = {
                name: column(f"event.causes.{name}", text, name)
                for name, text in event.causes.items()
            }
        event = event.model_copy(update=keys)
    sections = {"data": study.data.model_copy(update=data), "markers": markers, "event": event}
    return study.model_copy(update=sections), changed

"""What a reader sees of a treatment's quantities: their names, and their values as recorded."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jointdyn.assessment.curve_words import curve_words, with_ending
from jointdyn.features.treatment.section import (
    HAZARD_RATIO,
    MEDIAN_TIME,
    RATE_RATIO,
    RESTRICTED_MEAN,
    TIME_IN,
    is_ratio,
    part_of,
    split,
)
from jointdyn.study.labels import capital
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study

_LOG_BASES = {"log": 1.0, "log10": math.log(10)}


def averaged_marker(study: Study, quantity: str) -> Marker | None:
    """The marker whose mean or median it is."""
    is_average = split(quantity)[0] in ("mean", "median")
    return next((x for x in study.markers if is_average and x.name == part_of(quantity)), None)


def log_base(study: Study, quantity: str) -> float:
    """For a logged marker's average, the factor that makes it a natural logarithm. Else 0."""
    marker = averaged_marker(study, quantity)
    return _LOG_BASES.get(marker.transform, 0.0) if marker else 0.0


def is_shown_as_ratio(study: Study, quantity: str) -> bool:
    return is_ratio(quantity) or bool(log_base(study, quantity))


def as_recorded(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """With logged markers' averages as geometric ones, and their differences as ratios."""
    if table.empty:
        return table
    base = table["quantity"].map(lambda quantity: log_base(study, quantity))
    columns = table.filter(regex=r"^(arm_|reference_|interaction_)?q\d|^margin$").astype(float)
    return table.assign(
        **{k: x.mask(base > 0, np.exp(x * base.mask(base == 0))) for k, x in columns.items()}
    )


def quantity_label(study: Study, quantity: str) -> str:
    """As in the middle of a sentence."""
    (kind, part), labels = split(quantity), with_ending(study).labels
    if marker := averaged_marker(study, quantity):
        words = f"{kind} {labels.modelled(marker)}"
        if log_base(study, quantity):
            words = f"{'geometric ' * (kind == 'mean')}{kind} {labels.with_unit(part)}"
        return words + ", had it no zeros" * marker.family.has_zeros
    for marker in (marker for marker in study.markers if marker.name == part_of(quantity)):
        words = marker.family.share_words.get(kind, "under the limit")
        return f"probability of {labels.name(part)} {words}"
    event, unit = labels.event(part or "event"), study.data.time_unit
    if not part and study.event and study.event.causes and event == "the event":
        event = "any event"
    return {
        TIME_IN: f"mean time in the state {labels.name(part)} ({unit}s)",
        RATE_RATIO: f"rate of {event}",
        RESTRICTED_MEAN: f"restricted mean time to {event} ({unit}s)",
        MEDIAN_TIME: f"median time to {event} ({unit}s)",
        HAZARD_RATIO: f"{'cause-specific ' * bool(part)}hazard of {event}",
    }.get(kind) or curve_words(study, quantity)


def measure(study: Study, quantity: str) -> str:
    if is_ratio(quantity):
        return split(quantity)[0].replace("_", " ")
    return "ratio" if log_base(study, quantity) else "difference"


def when(study: Study, quantity: str, time: float) -> str:
    accumulates = split(quantity)[0] in (HAZARD_RATIO, RATE_RATIO, RESTRICTED_MEAN, TIME_IN)
    return f"{'up to' if accumulates else 'at'} {study.data.time_unit} {time:g}"


def arm_label(study: Study, arm: object) -> str:
    """A bare number or letter would not read as an arm."""
    assert study.treatment is not None
    column = study.treatment.column
    label = study.labels.level(column, arm)
    return label if len(label) > 1 else f"{study.labels.name(column)} {label}"


def against(study: Study, arm: object) -> str:
    assert study.treatment is not None
    return f"{arm_label(study, arm)} against {arm_label(study, study.treatment.reference)}"


def effect_name(study: Study, quantity: str, arm: object) -> str:
    """The contrast at the primary time."""
    assert study.treatment is not None
    time = when(study, quantity, study.treatment.main_time)
    return f"{against(study, arm)}: {quantity_label(study, quantity)} {time}"


def subgroup_label(study: Study, name: str, level: str) -> str:
    level = {"TRUE": "yes", "FALSE": "no"}.get(level := study.labels.level(name, level), level)
    return f"{capital(study.labels.name(name))}: {level}"


def held_note(study: Study, changing: Sequence[str]) -> str:
    """What a contrast leaves out, if covariates change."""
    names = ", ".join(map(study.labels.name, changing))
    return names and (
        f"Each subject keeps the {names} that they had at entry. So what the arm does through a "
        "change in it is left out, and the curves need not match the trial's own."
    )


def shift_label(study: Study) -> str:
    """What the tipping-point analysis shifts."""
    assert study.treatment is not None
    tipping = study.treatment.tipping
    assert tipping is not None
    markers = {marker.name: study.labels.modelled(marker) for marker in study.markers}
    return markers.get(tipping.shift, tipping.shift)

"""What the tables' terms are called in figures and in the report."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jointdyn.errors import InputError
from jointdyn.study.association import is_whole, parse_term
from jointdyn.study.schema import Study

IDENTIFIED, IN_COMBINATION, FROM_PRIOR = "identified", "only in combination", "not identified"
SUPPORTED, NEGLIGIBLE, INCONCLUSIVE = "supported", "negligible", "inconclusive"
BORDERLINE, NO_VERDICT = "borderline", "no conclusion"
HOLDS, CHANGES, REVERSES = "holds", "changes", "reverses"
OWN_UNITS, PER_DAY = "own units", "per day"
RATIOS = {
    "rate": "rate ratio",
    "hazard": "hazard ratio",
    "time": "time ratio",
    "acceleration": "acceleration factor",
    "hazard and acceleration": "acceleration factor",
}
_FEATURES = {"value": "current {}", "slope": "current slope of {}", "area": "average {} so far"}


def shown_fit(primary: str, finished: Sequence[str]) -> str:
    """The fit whose details are shown: the primary one, unless that failed."""
    return primary if primary in finished or not finished else finished[0]


def term_name(study: Study, term: str) -> str:
    """An association's term in words, such as "slope of cd4" for `cd4.time`."""
    try:
        kind, name, effect = parse_term(term)
    except InputError:  # a marker or a covariate
        return study.labels.term(term)
    if effect is None:
        return _FEATURES[kind].format(study.labels.name(name))
    for marker in study.markers:
        words = {**marker.curve.effect_words, **marker.family.effect_words}
        if marker.name == name and effect in words:
            is_course = is_whole(term) and effect in marker.family.curves
            return "current " * is_course + words[effect].format(study.labels.name(name))
    return term


def target_name(study: Study, finding: Mapping[str, Any] | Any) -> str:
    """What a finding's term acts on: a quantity of a marker's mean, or a cause of the event."""
    if finding["outcome"].partition(".")[0] == "event":
        return study.labels.event(finding["outcome"])
    return term_name(study, finding["parameter"].partition(":")[0])


@dataclass(frozen=True)
class Units:
    """Of a term that is in a marker's units. scale: the marker's transform, or else its link."""

    marker: str
    scale: str
    per_time: bool


def units_of(study: Study, term: str) -> Units | None:
    for marker in study.markers:
        name = re.escape(marker.name)
        level = rf"{name}(\.Intercept)?|(value|area|change)\({name}(,[^)]*)?\)"
        if found := re.fullmatch(rf"({level}|(?P<slope>slope\({name}\)|{name}\.time))(:.*)?", term):
            scale = marker.transform if marker.family.link == "identity" else marker.family.link
            scale = "log10" if scale == "identity" and marker.curve.is_read_as_log10 else scale
            return Units(marker.name, scale, bool(found["slope"]))
    return None


def doubling(study: Study, term: str) -> float | None:
    """If a term is a logarithm, how far it rises when what it is the logarithm of doubles."""
    if units := units_of(study, term):
        scale = "" if units.per_time else units.scale
    elif found := re.fullmatch(r"(log|log10)\([^():]+\)|(?:value\()?\w+\.(log)_\w+\)?", term):
        scale = found[1] or found[2]
    else:
        return None
    return {"log": math.log(2), "log10": math.log10(2)}.get(scale)


def amount(study: Study, term: str, size: str) -> str:
    """A change of a term by `size`, with its units: "10 mm" or "0.1 a month on the log scale"."""
    if not (units := units_of(study, term)):
        return f"{size} {study.labels.unit(term.strip('`'))}".strip()
    speed = f" per {study.data.time_unit}" * units.per_time
    if units.scale == "identity":
        return f"{size} {study.labels.unit(units.marker)}".strip() + speed
    return f"{size}{speed} on the {units.scale.replace('sqrt', 'square-root')} scale"


def finding_name(study: Study, finding: Mapping[str, Any] | Any) -> str:
    if finding["scale"] == OWN_UNITS:
        return finding["parameter"]
    term = term_name(study, finding["term"])
    return f"{term} \N{RIGHTWARDS ARROW} {target_name(study, finding)}"


def measure_name(scale: str) -> str:
    """What a finding's estimate is, once any ratio has been taken out of its logarithm."""
    if scale == OWN_UNITS:
        return "estimate, in its own units"
    if scale == PER_DAY:
        return "decay rate a day"
    return f"{RATIOS.get(scale, 'relative change of the rate')} per SD"

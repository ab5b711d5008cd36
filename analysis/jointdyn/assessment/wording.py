"""What the tables' terms are called in figures and in the report."""

from collections.abc import Mapping, Sequence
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
        return term
    if effect is None:
        return _FEATURES[kind].format(name)
    for marker in study.markers:
        words = {**marker.curve.effect_words, **marker.family.effect_words}
        if marker.name == name and effect in words:
            is_course = is_whole(term) and effect in marker.family.curves
            return "current " * is_course + words[effect].format(name)
    return term


def target_name(study: Study, finding: Mapping[str, Any] | Any) -> str:
    """What a finding's term acts on: a quantity of a marker's mean, or a cause of the event."""
    if finding["outcome"].partition(".")[0] == "event":
        return cause_name(finding["outcome"])
    return term_name(study, finding["parameter"].partition(":")[0])


def cause_name(cause: str) -> str:
    return cause.removeprefix("event.").replace("_", " ")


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

"""What the tables' terms are called in figures and in the report."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jointdyn.errors import InputError
from jointdyn.features.treatment.wording import effect_name
from jointdyn.study.association import Link, Transform, split_term, with_effect_quoted
from jointdyn.study.schema import Study
from jointdyn.study.source import DAYS_IN

IDENTIFIED, IN_COMBINATION, FROM_PRIOR = "identified", "only in combination", "not identified"
SUPPORTED, NEGLIGIBLE, INCONCLUSIVE = "supported", "negligible", "inconclusive"
BORDERLINE, NO_VERDICT = "borderline", "no conclusion"
HOLDS, CHANGES, REVERSES = "holds", "changes", "reverses"
AVERAGED, FURTHER = "averaged", "further"
OWN_UNITS, PER_DAY = "own units", "per day"
# The outcome of a finding that is the treatment's effect, and its scales.
TREATMENT = "treatment"
MARGINAL_HAZARD, RATIO, DIFFERENCE = "marginal hazard", "ratio", "difference"
RATIOS = {
    MARGINAL_HAZARD: "hazard ratio",
    RATIO: "ratio",
    "rate": "rate ratio",
    "hazard": "hazard ratio",
    "time": "time ratio",
    "acceleration": "acceleration factor",
    "hazard and acceleration": "acceleration factor",
}
# As it is now, and as it was a while earlier.
_FEATURES = {
    "value": ("current {}", "value of {}"),
    "slope": ("current slope of {}", "slope of {}"),
    "acceleration": ("current acceleration of {}", "acceleration of {}"),
    "area": ("average {} so far", "average {} until"),
    "change": ("change in {} since the start", "change in {} until"),
}
_OVER = {"slope": "slope of", "area": "average", "change": "change in"}
_TRANSFORMS: dict[Transform, str] = {
    **{"exp": "exponential", "sqrt": "square root", "abs": "size", "dexpit": "expit's derivative"},
    **{2.0: "square", 3.0: "cube", -1.0: "reciprocal"},
}


def shown_fit(primary: str, finished: Sequence[str]) -> str:
    """The fit whose details are shown: the primary one, unless that failed."""
    return primary if primary in finished or not finished else finished[0]


def term_name(study: Study, term: str) -> str:
    """An association's term in words, such as "slope of cd4" for `cd4.time`."""
    links, column = _parts(study, term)
    words = [_link_name(study, link) for link in links]
    return " \N{MULTIPLICATION SIGN} ".join(words + [study.labels.term(column)] * bool(column))


def _parts(study: Study, term: str) -> tuple[tuple[Link, ...], str]:
    """A marker or a covariate has no links, even if its name holds a dot."""
    try:
        links, column = split_term(with_effect_quoted(term, study.markers))
    except InputError:
        return (), term
    is_known = {link.marker for link in links} <= {marker.name for marker in study.markers}
    return (links, column) if is_known else ((), term)


def _link_name(study: Study, link: Link) -> str:
    def length(time: float) -> str:
        return f"{time:g} {study.data.time_unit}{'s' * (time != 1)}"

    marker = next(marker for marker in study.markers if marker.name == link.marker)
    name = study.labels.name(link.marker)
    if link.effect:
        known = {**marker.curve.effect_words, **marker.family.effect_words}
        name = known[link.effect].format(name) if link.effect in known else str(link.plain)
    if link.effect and link.effect not in (marker.family.curves if link.whole else ()):
        words = name
    elif link.over == math.inf:
        words = f"slope of {name} from the start" + " to" * bool(link.lag)
    elif link.over:
        window = (
            f"{length(link.over)} to"
            if link.lag
            else f"last {length(link.over)}".replace(" 1 ", " ")
        )
        words = f"{_OVER[link.kind]} {name} over the {window}"
    else:
        words = _FEATURES["value" if link.whole else link.kind][bool(link.lag)].format(name)
    words += f" {length(link.lag)} earlier" if link.lag else ""
    for x in link.transforms:
        words = (
            f"{_TRANSFORMS.get(x) or (x if isinstance(x, str) else f'power {x:g}')} of the {words}"
        )
    return words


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
    links, _ = _parts(study, term)
    link = links[0] if links else Link("value", term)
    if links[1:] or link.transforms or link.kind == "acceleration":
        return None
    for marker in study.markers:
        if marker.name == link.marker and link.effect in (None, "Intercept", "time"):
            scale = marker.transform if marker.family.link == "identity" else marker.family.link
            scale = "log10" if scale == "identity" and marker.curve.is_read_as_log10 else scale
            return Units(marker.name, scale, link.kind == "slope" or link.effect == "time")
    return None


def doubling(study: Study, term: str) -> float | None:
    """If a term is a logarithm, how far it rises when what it is the logarithm of doubles."""
    links, _ = _parts(study, term)
    if units := units_of(study, term):
        scale = "" if units.per_time else units.scale
    elif len(links) == 1 and links[0].transforms:
        return None
    elif found := re.fullmatch(r"(log|log10)\([^():]+\)|(?:value\()?\w+\.(log)_\w+\)?", term):
        scale = found[1] or found[2]
    else:
        return None
    return {"log": math.log(2), "log10": math.log10(2)}.get(scale)


def amount(study: Study, term: str, size: str) -> str:
    """A change of a term by `size`, with its units: "10 mm" or "0.1 per month on the log scale"."""
    if not (units := units_of(study, term)):
        unit = study.labels.unit(term.strip("`"))
        is_one = size == "1" and unit.removesuffix("s") in DAYS_IN
        return f"{size} {unit.removesuffix('s') if is_one else unit}".strip()
    speed = f" per {study.data.time_unit}" * units.per_time
    if units.scale == "identity":
        return f"{size} {study.labels.unit(units.marker)}".strip() + speed
    return f"{size}{speed} on the {units.scale.replace('sqrt', 'square-root')} scale"


def comparison_name(study: Study, ratio: Mapping[str, Any] | Any) -> str:
    """What a row of ratios compares: "for a doubling" or "against placebo"."""
    term, change = ratio["term"], ratio.get("change")
    if change == "level":
        return f"against {study.labels.level(term.partition('[')[0].strip('`'), ratio['against'])}"
    if change == "rise":
        return f"for a rise of {amount(study, term, format(ratio['rise'], '.12g'))}"
    if change == "doubling":
        return "for a doubling"
    if ratio["kind"] == "association" and ratio["scale"] == "time":
        return "for a rise of 1 SD"
    return f"for a rise of {ratio['per']:.12g} as modelled"


def finding_name(study: Study, finding: Mapping[str, Any] | Any) -> str:
    if finding["scale"] == OWN_UNITS:
        return finding["parameter"]
    if finding["outcome"] == TREATMENT:
        return effect_name(study, finding["parameter"].partition("[")[0], finding["term"])
    term = term_name(study, finding["term"]) + ", on average" * bool(
        finding.get("reading") == AVERAGED
    )
    return f"{term} \N{RIGHTWARDS ARROW} {target_name(study, finding)}"


def measure_name(scale: str) -> str:
    """What a finding's estimate is, once any ratio has been taken out of its logarithm."""
    if scale == OWN_UNITS:
        return "estimate, in its own units"
    if scale in (MARGINAL_HAZARD, RATIO, DIFFERENCE):
        return RATIOS.get(scale, scale)
    if scale == PER_DAY:
        return "decay rate a day"
    return f"{RATIOS.get(scale, 'relative change of the rate')} per SD"

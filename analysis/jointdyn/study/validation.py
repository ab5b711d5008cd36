"""Which combinations of keys make a model, and why the others do not."""

import re
from collections.abc import Iterable, Iterator

from jointdyn.errors import InputError
from jointdyn.study.approach import PLUGGING_IN
from jointdyn.study.association import parse_term
from jointdyn.study.formulas import formula_names, is_plain_term
from jointdyn.study.messages import nearest
from jointdyn.study.parts import PHASE_FORMULAS, Event, Marker
from jointdyn.study.priors import parse_law
from jointdyn.study.schema import Study
from jointdyn.study.section import Section

FOLDER_NAME = re.compile(r"[^\W_][\w.-]{0,119}")
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_CONTINUOUS = ("error", "tails", "transform", "standardise", "lower_limit", "upper_limit")
_DECREASE = ("decrease_from", "decrease_fraction", "decrease_every", "decrease_permuted")
_TIME_SCALE = ("time_scale_covariates", "time_scale_association")
# A marker may share a name with these keys, and a dotted key then means the marker.
_RESERVED = {"time", *Study.model_fields} - {"approach", "scenarios", "replicates", "calibration"}


def unsupported(study: Study) -> Iterator[str]:
    """Every reason why this single model cannot be fitted."""
    if not FOLDER_NAME.fullmatch(study.name):
        yield "name: it names a folder, so use letters, digits, _, - and . only."
    if study.sampler.max_draws < study.sampler.draws:
        yield "sampler.max_draws: it must be at least sampler.draws."
    for pattern, law in study.priors.parameters.items():
        try:
            parse_law(law)
        except InputError as error:
            yield f"priors.parameters.{pattern}: {error}"
    for index, marker in enumerate(study.markers):
        yield from _marker_name(marker, study.markers[:index])
        yield from (f"{marker.name}.{problem}" for problem in _marker(marker, study))
    if study.event:
        yield from (f"event.{problem}" for problem in _event_times(study.event))
        yield from (f"event.{problem}" for problem in _event_model(study.event))
        yield from (f"event.{problem}" for problem in _associations(study.event, study.markers))
    yield from (f"approach: {problem}" for problem in _approach(study))


def _approach(study: Study) -> Iterator[str]:
    if study.approach == "separate" and study.event is None:
        yield "`separate` cuts the markers from the event, and there is no event. Remove the key."
    if study.approach not in PLUGGING_IN:
        return
    in_rates = {name for marker in study.markers for name in _names(marker.first_rate)}
    if not (known := [marker for marker in study.markers if marker.name in in_rates]):
        yield (
            f"`{study.approach}` plugs in a marker that is a covariate of another, and no "
            "`first_rate` names a marker. Name one there, or use joint or separate."
        )
    for marker in known if study.approach == "naive" else []:
        if marker.outcome != "continuous":
            yield (
                f"the observed values of {marker.name}, a {marker.outcome} outcome, are not on the "
                "scale of its linear predictor. Use two_step."
            )


def _stated(section: Section, keys: Iterable[str]) -> list[str]:
    """The keys that differ from their defaults."""
    fields = type(section).model_fields
    return [
        key
        for key in keys
        if getattr(section, key) != fields[key].get_default(call_default_factory=True)
    ]


def _ignored(section: Section, keys: Iterable[str], reason: str) -> Iterator[str]:
    return (f"{key}: {reason}. Remove the key." for key in _stated(section, keys))


def _marker_name(marker: Marker, earlier: list[Marker]) -> Iterator[str]:
    if not _IDENTIFIER.fullmatch(marker.name):
        yield f"markers: the name {marker.name!r} must be a letter, then letters, digits or _."
    elif marker.name in _RESERVED:
        yield f"markers: the name {marker.name!r} has a meaning of its own. Choose another."
    elif marker.name.lower() in (other.name.lower() for other in earlier):
        yield f"markers: two are named {marker.name!r}. Rename one."


def _marker(marker: Marker, study: Study) -> Iterator[str]:
    if marker.outcome != "continuous":
        reason = f"a {marker.outcome} outcome is modelled as recorded, on a linear predictor"
        yield from _ignored(marker, (*_CONTINUOUS, "beyond_limit", "mean"), reason)
    if marker.mean == "linear":
        keys = (*PHASE_FORMULAS, "rate_link", "knots")
        yield from _ignored(marker, keys, "only `mean: biexponential` uses it")
    else:
        yield from _ignored(marker, ("fixed", "random", "courses"), "only a linear mean uses it")
        if marker.standardise or marker.transform == "sqrt":
            yield (
                "mean: the biexponential describes a log load. Use `transform: log10`, or no "
                "transform for a column that is already log10, and do not standardise."
            )
    lower, upper = marker.lower_limit, marker.upper_limit
    if isinstance(lower, float) and isinstance(upper, float) and lower >= upper:
        yield "lower_limit: it must be under upper_limit."
    yield from _formulas(marker)
    if marker.mean == "biexponential":
        yield from _first_rate(marker, study.markers)


def _formulas(part: Marker | Event) -> Iterator[str]:
    for key, formula in part.formulas.items():
        try:
            if "time" in formula_names(formula) and key not in ("fixed", "random"):
                yield f"{key}: it takes baseline covariates only; `time` is for fixed and random."
        except InputError as error:
            yield f"{key}: {error}"


def _names(formula: str) -> list[str]:
    """A formula's variables; its faults are reported elsewhere."""
    try:
        return formula_names(formula)
    except InputError:
        return []


def _first_rate(marker: Marker, markers: list[Marker]) -> Iterator[str]:
    for index, other in enumerate(markers):
        if other.name not in _names(marker.first_rate):
            continue
        if index >= markers.index(marker) or other.mean != "linear":
            yield f"first_rate: {other.name} must be a linear marker listed before {marker.name}."
        elif not is_plain_term(marker.first_rate, other.name):
            yield f"first_rate: a marker can only be added, as in `{other.name} + x`."


def _event_times(event: Event) -> Iterator[str]:
    given = _stated(event, ("time", "status", "causes", "lower", "upper", "first_decrease"))
    if event.causes is not None and {"lower", "upper", "first_decrease"} & set(given):
        yield "causes: competing risks need exact or right-censored times. Give `time`."
    elif given not in (
        ["time", "status"],
        ["time", "causes"],
        ["lower", "upper"],
        ["first_decrease"],
    ):
        yield (
            "time: give `time` with either `status` or `causes`; or `lower` and `upper`; "
            f"or `first_decrease`. The file has {', '.join(given) or 'none of them'}."
        )
    if event.causes is not None:
        if len(event.causes) < 2:
            yield "causes: name two or more, or use `status` for a single one."
        for cause in event.causes:
            if not _IDENTIFIER.fullmatch(cause):
                yield f"causes: the name {cause!r} must be a letter, then letters, digits or _."
    if event.first_decrease is None:
        yield from _ignored(event, _DECREASE, "only `first_decrease` uses it")


def _event_model(event: Event) -> Iterator[str]:
    yield from _formulas(event)
    if event.model == "accelerated_failure_time":
        yield from _ignored(event, ("baseline", "knots"), "this model takes `law` instead")
        if event.causes:
            yield (
                "causes: competing risks are modelled by cause-specific hazards. "
                "Use general_hazard (with tie_scales for time ratios) or proportional_hazards."
            )
    else:
        yield from _ignored(event, ("law", "components"), "a hazard model takes `baseline` instead")
    if event.model == "general_hazard":
        yield from _general_hazard(event)
    else:
        reason = "only general_hazard has separate time and hazard scales"
        yield from _ignored(event, (*_TIME_SCALE, "tie_scales"), reason)


def _general_hazard(event: Event) -> Iterator[str]:
    if event.baseline in ("piecewise", "spline"):
        yield (
            f"baseline: a {event.baseline} baseline has its knots on an unscaled time axis, "
            "so it needs proportional_hazards."
        )
    else:
        yield from _ignored(event, ("knots",), "only piecewise and spline baselines have knots")
    if event.tie_scales:
        reason = "with tie_scales, `covariates` and `association` act on both scales"
        yield from _ignored(event, _TIME_SCALE, reason)
    elif event.baseline == "weibull":
        hazard = {*_names(event.covariates), *event.association}
        if both := hazard & {*_names(event.time_scale_covariates), *event.time_scale_association}:
            yield (
                f"baseline: under a Weibull baseline, {', '.join(sorted(both))} cannot act on both "
                "scales: only the sum g + (shape - 1) a of the two effects is identified. "
                "Keep one scale, or choose another baseline."
            )


def _associations(event: Event, markers: list[Marker]) -> Iterator[str]:
    by_name = {marker.name: marker for marker in markers}
    for key in ("association", "time_scale_association"):
        terms = getattr(event, key)
        if len({"".join(term.split()) for term in terms}) < len(terms):
            yield f"{key}: a term is repeated. Remove one."
        for term in terms:
            try:
                kind, name, effect = parse_term(term)
            except InputError as error:
                yield f"{key}: {error}"
                continue
            if name not in by_name:
                yield f"{key}: there is no marker {name!r}. {nearest(name, by_name)}"
            elif kind != "effect" and event.model != "proportional_hazards":
                yield (
                    f"{key}: {term} changes over time, which needs proportional_hazards. "
                    f"{event.model} shares random effects, written marker.effect."
                )
            elif effect and by_name[name].mean == "biexponential":
                rate = "log_rate1" if by_name[name].rate_link == "log" else "rate1"
                effects = ("log_level1", rate, "log_level2", "rate2")
                if effect not in effects:
                    yield f"{key}: {name} has no effect {effect!r}. {nearest(effect, effects)}"

"""Which combinations of keys make a model, and why the others do not."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized

from jointdyn.errors import InputError
from jointdyn.study.approach import PLUGGING_IN, known_markers
from jointdyn.study.association import is_whole, parse_term
from jointdyn.study.episodes import table_problems
from jointdyn.study.formulas import formula_names
from jointdyn.study.messages import nearest
from jointdyn.study.parts import Event, Marker, variables_of
from jointdyn.study.priors import parse_law
from jointdyn.study.schema import Study
from jointdyn.study.section import Section

FOLDER_NAME = re.compile(r"[^\W_][\w.-]{0,119}")
_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_LIMITS = ("lower_limit", "upper_limit", "censored_below", "censored_above")
# These act on the data whatever the model, so no variant's use of one excuses it in another.
_OF_MEASURING = ("transform", "standardise", *_LIMITS, "at_limit", "beyond_limit")
# A marker may share a name with these keys, and a dotted key then means the marker.
_RESERVED = {"time", *Study.model_fields} - {"approach", "scenarios", "replicates", "calibration"}


def unsupported(study: Study) -> Iterator[str]:
    """Every reason why this single model cannot be fitted."""
    if not FOLDER_NAME.fullmatch(study.name):
        yield "name: it names a folder, so use letters, digits, _, - and . only."
    if not study.markers and study.event is None:
        yield "markers: there is nothing to model. Give `markers`, an `event`, or both."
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
    yield from table_problems(study)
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
    if not (known := known_markers(study)):
        yield (
            f"`{study.approach}` plugs in a marker that is a covariate of another, and no "
            "`first_rate` or `mean` names a marker. Name one there, or use joint or separate."
        )
    for marker in known:
        if any(other.name in marker.inputs for other in known):
            yield f"{marker.name} is plugged in, so its own mean cannot hold a marker. Use joint."
    for marker in known if study.approach == "naive" else []:
        if not marker.family.measures_mean:
            yield (
                f"the observed values of {marker.name}, a {marker.outcome} outcome, are not on the "
                "scale of its linear predictor. Use two_step."
            )
    own = tuple(f"{marker.name}.{name}" for marker in known for name in marker.family.curves)
    for terms in study.event.associations.values() if study.event else []:
        for term in (x for x in terms if x.strip().removeprefix("value(").startswith(own)):
            yield f"`{study.approach}` plugs in a marker's mean alone, so {term} needs joint."


def _stated(section: Section, keys: Iterable[str]) -> list[str]:
    """The keys that differ from their defaults."""
    fields = type(section).model_fields
    return [
        key
        for key in keys
        if getattr(section, key) != fields[key].get_default(call_default_factory=True)
    ]


def ignored_keys(study: Study, models: Mapping[str, Study]) -> Iterator[str]:
    """Each stated key that has no use in any of the study's `models` that has its value."""
    # Only a study that was written out in full, as a manifest's is, has both of these.
    in_full = {"replicates", "calibration"} <= study.model_fields_set
    # A default counts too: `law: lognormal` does not make a hazard model lognormal.
    typed = {
        (name, key, repr(getattr(section, key)))
        for name, section in _sections(study).items()
        for key in (() if in_full else section.model_fields_set)
    }
    used, idle = set(), []
    for label, model in models.items():
        for name, section in _sections(model).items():
            reasons = section.idle_keys()
            for key, value in _settings(section, reasons):
                setting = (name, key, repr(value))
                if key not in reasons:
                    used.add(setting)
                elif "." in key or (
                    value is not None and (setting in typed or _stated(section, [key]))
                ):
                    idle.append((setting, label, f"{name}.{key}: {reasons[key]}. Remove the key."))
    return located(((label, why) for setting, label, why in idle if setting not in used), models)


def _settings(section: Section, idle: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    """Each key with its value, and each entry of a mapping that is in use."""
    for key, value in section:
        yield key, value
        if isinstance(value, dict) and key not in idle:
            yield from ((f"{key}.{entry}", None) for entry in value)


def located(problems: Iterable[tuple[str, str]], models: Sized) -> Iterator[str]:
    """From pairs of a model's name and a problem. One that not all models have names them."""
    where: dict[str, list[str]] = {}
    for name, problem in problems:
        where.setdefault(problem, []).append(name)
    for problem, names in where.items():
        yield problem if len(names) >= len(models) else f"{problem} (In {', '.join(names)}.)"


def _sections(study: Study) -> dict[str, Marker | Event]:
    return {m.name: m for m in study.markers} | ({"event": study.event} if study.event else {})


def _marker_name(marker: Marker, earlier: list[Marker]) -> Iterator[str]:
    if not _IDENTIFIER.fullmatch(marker.name):
        yield f"markers: the name {marker.name!r} must be a letter, then letters, digits or _."
    elif marker.name in _RESERVED:
        yield f"markers: the name {marker.name!r} has a meaning of its own. Choose another."
    elif marker.name.lower() in (other.name.lower() for other in earlier):
        yield f"markers: two are named {marker.name!r}. Rename one."


def _marker(marker: Marker, study: Study) -> Iterator[str]:
    curve = marker.curve
    if not marker.family.has_cdf:
        reason = f"a {marker.outcome} outcome is modelled as recorded, on a linear predictor"
        keys = _stated(marker, _OF_MEASURING) + ["mean"] * (not curve.takes_links)
        yield from (f"{key}: {reason}. Remove the key." for key in keys)
    lower, upper = marker.lower_limit, marker.upper_limit
    if isinstance(lower, float) and isinstance(upper, float) and lower >= upper:
        yield "lower_limit: it must be under upper_limit."
    faults = list(_formulas(marker.formulas, marker.timed_keys))
    yield from faults or marker.family.problems()
    for key, formula in () if faults else marker.sd_formulas.items():
        if not re.fullmatch(r"C\((`[^`]+`|\w+)\)", formula):
            yield f"{key}: give the name of one column, such as arm."
    named = {other.name: other for other in study.markers if other.name in marker.inputs}
    yield from curve.problems(study.markers[: study.markers.index(marker)], named)


def _formulas(formulas: dict[str, str], timed: Sequence[str] = ()) -> Iterator[str]:
    for key, formula in formulas.items():
        try:
            if "time" in formula_names(formula) and key not in timed:
                yield f"{key}: it takes baseline covariates only; `time` is for fixed and random."
        except InputError as error:
            yield f"{key}: {error}"


def _event_times(event: Event) -> Iterator[str]:
    given = _stated(event, ("time", "status", "causes", "lower", "upper", "first_decrease"))
    if event.causes is not None and {"upper", "first_decrease"} & set(given):
        yield (
            "causes: give `time`, when the event was seen or follow-up ended. If it came between "
            "visits, give the last visit without it in `lower`."
        )
    elif given not in (
        ["time", "status"],
        ["time", "causes"],
        ["time", "status", "lower"],
        ["time", "causes", "lower"],
        ["lower", "upper"],
        ["first_decrease"],
    ):
        yield (
            "time: give `time` with either `status` or `causes`; or `lower` and `upper`; "
            f"or `first_decrease`. The file has {', '.join(given) or 'none of them'}."
        )
    if event.causes is not None:
        if len(event.causes) < 2 - event.has_histories:
            yield "causes: name two or more, or use `status` for a single one."
        for cause in event.causes:
            if not _IDENTIFIER.fullmatch(cause):
                yield f"causes: the name {cause!r} must be a letter, then letters, digits or _."


def _event_model(event: Event) -> Iterator[str]:
    yield from _formulas(event.formulas)
    problems: list[str] = []
    for part in event.parts:
        formulas = event.formulas | {"covariates": part.covariates}
        problems += part.problems({key: variables_of(x) for key, x in formulas.items()})
    yield from dict.fromkeys(problems)


def _associations(event: Event, markers: list[Marker]) -> Iterator[str]:
    by_name = {marker.name: marker for marker in markers}
    for key, terms in event.associations.items():
        if len({"".join(term.split()) for term in terms}) < len(terms):
            yield f"{key}: a term is repeated. Remove one."
        for term in terms:
            try:
                kind, name, effect = parse_term(term)
            except InputError as error:
                yield f"{key}: {error}"
                continue
            if name not in by_name:
                hint = nearest(name, by_name) if markers else "With no markers, give `[]`."
                yield f"{key}: there is no marker {name!r}. {hint}"
            elif kind != "effect" or (is_whole(term) and effect in by_name[name].family.curves):
                if not event.part.takes_courses:
                    yield (
                        f"{key}: {term} changes over time, which needs proportional_hazards. "
                        f"{event.model} shares random effects, written marker.effect."
                    )
            elif effect and effect not in (effects := by_name[name].effect_names or [effect]):
                yield f"{key}: {name} has no effect {effect!r}. {nearest(effect, effects)}"
            elif is_whole(term) and effect not in by_name[name].curve.whole_values:
                yield f"{key}: {effect} is no constant of a nonlinear mean. Write {name}.{effect}."
            elif is_whole(term) and f"{name}.{effect}" in map(str.strip, terms):
                yield f"{key}: {term} already holds {name}.{effect}. Remove one."

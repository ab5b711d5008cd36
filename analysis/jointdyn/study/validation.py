"""Which combinations of keys make a model, and why the others do not."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized

from jointdyn.errors import InputError
from jointdyn.study.approach import PLUGGING_IN, known_markers
from jointdyn.study.association import Link, read_term, tight
from jointdyn.study.episodes import table_problems
from jointdyn.study.formulas import BY_SUBJECT, formula_names, has_loose_jump, read_formula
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
_SHARED = {"approach", "scenarios", "replicates", "calibration", "labels", "forecast", "power"}
_RESERVED = {"time", *Study.model_fields} - _SHARED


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
    for marker in known if study.approach == "two_step" else []:
        if any(_has_centres(formula) for formula in marker.formulas.values()):
            yield f"`two_step` cannot plug in {marker.name} with its centres' effects. Use joint."
    own = tuple(f"{marker.name}.{name}" for marker in known for name in marker.family.curves)
    for terms in study.event.associations.values() if study.event else []:
        for term in (x for x in terms if any(re.search(rf"\b{re.escape(y)}", x) for y in own)):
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
    faults = list(_formulas(marker.formulas, marker.timed_keys, curve.centre_keys))
    yield from faults or marker.family.problems()
    for key, formula in () if faults else marker.sd_formulas.items():
        if not re.fullmatch(r"C\((`[^`]+`|\w+)\)", formula):
            yield f"{key}: give the name of one column, such as arm."
    named = {other.name: other for other in study.markers if other.name in marker.inputs}
    yield from curve.problems(study.markers[: study.markers.index(marker)], named)


def _formulas(
    formulas: dict[str, str], timed: Sequence[str], of_centres: Sequence[str]
) -> Iterator[str]:
    for key, formula in formulas.items():
        try:
            if "time" in formula_names(formula) and key not in timed:
                yield (
                    f"{key}: it takes baseline covariates only; `time` is for fixed and random, "
                    "and for the covariates of proportional_hazards."
                )
            if _has_centres(formula) and key not in of_centres:
                yield f"{key}: {BY_SUBJECT}."
        except InputError as error:
            yield f"{key}: {error}"


def _has_centres(formula: str) -> bool:
    return bool(variables_of(formula) and read_formula(formula).groups)


def _jumps(key: str, formula: str) -> Iterator[str]:
    """An integral can be cut only where every subject's hazard jumps."""
    if variables_of(formula) and has_loose_jump(formula):
        yield (
            f"{key}: compare time with a number, as in I(time > 2). For a change at each subject's "
            "own time, give a covariate that changes."
        )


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
    own = [key for key in event.formulas if key.startswith("covariates")]
    yield from _formulas(event.formulas, own * event.part.takes_courses, own)
    yield from (why for key in own for why in _jumps(key, event.formulas[key]))
    strata = event.stratum_columns
    if len({*strata} - {"time", ""}) < len(strata) or re.search(r"[+*:(`]", "".join(strata)):
        yield "strata: give a column, or a list of different ones, as in [region, stage]."
    problems: list[str] = []
    for part in event.parts:
        formulas = event.formulas | {"covariates": part.covariates}
        problems += part.problems({key: variables_of(x) for key, x in formulas.items()})
    yield from dict.fromkeys(problems)


def _associations(event: Event, markers: list[Marker]) -> Iterator[str]:
    by_name = {marker.name: marker for marker in markers}
    for key, terms in event.associations.items():
        read = []
        for text in terms:
            try:
                read.append(term := read_term(text))
            except InputError as error:
                yield f"{key}: {error}"
                continue
            yield from _jumps(key, term.by or "1")
            if term.by and "time" in variables_of(term.by) and not event.part.takes_courses:
                yield f"{key}: {text} changes over time, which needs proportional_hazards."
            if taken := by_name.keys() & set(variables_of(term.by or "1")):
                yield f"{key}: in {text}, write value({taken.pop()}) for the marker's course."
        if len({(term.key, tight(term.by)) for term in read}) < len(read):
            yield f"{key}: a term is repeated. Remove one."
        links = [link for term in read for link in term.links]
        for link in dict.fromkeys(links):
            if link.marker not in by_name:
                hint = nearest(link.marker, by_name) if markers else "With no markers, give `[]`."
                yield f"{key}: there is no marker {link.marker!r}. {hint}"
            else:
                yield from (f"{key}: {x}" for x in _link(link, by_name[link.marker], event, links))


def _link(link: Link, marker: Marker, event: Event, others: list[Link]) -> Iterator[str]:
    name, effect = link.marker, link.effect
    if not effect or (link.whole and effect in marker.family.curves):
        if not event.part.takes_courses:
            yield (
                f"{link} changes over time, which needs proportional_hazards. "
                f"{event.model} shares random effects, written marker.effect."
            )
    elif effect not in (effects := marker.effect_names or [effect]):
        yield f"{name} has no effect {effect!r}. {nearest(effect, effects)}"
    elif link.whole and effect not in marker.curve.whole_values:
        yield f"{effect} is no constant of a nonlinear mean. Write {name}.{effect}."
    elif link.whole and Link("effect", name, effect) in others:
        yield f"{link} already holds {name}.{effect}. Remove one."
    elif link.lag:
        yield f"{name}.{effect} does not change over time. Remove the lag."

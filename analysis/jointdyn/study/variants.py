"""The fits that a study asks for, each as a study of one model."""

import copy
import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

from jointdyn.errors import InputError
from jointdyn.study.approach import users_of
from jointdyn.study.conditions import is_private
from jointdyn.study.messages import nearest, refuse
from jointdyn.study.parsing import validate
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study
from jointdyn.study.validation import FOLDER_NAME, located, unsupported

MAX_FITS = 256
_FREE_MAPPINGS = ("parameters", "causes", "levels")
_BY_TRANSITION = ("event.covariates.", "event.association.", "event.clock.")
_ONE_FIT: dict[str, Any] = {"variants": {}, "primary": None, "scenarios": {}}

Changes = Mapping[str, Any]


def fits(study: Study) -> dict[str, Study]:
    """The crossed variants by name. With no variants, the one fit is `main`."""
    axes = [axis(key, values) for key, values in study.variants.items()]
    if math.prod(map(len, axes)) > MAX_FITS:
        raise InputError(f"variants: they cross into more than {MAX_FITS} fits. Split the study.")
    found: dict[str, Study] = {}
    for choice in itertools.product(*axes):
        name = "-".join(label for label, _ in choice) or "main"
        if not FOLDER_NAME.fullmatch(name) or name.casefold() in map(str.casefold, found):
            raise InputError(
                f"variants: {name!r} cannot name a fit's folder, or names two fits. Give the axis "
                "labels of letters, digits and _, as in `axis: {label: {key: value}}`."
            )
        changes = {key: value for _, overrides in choice for key, value in overrides.items()}
        found[name] = override(study, changes, f"variant {name}: " if choice else "")
    refuse(located(((name, why) for name in found for why in unsupported(found[name])), found))
    return found


def primary_fit(study: Study) -> str:
    """The name of the fit that conclusions rest on: the declared one, or else the first."""
    names = list(fits(study))
    if study.primary is None or study.primary in names:
        return study.primary or names[0]
    # A study file of 0.2.0 spells out the listed values that are now numbered.
    axes = [map(label_of, v) if isinstance(v, list) else v for v in study.variants.values()]
    spelt = dict(zip(("-".join(map(str, x)) for x in itertools.product(*axes)), names, strict=True))
    if study.primary not in spelt:
        raise InputError(f"primary: no fit is {study.primary!r}. {nearest(study.primary, names)}")
    return spelt[study.primary]


def course_fits(study: Study) -> dict[str, Study]:
    """Each marker alone under each of its `courses`, named like `cd4-linear`."""
    found = {}
    for marker in study.markers:
        if not marker.curve.is_linear:  # Its `courses` may be stated for a variant that is.
            forms = (m for fit in fits(study).values() for m in fit.markers if m.curve.is_linear)
            marker = next((form for form in forms if form.name == marker.name), marker)
        courses = marker.curve.courses(is_covariate=bool(users_of(study, marker.name)))
        for course, keys in courses.items():
            found[f"{marker.name}-{course}"] = _alone(study, marker.model_copy(update=keys))
    return found


def override(study: Study, changes: Changes, context: str = "", section: str = "variants") -> Study:
    """The study without variants, with dotted keys such as `viral.error` set to new values."""
    mapping: dict[str, Any] = study.model_dump() | copy.deepcopy(_ONE_FIT)
    for key, value in changes.items():
        _assign(mapping, str(key), copy.deepcopy(value), section)
    if isinstance(mapping["data"], dict):
        mapping["data"]["folder"] = study.data.folder
    return validate(mapping, context)


def _assign(mapping: dict[str, Any], key: str, value: Any, section: str) -> None:
    markers = {m.get("name"): m for m in mapping["markers"] or [] if isinstance(m, dict)}
    head, _, rest = key.removeprefix("markers.").partition(".")
    node = mapping
    if is_marker := bool(head in markers and rest):
        node = markers[head]
        head, _, rest = rest.partition(".")
    elif head not in (*mapping, *markers) or head in _ONE_FIT:
        known = [*Study.model_fields, *map(str, markers)]
        raise InputError(f"{section}: {key!r} is not a key of the study. {nearest(head, known)}")
    while rest:
        if node.get(head) is None:
            node[head] = {}
        if not isinstance(node[head], dict):
            raise InputError(f"{section}: in {key!r}, {head} has no keys of its own.")
        # The keys of these mappings are the user's, and may hold dots.
        free = (head in _FREE_MAPPINGS and not is_marker) or key[: -len(rest)] in _BY_TRANSITION
        node = node[head]
        head, _, rest = (rest, "", "") if free else rest.partition(".")
    node[head] = value


def axis(key: str, values: Any) -> list[tuple[str, Changes]]:
    """Each label, with its changes."""
    if values and isinstance(values, list):
        stem = label_of(key.rpartition(".")[2])
        return [
            (f"{stem}_{place}" if is_private(key, value) else label_of(value), {key: value})
            for place, value in enumerate(values, 1)
        ]
    labelled = values.items() if isinstance(values, dict) else []
    if labelled and all(isinstance(changes, dict | None) for _, changes in labelled):
        return [(str(label), changes or {}) for label, changes in labelled]
    raise InputError(
        f"variants: {key} must be a list of values, or labels with the keys that each one changes, "
        "as in `{label: {key: value}}`."
    )


def label_of(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool | None) else str(value)
    return re.sub(r"[^\w.]+", "_", text.replace("*", "by")).strip("_.") or "none"


def _alone(study: Study, marker: Marker) -> Study:
    priors = {
        pattern: law
        for pattern, law in study.priors.parameters.items()
        if "*" in pattern.partition(".")[0] or pattern.startswith(f"{marker.name}.")
    }
    return Study(
        name=study.name,
        title=study.title,
        seed=study.seed,
        data=study.data,
        markers=[marker],
        forecast=study.forecast,
        labels=study.labels,
        time_scale=study.fixed_time_scale,
        priors=study.priors.model_copy(update={"parameters": priors}),
        sampler=study.sampler,
        comparison=study.comparison,
    )

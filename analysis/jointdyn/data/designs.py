"""Whether a study's formulas give designs that can be estimated on a trial."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from jointdyn.data.coding import Coding
from jointdyn.data.courses import Course, spike_problems
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Floats
from jointdyn.data.transitions import transition_problems
from jointdyn.data.trial import Trial, covariates_at
from jointdyn.errors import InputError
from jointdyn.model.events.base import Cause
from jointdyn.study.approach import users_of
from jointdyn.study.association import is_whole, parse_term
from jointdyn.study.formulas import formula_names, is_added_slope, matched_names
from jointdyn.study.messages import listing, nearest
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Study

MAX_EFFECTS = 50
_BLOCK_ROWS = 20_000
_TOLERANCE = 1e-7
# The formulas of a linear curve.
_OF_TIME = ("fixed", "random")

Codings = dict[tuple[str, str], Coding]  # by part and key


def design_problems(study: Study, trial: Trial) -> list[str]:
    """Terms and associations that are undefined, spiky or collinear, and too few events."""
    codings: Codings = {}
    with np.errstate(all="ignore"):
        problems = list(_formulas(study, trial, codings))
        for marker in study.markers:
            problems += [*marker.family.data_problems(trial), *_unknown_effects(marker, codings)]
        if study.event and trial.episodes is not None:
            problems += [f"event.{why}" for why in transition_problems(study.event, trial)]
            problems += _bad_family_courses(study.event, study.markers, codings, trial)
            event = _on_means(study.event, study.markers)
            for term in dict.fromkeys(chain(*event.associations.values())):
                problems += _bad_association(event, term, codings, trial)
            for part in () if problems else event.parts:
                problems += _collinear_associations(part, codings, trial)
    return list(dict.fromkeys(problems))


def _unknown_effects(marker: Marker, codings: Codings) -> Iterator[str]:
    names = marker.effect_names
    if random := codings.get((marker.name, "random")):
        names = [*random.names, *marker.family.effect_names]
    for name in marker.sd_by if isinstance(marker.sd_by, dict) else ():
        if names and _tight(name) not in map(_tight, names):
            yield f"{marker.name}.sd_by: it has no effect {name!r}. {nearest(name, names)}"


def _bad_family_courses(
    event: Event, markers: list[Marker], codings: Codings, trial: Trial
) -> Iterator[str]:
    taken = {parse_term(term)[1:]: term for term in event.terms if is_whole(term)}
    for marker in markers:
        for name, curve in marker.family.curves.items():
            if not (term := taken.get((marker.name, name))):
                continue
            if not curve.effect_names:
                yield f"event: {term} needs a random effect, to tell it from the covariates' own."
            effect, stated = f"{marker.name}.{name}", event.associations.values()
            if any(term in terms and effect in map(str.strip, terms) for terms in stated):
                yield f"event: {term} already holds {marker.name}.{name}. Remove one."
            for key in (key for key in curve.formula_keys if (marker.name, key) in codings):
                coding, end = codings[marker.name, key], _end(trial)
                faults = [*spike_problems(coding, trial.covariates, end, term)]
                if names := Course.sampled(coding, trial.covariates, end).undefined():
                    faults.append(f"{listing(names, 3)} is not finite over the whole follow-up.")
                yield from (f"{marker.name}.{key}: {fault}" for fault in faults)


def _on_means(event: Event, markers: list[Marker]) -> Event:
    """Without the associations on families' own effects and courses, which no mean enters."""
    own = {
        ("effect", marker.name, name)
        for marker in markers
        for name in (*marker.family.effect_names, *marker.family.curves)
    }
    return event.keeping(lambda term: parse_term(term) not in own)


def _formulas(study: Study, trial: Trial, codings: Codings) -> Iterator[str]:
    parts = {marker.name: marker.formulas for marker in study.markers}
    timed = {(m.name, key) for m in study.markers for key in m.timed_keys}
    naming = {(m.name, key) for m in study.markers for key in m.curve.marker_keys}
    for part, formulas in (parts | {"event": study.event.formulas if study.event else {}}).items():
        for key, formula in formulas.items():
            where, names = f"{part}.{key} ({formula[:200]})", formula_names(formula)
            used = map(plain_name, set(names) & set(trial.covariates))
            matched = trial.covariates.filter(set(matched_names(formula)))
            if plain_name(study.data.id) in used or (matched.nunique() == len(trial)).any():
                yield f"{where}: ids would be stored with the fit. Use a covariate, or `random`."
                continue
            if (part, key) in naming:
                formula = " - ".join([formula, *(name for name in names if name in parts)])
            visits = trial.measurements[part] if (part, key) in timed else None
            try:
                coding, problems = _examine(formula, trial, visits, key)
            except InputError as error:
                yield f"{where}: {error}"
                continue
            if (part, key) in timed and (reader := _reader(study, part)):
                problems[:0] = spike_problems(coding, trial.covariates, _end(trial), reader)
            if (part, key) not in timed and "Intercept" not in coding.names:
                problems.append("this formula needs its intercept. Remove the 0 or -1.")
            yield from (f"{where}: {problem}" for problem in problems)
            codings |= {} if problems else {(part, key): coding}


def _reader(study: Study, marker: str) -> str | None:
    """What reads the marker's curve at other times than its own visits."""
    terms = study.event.terms if study.event else []
    readers = [term for term in terms if parse_term(term)[1:] == (marker, None)]
    readers += users_of(study, marker)
    readers += [f"`{key}`" for key in ("treatment", "prediction") if getattr(study, key)]
    return readers[0] if readers else None


def _end(trial: Trial) -> float:
    times = [rows["time"].to_numpy() for rows in trial.measurements.values()]
    times += [] if trial.episodes is None else [trial.episodes["stop"].to_numpy()]
    return float(np.concatenate(times).max()) or 1.0


def _bad_association(event: Event, term: str, codings: Codings, trial: Trial) -> Iterator[str]:
    kind, marker, effect = parse_term(term)
    if not all((marker, key) in codings for key in _OF_TIME):
        return
    fixed, random = (codings[marker, key].names for key in _OF_TIME)
    if effect and _tight(effect) not in map(_tight, random):
        yield f"event: {marker}.random has no effect {effect!r}. {nearest(effect, random)}"
    holds_mean_slope = "time" not in fixed and any(map(is_added_slope, fixed))
    if effect == "time" and holds_mean_slope and not event.part.standardises_effects:
        yield (
            f"event: {term} is a subject's slope less the population's, and {marker}.fixed has "
            "no population slope. Add time to it, as in time * arm."
        )
    for key in () if effect else _OF_TIME:
        course = Course.sampled(codings[marker, key], trial.covariates, _end(trial))
        if names := course.undefined():
            yield (
                f"event: {term} is not finite over the whole follow-up, because of "
                f"{listing(names, 3)} in {marker}.{key}. Use a term that is, such as a spline."
            )
        elif kind == "slope" and (names := course.infinitely_steep()):
            yield (
                f"event: {term} is not finite where {listing(names, 3)} in {marker}.{key} starts "
                "or jumps. Use a term with a finite slope, such as log(time + 1) or C(time)."
            )


def _collinear_associations(cause: Cause, codings: Codings, trial: Trial) -> Iterator[str]:
    """At arbitrary coefficients and effects, since a dependence that holds there always does.

    Only differences between subjects at one time count: the baseline takes up the rest.
    """
    terms = {term: parse_term(term) for term in cause.association}
    terms = {term: parsed for term, parsed in terms.items() if (parsed[1], "fixed") in codings}
    if all(kind == "effect" for kind, _, _ in terms.values()):
        return
    rng, end = np.random.default_rng(0), _end(trial)
    keys = (key for key, formula in cause.event.formulas.items() if formula == cause.covariates)
    own = codings.get(("event", next(keys, ""))) or Coding.learn("1", trial.covariates)
    # Twice over, so that effects differ between subjects with the same covariates.
    chosen = np.arange(len(trial)) if len(trial) <= 1000 else rng.permutation(len(trial))[:1000]
    table = trial.covariates.iloc[np.resize(chosen, max(2 * len(chosen), 200))]
    times = end * np.array([0.013, 0.11, 0.29, 0.53, 0.97])
    features = {term: np.zeros((len(times), len(table))) for term in terms}
    for (marker, key), coding in codings.items():
        if key not in _OF_TIME:
            continue
        course = Course(coding, table, end)
        size = np.abs([course.at(time) for time in times]).max(axis=(0, 1))
        weights = rng.normal(size=(len(table) if key == "random" else 1, len(size)))
        weights /= np.where(size > 0, size, 1)
        for term, (kind, _, effect) in ((t, x) for t, x in terms.items() if x[1] == marker):
            if effect is None:
                features[term] += [(course.feature(kind, t) * weights).sum(axis=1) for t in times]
            elif key == "random":
                features[term] += weights[:, list(map(_tight, coding.names)).index(_tight(effect))]
            elif effect == "time":
                features[term] += (course.at(1) * weights) @ list(map(is_added_slope, coding.names))
    covariates = np.tile(own.matrix(table)[:, 1:], (len(times), 1, 1))
    design = np.dstack([covariates, *features.values()])
    differences = design - design.mean(axis=1, keepdims=True)
    varies = np.abs(differences).max(axis=(0, 1)) > _TOLERANCE * np.abs(design).max(axis=(0, 1))
    names = [*own.names[1:], *terms]
    for name, others in _collinear(np.concatenate(differences) * varies, names):
        if name in terms:
            fault = f"collinear with {listing(others)}" if others else "the same for every subject"
            yield (
                f"event: {name} is {fault}, so its effect cannot be estimated. Remove a term, or "
                f"let subjects' courses differ by adding to {terms[name][1]}.random, such as time."
            )


def _tight(name: str) -> str:
    return name.replace(" ", "")


def _examine(
    formula: str, trial: Trial, visits: pd.DataFrame | None, key: str
) -> tuple[Coding, list[str]]:
    subjects, times = np.arange(len(trial)), None
    if visits is not None:
        subjects, times = visits["subject"].to_numpy(), visits["time"].to_numpy()
    coding = Coding.learn(formula, trial.covariates, times, subjects)
    if not coding.names:
        return coding, ["it has no terms. Write 1 for an intercept alone."]
    if key == "random" and len(coding.names) > MAX_EFFECTS:
        raise InputError(f"it has more than {MAX_EFFECTS} random effects. Use fewer terms.")
    design = at_start = coding.matrix(trial.covariates.assign(time=0.0))
    if times is not None:
        design = coding.matrix(covariates_at(trial.covariates, subjects, times))
    problems = []
    for column, name in enumerate(coding.names):
        bad = np.union1d(
            np.flatnonzero(~np.isfinite(at_start[:, column])),
            subjects[~np.isfinite(design[:, column])],
        )
        if len(bad):
            problems.append(
                f"{name} is undefined, at time 0 or at a visit, for subject "
                f"{listing(trial.ids[bad])}. Is there a zero under a logarithm or a division?"
            )
    for name, others in () if problems else _collinear(design, coding.names):
        fault = "constant" if others in ([], ["Intercept"]) else f"collinear with {listing(others)}"
        remedy = "Remove a term" + (", or cross factors with * and not :" if "]:" in name else "")
        problems.append(f"{name!r} is {fault}, so its effect cannot be estimated. {remedy}.")
    return coding, problems


def _collinear(design: Floats, names: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each column that the columns before it already span, with those that it is made of."""
    # The triangular factor has the same dependencies as the design, in a few rows.
    blocks = np.array_split(design, -(-len(design) // _BLOCK_ROWS))
    factor = np.linalg.qr(np.vstack([np.linalg.qr(block, "r") for block in blocks]), "r")
    lengths = np.linalg.norm(factor, axis=0)
    factor = factor / np.where(lengths > 0, lengths, 1)
    free: list[int] = []
    axes = factor[:, :0]
    for column, name in enumerate(names):
        rest = factor[:, column]
        for _ in range(2):  # The second pass removes the first one's rounding error.
            rest = rest - axes @ (rest @ axes)
        if (length := np.linalg.norm(rest)) > _TOLERANCE:
            free.append(column)
            axes = np.c_[axes, rest / length]
            continue
        weights = np.linalg.solve(axes.T @ factor[:, free], factor[:, column] @ axes)
        yield (
            name,
            [names[i] for i, weight in zip(free, weights, strict=True) if abs(weight) > 1e-5],
        )

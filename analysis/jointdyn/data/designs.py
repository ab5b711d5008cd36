"""Whether a study's formulas give designs that can be estimated on a trial."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from jointdyn.data.changes import changing_problems
from jointdyn.data.coarse import CROWD
from jointdyn.data.coding import Coding, grouped
from jointdyn.data.courses import Course, spike_problems
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Floats
from jointdyn.data.limits import MAX_LEVELS
from jointdyn.data.paths import covariates_at, every_value, held
from jointdyn.data.transitions import transition_problems
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model.events.base import Cause
from jointdyn.study.approach import users_of
from jointdyn.study.association import Link, gathered, links_of, needs_positive, tight, transformed
from jointdyn.study.formulas import centre_names, formula_names, is_added_slope, matched_names
from jointdyn.study.messages import listing, nearest
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Study

MAX_EFFECTS, _MOST_STRATA, _FEW = 50, 30, 0.05
_BLOCK_ROWS = 20_000
_TOLERANCE = 1e-7
# The formulas of a linear curve.
_OF_TIME = ("fixed", "random")

Codings = dict[tuple[str, str], Coding]  # by part and key


def design_problems(study: Study, trial: Trial) -> list[str]:
    """Terms and associations that are undefined, spiky or collinear, and too few events."""
    if problems := list(changing_problems(study, trial.covariates)):
        return problems
    codings: Codings = {}
    with np.errstate(all="ignore"):
        problems = list(_formulas(study, trial, codings))
        for marker in study.markers:
            problems += [*marker.family.data_problems(trial), *_unknown_effects(marker, codings)]
        problems += (why for name in centre_names(study) for why in _centres(name, trial))
        if (event := study.event) and trial.episodes is not None:
            problems += [f"event.{why}" for why in transition_problems(event, trial)]
            problems += _strata(study, codings, trial)
            problems += _bad_family_courses(event, study.markers, codings, trial)
            markers = {marker.name: marker for marker in study.markers}
            for link in dict.fromkeys(links_of(chain(*event.associations.values()))):
                problems += _bad_domain(link, markers[link.marker], trial)
                if not _is_of_family(link, study.markers):
                    problems += _bad_link(event, link, codings, trial)
            for terms in event.associations.values():
                problems += _bad_crossings(study, terms, trial)
            on_means = event.keeping(
                lambda term: not any(_is_of_family(x, study.markers) for x in links_of([term]))
            )
            for part in () if problems else on_means.parts:
                problems += _collinear_associations(part, codings, trial)
    return list(dict.fromkeys(problems))


def _unknown_effects(marker: Marker, codings: Codings) -> Iterator[str]:
    names = marker.effect_names
    if random := codings.get((marker.name, "random")):
        names = [*random.names, *marker.family.effect_names]
    for name in marker.sd_by if isinstance(marker.sd_by, dict) else ():
        if names and tight(name) not in map(tight, names):
            yield f"{marker.name}.sd_by: it has no effect {name!r}. {nearest(name, names)}"


def _bad_family_courses(
    event: Event, markers: list[Marker], codings: Codings, trial: Trial
) -> Iterator[str]:
    taken = {(x.marker, x.effect): str(x.plain) for x in links_of(event.terms) if x.whole}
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


def _is_of_family(link: Link, markers: list[Marker]) -> bool:
    """Whether it is a family's own effect or course, which no mean enters."""
    family = next(marker.family for marker in markers if marker.name == link.marker)
    return link.effect in (*family.effect_names, *family.curves)


def _centres(name: str, trial: Trial) -> Iterator[str]:
    column = trial.covariates[name]
    sizes = np.bincount(grouped(trial.covariates, [name])[0])
    if (column.dtype.kind == "f" and (column % 1).any()) or 2 * (sizes == 1).sum() > len(trial):
        yield (
            f"(1 | {name}): its values look like subjects' own, and not centres' labels, so they "
            "cannot be stored with the fit. Name the column of centres, or group its values."
        )
    elif len(sizes) > MAX_LEVELS:
        yield f"(1 | {name}): it has {len(sizes):,} levels, over {MAX_LEVELS}. Merge the smallest."


def _strata(study: Study, codings: Codings, trial: Trial) -> Iterator[str]:
    assert study.event is not None
    if not (columns := study.event.stratum_columns):
        return
    stratum, labels = grouped(trial.covariates, columns)
    if len(labels) > _MOST_STRATA or np.bincount(stratum).min() < CROWD:
        yield (
            f"event.strata: there are {len(labels):,} strata, and the smallest has "
            f"{np.bincount(stratum).min():,} subjects. Up to {_MOST_STRATA} of {CROWD} or more can "
            f"have a baseline each. Merge some, or add (1 | {columns[0]}) to `covariates` instead."
        )
        return
    for key, coding in ((key, x) for (part, key), x in codings.items() if part == "event"):
        table = every_value(trial.covariates, formula_names(coding.formula))
        matrix = coding.matrix(table.assign(time=_end(trial) / 3))
        design = np.c_[np.eye(len(labels))[stratum[table.index]], matrix]
        names = [*labels, *coding.names]
        for name, others in _collinear(design, names):
            if name != "Intercept" and others and {*others} <= {*labels}:
                yield f"event.{key}: the strata's baselines already hold {name!r}. Remove it."


def _bad_crossings(study: Study, terms: list[str], trial: Trial) -> Iterator[str]:
    for term in (term for term in gathered(terms) if term.by != "1"):
        try:
            _refuse_ids(study, term.by, trial)
            problems = _examine_in_event(term.by, trial, has_baseline=False)[1]
        except InputError as error:
            problems = [str(error)]
        yield from (f"event: in what {term.label} is crossed with, {why}" for why in problems)


def _bad_domain(link: Link, marker: Marker, trial: Trial) -> Iterator[str]:
    """A logarithm or a root needs what is nearly always positive."""
    is_positive = link.whole or (
        link.is_level
        and (marker.family.link == "identity" or marker.family.link == "log")
        and (trial.valued(link.marker)["value"] <= (marker.family.link == "log")).mean() <= _FEW
    )
    for transform in link.transforms:
        if needs_positive(transform) and not is_positive:
            yield (
                f"event: {link} is undefined for many subjects, since {link.plain} can be negative "
                "on the scale on which it is modelled. Use the marker's `transform`, or abs()."
            )
        is_positive = transform in ("abs", "exp", "expit", "dexpit", "sqrt") or (
            isinstance(transform, float) and (is_positive or transform % 2 == 0)
        )


def _refuse_ids(study: Study, formula: str, trial: Trial) -> None:
    used = map(plain_name, set(formula_names(formula)) & set(trial.covariates))
    matched = trial.covariates.filter(set(matched_names(formula)))
    if plain_name(study.data.id) in used or (matched.nunique() == len(trial)).any():
        raise InputError("ids would be stored with the fit. Use a covariate, or `random`.")


def _formulas(study: Study, trial: Trial, codings: Codings) -> Iterator[str]:
    parts = {marker.name: marker.formulas for marker in study.markers}
    timed = {(m.name, key) for m in study.markers for key in m.timed_keys}
    naming = {(m.name, key) for m in study.markers for key in m.curve.marker_keys}
    for part, formulas in (parts | {"event": study.event.formulas if study.event else {}}).items():
        for key, formula in formulas.items():
            where, names = f"{part}.{key} ({formula[:200]})", formula_names(formula)
            if (part, key) in naming:
                formula = " - ".join([formula, *(name for name in names if name in parts)])
            visits = trial.measurements[part] if (part, key) in timed else None
            try:
                _refuse_ids(study, formulas[key], trial)
                if part == "event":
                    coding, problems = _examine_in_event(formula, trial, has_baseline=True)
                else:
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
    readers = [str(x) for x in links_of(terms) if (x.marker, x.effect) == (marker, None)]
    readers += users_of(study, marker)
    readers += [f"`{key}`" for key in ("treatment", "prediction") if getattr(study, key)]
    return readers[0] if readers else None


def _end(trial: Trial) -> float:
    times = [rows["time"].to_numpy() for rows in trial.measurements.values()]
    times += [] if trial.episodes is None else [trial.episodes["stop"].to_numpy()]
    return float(np.concatenate(times).max()) or 1.0


def _bad_link(event: Event, term: Link, codings: Codings, trial: Trial) -> Iterator[str]:
    marker, effect = term.marker, term.effect
    if not all((marker, key) in codings for key in _OF_TIME):
        return
    fixed, random = (codings[marker, key].names for key in _OF_TIME)
    if effect and tight(effect) not in map(tight, random):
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
        elif term.kind == "acceleration" and (
            codings[marker, key].breaks or course.infinitely_steep()
        ):
            yield f"event: {term} is not finite at a corner of {marker}.{key}. Use a smooth spline."
        elif term.kind == "slope" and not term.over and (names := course.infinitely_steep()):
            yield (
                f"event: {term} is not finite where {listing(names, 3)} in {marker}.{key} starts "
                "or jumps. Use a term with a finite slope, such as log(time + 1) or C(time)."
            )


def _collinear_associations(cause: Cause, codings: Codings, trial: Trial) -> Iterator[str]:
    """At arbitrary coefficients and effects, since a dependence that holds there always does.

    Only differences between subjects at one time count: the baseline takes up the rest.
    """
    terms = gathered(cause.association)
    terms = [x for x in terms if all((link.marker, "fixed") in codings for link in x.links)]
    links = dict.fromkeys(link.plain for term in terms for link in term.links)
    if all(link.effect for link in links):
        return
    rng, end = np.random.default_rng(0), _end(trial)
    keys = (key for key, formula in cause.event.formulas.items() if formula == cause.covariates)
    own = codings.get(("event", next(keys, ""))) or Coding.learn("1", trial.covariates)
    # Twice over, so that effects differ between subjects with the same covariates.
    table = every_value(trial.covariates, list(held(trial.covariates).columns))
    chosen = np.arange(len(table)) if len(table) <= 1000 else rng.permutation(len(table))[:1000]
    table = table.iloc[np.resize(chosen, max(2 * len(chosen), 200))]
    times = end * np.array([0.013, 0.11, 0.29, 0.53, 0.97])
    features = {link: np.zeros((len(times), len(table))) for link in links}
    for (marker, key), coding in codings.items():
        if key not in _OF_TIME:
            continue
        course = Course(coding, table, end)
        size = np.abs([course.at(time) for time in times]).max(axis=(0, 1))
        weights = rng.normal(size=(len(table) if key == "random" else 1, len(size)))
        weights /= np.where(size > 0, size, 1)
        for link in (link for link in links if link.marker == marker):
            if link.effect is None:
                features[link] += [(course.feature(link, t) * weights).sum(axis=1) for t in times]
            elif key == "random":
                features[link] += weights[:, [*map(tight, coding.names)].index(tight(link.effect))]
            elif link.effect == "time":
                features[link] += (course.at(1) * weights) @ list(map(is_added_slope, coding.names))

    def over_time(coding: Coding) -> Floats:
        return np.array([coding.matrix(table.assign(time=time)) for time in times])

    blocks, names, owners = [over_time(own)[..., 1:]], own.names[1:], dict[str, str]()
    for term in terms:
        product = np.prod([_bent(link, features[link.plain]) for link in term.links], axis=0)
        by = Coding.for_event(term.by, trial, has_baseline=False)
        # So few times cannot tell a spline's columns apart, which `_bad_crossings` has done.
        steady = np.flatnonzero(np.ptp(columns := over_time(by), axis=0).max(axis=0) == 0)
        blocks.append(product[..., None] * columns[..., steady])
        labels = [f"{term.label}:{by.names[at]}".removesuffix(":Intercept") for at in steady]
        names, owners = names + labels, owners | dict.fromkeys(labels, term.links[0].marker)
    design = np.dstack(blocks)
    differences = design - design.mean(axis=1, keepdims=True)
    varies = np.abs(differences).max(axis=(0, 1)) > _TOLERANCE * np.abs(design).max(axis=(0, 1))
    for name, others in _collinear(np.concatenate(differences) * varies, names) if names else ():
        if name in owners:
            fault = f"collinear with {listing(others)}" if others else "the same for every subject"
            yield (
                f"event: {name} is {fault}, so its effect cannot be estimated. Remove a term, or "
                f"let subjects' courses differ by adding to {owners[name]}.random, such as time."
            )


def _bent(link: Link, x: Floats) -> Floats:
    """Its transforms, of values brought to where none is flat."""
    for transform in link.transforms:
        x = transformed(transform, x / (np.abs(x).max() or 1) + needs_positive(transform), 0.1, np)
    return x


def _examine_in_event(
    formula: str, trial: Trial, *, has_baseline: bool
) -> tuple[Coding, list[str]]:
    """With `time`, every subject is seen at some of the times of events."""
    coding = Coding.for_event(formula, trial, has_baseline=has_baseline)
    if not coding.nodes:
        return coding, _faults(coding, trial, np.arange(len(trial)), None)
    assert trial.episodes is not None
    subjects = np.resize(np.arange(len(trial)), max(len(trial) * 4, 2000))
    times = trial.episodes["stop"][trial.episodes["transition"] > 0].to_numpy()
    problems = _faults(
        coding, trial, subjects, np.random.default_rng(0).choice(times, len(subjects))
    )
    if not problems and (
        names := Course.sampled(coding, trial.covariates, _end(trial)).undefined()
    ):
        problems.append(f"{listing(names, 3)} is not finite over the whole follow-up.")
    return coding, problems


def _examine(
    formula: str, trial: Trial, visits: pd.DataFrame | None, key: str
) -> tuple[Coding, list[str]]:
    subjects, times = np.arange(len(trial)), None
    if visits is not None:
        subjects, times = visits["subject"].to_numpy(), visits["time"].to_numpy()
    coding = Coding.learn(formula, trial.covariates, times, subjects)
    if key == "random" and len(coding.names) > MAX_EFFECTS:
        raise InputError(f"it has more than {MAX_EFFECTS} random effects. Use fewer terms.")
    return coding, _faults(coding, trial, subjects, times)


def _faults(
    coding: Coding, trial: Trial, subjects: NDArray[np.intp], times: Floats | None
) -> list[str]:
    if not coding.names:
        return ["it has no terms. Write 1 for an intercept alone."]
    values = every_value(trial.covariates, formula_names(coding.formula))
    design = at_start = coding.matrix(values.assign(time=0.0))
    if times is None:
        subjects = values.index.to_numpy()
    else:
        design = coding.matrix(covariates_at(trial.covariates, subjects, times))
    problems = []
    for column, name in enumerate(coding.names):
        bad = np.union1d(
            values.index[~np.isfinite(at_start[:, column])],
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
    return problems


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

"""What was understood of a study and its data, in words."""

from collections.abc import Iterator

import pandas as pd

from jointdyn.data import paths
from jointdyn.data.transitions import parts_on
from jointdyn.data.trial import Trial
from jointdyn.features.scenarios.section import scenarios
from jointdyn.study.messages import listing
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Study
from jointdyn.study.variants import course_fits, fits, primary_fit


def describe(study: Study, trial: Trial) -> Iterator[str]:
    """Lines for `jointdyn check`. They name subjects, so they are patient-level."""
    yield f"study {study.name}" + (f": {study.title}" if study.title else "")
    simulated = "simulated " if study.data.is_simulated else ""
    yield f"{len(trial):,} {simulated}subjects; times in {study.data.time_unit}s"
    for marker in study.markers:
        yield from _marker(marker, trial)
    if study.event:
        yield from _event(study.event, trial)
    for name, column in paths.held(trial.covariates).items():
        if column.dtype == "category":
            levels = [f"{level!r} {n:,}" for level, n in column.value_counts(sort=False).items()]
            yield f"covariate {name}: a factor; {levels[0]} (reference), {', '.join(levels[1:])}"
        else:
            yield f"covariate {name}: a number, {_span(column)}"
        if name in paths.changing(trial.covariates):
            yield from _changes(trial.covariates, str(name))
    yield "counts:"
    for count in trial.counts:
        ids = f" (subject {listing(count.ids)})" if count.ids else ""
        unit = count.unit.removesuffix("s") if count.number == 1 else count.unit
        yield f"  {count.number:>9,} {unit:<8}  {count.part}: {count.what}{ids}"
    primary = primary_fit(study)
    yield "fits: " + ", ".join(name + " (primary)" * (name == primary) for name in fits(study))
    for name, scenario in scenarios(study).items():
        yield f"scenario {name}: {scenario.in_words}"
    if not (study.replicates or study.calibration) and (courses := course_fits(study)):
        yield f"markers fitted alone: {', '.join(courses)}"


def _span(values: pd.Series) -> str:
    return f"from {values.min():.5g} to {values.max():.5g}"


def _changes(covariates: pd.DataFrame, name: str) -> Iterator[str]:
    steps, values = paths.steps_of(covariates, name), paths.every_value(covariates, [name])[name]
    source = "carried forward from visits" if steps[0].at_visits else "by episode"
    reach = "" if values.dtype == "category" else f", and runs {_span(values)}"
    number = sum(len(x.times) for x in steps)
    yield f"  that is at entry; it changes {number:,} times, {source}{reach}"


def _marker(marker: Marker, trial: Trial) -> Iterator[str]:
    rows, scaling = trial.measurements[marker.name], trial.scalings[marker.name]
    value = (
        marker.value if marker.transform == "identity" else f"{marker.transform}({marker.value})"
    )
    values = rows["value"] * scaling.scale + scaling.centre
    yield f"marker {marker.name}: {value}, {_span(values)}, at times {_span(rows['time'])}"
    if levels := marker.family.levels:
        counts = (f"{text!r} {(rows['value'] == score).sum():,}" for text, score in levels.items())
        yield f"  levels, from the lowest: {', '.join(counts)}"
    if marker.standardise:
        yield f"  standardised by mean {scaling.centre:.5g} and SD {scaling.scale:.5g}"
    formulas = "; ".join(f"{key}: {formula}" for key, formula in marker.formulas.items())
    yield f"  {marker.mean} mean, {marker.family.summary}; {formulas}"


def _event(event: Event, trial: Trial) -> Iterator[str]:
    assert trial.episodes is not None
    if event.first_decrease:
        what = f"the first decrease of {event.first_decrease} (from: {event.decrease_from})"
    elif event.time:
        causes = [f"{name} if {text}" for name, text in (event.causes or {}).items()]
        what = f"at {event.time}, " + ("; ".join(causes) or f"if {event.status}")
    else:
        what = f"between {event.lower} and {event.upper}"
    seen = trial.episodes[trial.episodes["transition"] > 0]
    ends = seen["stop"]
    yield f"event: {what}; {len(ends):,} events, seen at times {_span(ends)}"
    if event.start:
        at_risk = (trial.episodes["stop"] - trial.episodes["start"]).sum()
        recurring = f"; recurrent: {', '.join(event.recurrent)}" if event.recurrent else ""
        yield f"  at risk after {event.start}, for a total time of {at_risk:,.6g}{recurring}"
    for (state, cause), to in trial.next_states.items() if event.has_states else ():
        number = ((seen["state"] == state) & (seen["transition"] == cause)).sum()
        leads = "ends follow-up" if to is None else f"leads to {to!r}"
        yield f"  from {state!r}, {list(event.causes or ())[cause - 1]} {leads}: {number:,} times"
    terms = {key: ", ".join(x) or "none" for key, x in event.associations.items()}
    own = (x for x in (event.formulas | terms).items() if x[0].startswith(("cov", "assoc")))
    yield "; ".join([f"  {event.part.summary}", *(f"{key}: {text}" for key, text in own)])
    if event.has_histories:
        yield from (f"  {part.name}: {part.transition.words}" for part in parts_on(event, trial))
    yield from (f"  {line}" for line in event.part.details())

"""What a trial's design settles before any outcome: covariates, entry, dropout and visits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointdyn.data import paths
from jointdyn.data.limits import MAX_ROWS
from jointdyn.data.sources import baseline_columns
from jointdyn.errors import InputError
from jointdyn.model.means import MEANS
from jointdyn.model.tensors import Array
from jointdyn.simulation.histories import history_problems
from jointdyn.study.messages import listing
from jointdyn.study.schema import Study
from jointdyn.study.simulation import Covariate, Simulation, Visits, parse_generator


@dataclass(frozen=True)
class Cohort:
    """Subjects are followed from `entry` to `end`, unless a terminal event comes first."""

    covariates: pd.DataFrame
    entry: Array
    end: Array

    def __len__(self) -> int:
        return len(self.entry)

    def take(self, subjects: Array) -> "Cohort":
        covariates = self.covariates.iloc[subjects].reset_index(drop=True)
        return Cohort(covariates, self.entry[subjects], self.end[subjects])

    def followed_by(self, other: "Cohort") -> "Cohort":
        covariates = pd.concat([self.covariates, other.covariates], ignore_index=True)
        return Cohort(covariates, np.r_[self.entry, other.entry], np.r_[self.end, other.end])


def draw_cohort(
    design: Simulation, levels: Mapping[str, list[str]], rng: np.random.Generator
) -> Cohort:
    """`levels` orders a factor's levels, as `data.levels` does for a file."""
    size = design.subjects
    columns = {
        name: _covariate(covariate, levels.get(name), size, rng)
        for name, covariate in design.covariates.items()
    }
    entry = draw_law(design.entry, size, rng) if design.entry else np.zeros(size)
    if (entry < 0).any():
        raise InputError("simulation.entry: it gave a negative time. Use a law of times from 0.")
    stay = rng.exponential(1 / design.dropout_rate, size) if design.dropout_rate else np.inf
    covariates = pd.DataFrame(columns, index=pd.RangeIndex(size))
    for name, covariate in design.covariates.items():
        if covariate.changes:
            records = _changes(design, covariate, covariates[name], entry, rng)
            covariates = paths.with_records(covariates, name, records, at_visits=True)
    covariates = paths.after(covariates, entry)
    return Cohort(covariates, entry, np.minimum(design.follow_up, entry + stay))


def _changes(
    design: Simulation,
    covariate: Covariate,
    first: pd.Series,
    entry: Array,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Their times count from entry, before which the first value holds."""
    everyone = np.arange(len(entry))
    if covariate.redrawn:
        cohort = Cohort(first.to_frame(), entry, np.full(len(entry), design.follow_up))
        schedule = design.model_copy(update={"visits": covariate.redrawn})
        later = plan_visits(schedule, cohort, rng)
        later = later[later["subject"].duplicated()]
        order = list(first.cat.categories) if covariate.levels else None
        later["value"] = paths.numbers_of(pd.Series(_covariate(covariate, order, len(later), rng)))
    else:
        time = entry + draw_law(str(covariate.switch), len(entry), rng).clip(0)
        later = pd.DataFrame({"subject": everyone, "time": time, "value": 1.0})
        later = later[time <= design.follow_up]
    start = pd.DataFrame({"subject": everyone, "time": entry, "value": paths.numbers_of(first)})
    rows = pd.concat([start, later]).drop_duplicates(["subject", "time"], keep="last")
    return rows.sort_values(["subject", "time"])


def with_changes(visits: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """With a row that has no measurement for each change that falls between visits."""
    if not paths.changing(cohort.covariates):
        return visits
    times = paths.change_times(cohort.covariates)
    subject, at = np.nonzero(times <= cohort.end[:, None])
    more = pd.DataFrame({"subject": subject, "time": times[subject, at]})
    rows = pd.concat([visits, more.reindex(columns=visits.columns, fill_value=False)])
    return rows.drop_duplicates(["subject", "time"]).sort_values(["subject", "time"])


def draw_pauses(design: Simulation, rng: np.random.Generator, size: int) -> Array:
    """Times not at risk after a recurrence."""
    return draw_law(design.not_at_risk, size, rng).clip(0) if design.not_at_risk else np.zeros(size)


def draw_law(law: str, size: int, rng: np.random.Generator) -> Array:
    family, arguments = parse_generator(law)
    if family == "bernoulli":
        return rng.binomial(1, arguments[0], size).astype(float)
    if family == "exponential":
        return rng.exponential(1 / arguments[0], size)
    return getattr(rng, family)(*arguments, size).astype(float)


def _allocate(shares: Mapping[str, float], size: int, rng: np.random.Generator) -> Array:
    """Each group gets its share to within one subject, in random order."""
    edges = np.cumsum(list(shares.values()))
    return rng.permutation(edges.searchsorted(edges[-1] * (np.arange(size) + rng.random()) / size))


def _covariate(
    covariate: Covariate, order: list[str] | None, size: int, rng: np.random.Generator
) -> Array | pd.Categorical:
    if covariate.switch:
        return np.zeros(size)
    if levels := covariate.levels:
        drawn = np.array(list(levels))[_allocate(levels, size, rng)]
        return pd.Categorical(drawn, order or sorted(levels, key=str.casefold))
    laws = covariate.mixture or {}
    return np.array([draw_law(law, size, rng) for law in laws])[
        _allocate(laws, size, rng), np.arange(size)
    ]


def plan_visits(design: Simulation, cohort: Cohort, rng: np.random.Generator) -> pd.DataFrame:
    """The `subject` and `time` of each visit that would be attended, sorted by both."""
    visits = design.visits or Visits(times=[0], jitter=0)
    planned = len(visits.times or []) or design.follow_up * (visits.rate or 1 / (visits.every or 1))
    if len(cohort) * planned > MAX_ROWS:
        raise InputError(
            f"simulation: this design has more than {MAX_ROWS:,} visits, the most that jointdyn "
            "reads. Lower `subjects`, or space the visits further apart."
        )
    everyone = np.arange(len(cohort))
    subject, since = _later_visits(visits, design.follow_up, everyone, rng)
    if visits.round_to:
        since = np.round(np.round(since / visits.round_to) * visits.round_to, 12)
    time = cohort.entry[subject] + since
    attended = (rng.random(len(time)) >= visits.missed) & (time <= cohort.end[subject])
    table = pd.DataFrame(
        {"subject": np.r_[everyone, subject[attended]], "time": np.r_[cohort.entry, time[attended]]}
    )
    return table.drop_duplicates().sort_values(["subject", "time"], ignore_index=True)


def _later_visits(
    visits: Visits, span: float, everyone: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    if visits.rate:
        subject = np.repeat(everyone, rng.poisson(visits.rate * span, len(everyone)))
        return subject, rng.uniform(0, span, len(subject))
    if visits.every:
        # Rounding keeps 3 * 0.1 inside a follow-up of 0.3.
        schedule = np.round(visits.every * np.arange(1, span // visits.every + 2), 12)
    else:
        schedule = np.setdiff1d(visits.times or [], [0.0])
    gaps = np.diff(schedule, prepend=0, append=np.inf)
    reach = visits.jitter * np.minimum(gaps[:-1], gaps[1:])
    times = schedule + reach * rng.uniform(-1, 1, (len(everyone), len(schedule)))
    return np.repeat(everyone, len(schedule)), times.ravel()


def design_problems(design: Simulation, study: Study) -> Iterator[str]:
    event = study.event
    limits = [
        x for m in study.markers for x in (m.lower_limit, m.upper_limit) if isinstance(x, str)
    ]
    further = (getattr(m, key) for m in study.markers for key in m.family.column_keys)
    needed = (*baseline_columns(study), *limits, *(x for x in further if isinstance(x, str)))
    if absent := [x for x in needed if x not in design.covariates]:
        yield f"covariates: give a law or levels for {listing(absent)}."
    for name, covariate in design.covariates.items():
        order, levels = study.data.levels.get(name), list(covariate.levels or [])
        if order is not None and set(order) != set(levels):
            yield f"covariates.{name}: its `levels` must be those of data.levels, {listing(order)}."
        elif order is None and pd.to_numeric(pd.Series(levels), errors="coerce").notna().any():
            yield f"covariates.{name}: its levels look like numbers. List them in data.levels too."
    if design.visits is None and (study.markers or not (event and event.time)):
        yield "visits: markers, and events between visits, need a schedule of visits."
    yield from history_problems(design, event)
    if design.entry and event is None:
        yield "entry: delayed entry needs an event. Remove the key."
    knotted = " or ".join(name for name, mean in MEANS.items() if mean.has_knots)
    owners = {
        "missing": ([marker.name for marker in study.markers], "a"),
        "scalings": ([m.name for m in study.markers if m.standardise], "a standardised"),
        "knots": ([m.name for m in study.markers if m.curve.has_knots], f"a {knotted}"),
    }
    for key, (known, kind) in owners.items():
        for name in getattr(design, key).keys() - set(known):
            yield f"{key}: {name!r} is not {kind} marker. Correct or remove it."
    for name, knots in design.knots.items():
        if not knots or np.any(np.diff(knots) <= 0):
            yield f"knots.{name}: list one or more times in rising order."

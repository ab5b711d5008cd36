"""What lies ahead of subjects who are free of the event at a landmark, given their histories."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from jointdyn import progress
from jointdyn.assessment.tables import stack
from jointdyn.data import paths
from jointdyn.data.markers import untransformed
from jointdyn.data.trial import Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.features.prediction.effects import KEPT, EffectSampler, SubjectDraws
from jointdyn.features.prediction.unusual import follow_up_end, marked
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.stored import Fit
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.incidence import Incidence, crossed
from jointdyn.model.joint import JointModel
from jointdyn.model.standing import history_until, standing_after
from jointdyn.model.tensors import Array, Arrays, as_arrays
from jointdyn.seeds import generator

_STEPS_AHEAD, _STEPS_BEHIND = 20, 10
_SUBJECTS_AT_ONCE, _NUMBERS_AT_ONCE = 1000, 6_000_000
# A visit this close to the landmark, relatively, is on it.
_SAME = 1e-9
STATED, UNUSED = "as stated", "and later values not used"
_LARGEST = float(np.finfo(np.float32).max)


def until(
    trial: Trial, landmarks: Array, model: JointModel | None = None, *, event_free: bool = True
) -> Trial:
    """All that is known of each subject at their landmark. Histories need their `model`."""
    measurements = {
        name: rows[rows["time"] <= landmarks[rows["subject"]] * (1 + _SAME)]
        for name, rows in trial.measurements.items()
    }
    events = pd.DataFrame({"entry": 0.0, "lower": landmarks, "upper": np.inf, "cause": 0})
    episodes = episodes_of(events) if event_free and landmarks.any() else None
    if trial.has_histories and trial.episodes is not None:
        assert model is not None and model.event is not None
        scheme = Scheme.of_parts(model.causes)
        episodes = history_until(scheme, trial.episodes, landmarks, model.event.has_paths)
    return replace(
        trial,
        covariates=paths.known_at(trial.covariates, landmarks),
        measurements=measurements,
        episodes=episodes,
    )


def future_of(
    model: JointModel, trial: Trial, landmarks: Array, is_stated: bool
) -> dict[str, Array]:
    """The column that says what each subject's changing covariates are taken to do, if any do."""
    names = dict.fromkeys([*model.facts.get("changing", []), *paths.changing(trial.covariates)])
    times = paths.change_times(trial.covariates)
    has_later = (np.isfinite(times) & (times > landmarks[:, None] * (1 + _SAME))).any(axis=1)
    held = f"{', '.join(names)} held as at the landmark"
    later = STATED if is_stated else f"{held}, {UNUSED}"
    return {"future_covariates": np.where(has_later, later, held)} if names else {}


@dataclass(frozen=True)
class Forecast:
    """`event` and `markers` have a row for each `id`, `quantity` and `time`.

    `history` holds the measurements that were used. Markers are on their transformed scale, but
    for the columns that start with `recorded_`.
    """

    subjects: pd.DataFrame
    event: pd.DataFrame
    markers: pd.DataFrame
    history: pd.DataFrame
    follow_up_end: float


def look_ahead(
    fit: Fit,
    trial: Trial,
    landmarks: Array,
    horizon: float | None = None,
    times: Sequence[float] | None = None,
    *,
    event_free: bool = True,
    draws: int = 200,
    seed: int = 0,
    stated_future: bool = False,
) -> Forecast:
    """By default, curves end at the model's time scale, or a quarter of it beyond the landmark.

    They then stop with the trial's follow-up, if the landmark is within it.
    """
    start, span = landmarks[:, None], fit.model.time_scale
    predicts_event = event_free and fit.model.event is not None
    if not (predicts_event or fit.model.markers):
        raise InputError("event_free: this fit has no marker, so only its event can be predicted.")
    if times is None:
        left = follow_up_end(fit.model) - start
        usual = np.maximum(span - start, span / 4)
        reach = horizon or np.where(left > 0, np.minimum(usual, left), usual)
        event_times = start + reach * np.linspace(0, 1, _STEPS_AHEAD + 1)
        behind = start * np.linspace(0, 1, _STEPS_BEHIND, endpoint=False) ** 2
        marker_times = np.hstack([behind, event_times])
    else:
        marker_times = np.tile(np.unique(np.asarray(times, float)), (len(trial), 1))
        event_times = np.maximum(np.hstack([start, marker_times]), start)
        if predicts_event and max(times) <= landmarks.min():
            raise InputError(
                f"times: none is after the landmark, {landmarks.min():g}. They count from time 0; "
                "`horizon` counts from the landmark."
            )
    histories = until(trial, landmarks, fit.model, event_free=predicts_event)
    if stated_future:
        histories = replace(histories, covariates=trial.covariates)
    forecaster = Forecaster(fit.model.meeting(trial), fit.thinned_values(draws), seed)
    subjects, event, markers = forecaster.forecast(
        histories, event_times if predicts_event else None, marker_times
    )
    used, every = (
        sum(np.bincount(rows["subject"], minlength=len(trial)) for rows in t.measurements.values())
        for t in (histories, trial)
    )
    subjects.insert(1, "landmark", landmarks)
    subjects = subjects.assign(measurements=used, later_measurements_unused=every - used)
    subjects = subjects.assign(**future_of(fit.model, trial, landmarks, stated_future))
    event, markers = (
        table.drop_duplicates(["id", "quantity", "time"], ignore_index=True)
        if len(table)
        else table
        for table in (event, markers)
    )
    subjects, event, markers = marked(
        fit.model, histories.covariates, subjects.assign(converged=fit.converged), event, markers
    )
    return Forecast(subjects, event, markers, _history(histories), follow_up_end(fit.model))


def _history(trial: Trial) -> pd.DataFrame:
    tables = []
    for name, rows in trial.measurements.items():
        scaling = trial.scalings.get(name, Scaling())
        value = scaling.centre + scaling.scale * rows["value"]
        rows = rows.assign(id=trial.ids[rows["subject"]], marker=name, value=value)
        tables.append(rows[["id", "marker", "time", "value", "censoring"]])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


@dataclass(frozen=True)
class _AlikeOverTime:
    """A generator that gives a subject one error at all of their times, so that bands are smooth.

    Each time is summarised on its own, so no quantile changes in law.
    """

    rng: np.random.Generator
    times: int

    def standard_normal(self, size: tuple[int]) -> Array:
        return self.rng.standard_normal(size[0] // self.times).repeat(self.times)

    def gamma(self, shape: Array, scale: Array, size: tuple[int] | None = None) -> Array:
        if size is None or np.ndim(shape) or np.ndim(scale):
            return self.rng.gamma(shape, scale, size)
        return self.rng.gamma(shape, scale, size[0] // self.times).repeat(self.times)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rng, name)


class Forecaster:
    """`values` are population draws. A new subject's data do not update them."""

    def __init__(self, model: JointModel, values: Arrays, seed: int = 0) -> None:
        # A new subject may be beyond a limit that nobody in the fitted trial was.
        censored = {f"{name}.censored": True for name in model.markers}
        self.model = JointModel(model.study, model.facts | censored)
        self.evaluator = Evaluator(self.model)
        self.sampler = EffectSampler(self.model, values, seed)
        self.rng = generator(seed, "new measurements")

    def forecast(
        self, histories: Trial, event_times: Array | None, marker_times: Array | None = None
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """Times have a row a subject; the event's first is the landmark."""
        subjects: list[pd.DataFrame] = []
        events: list[pd.DataFrame] = []
        markers: list[pd.DataFrame] = []
        for chunk in progress.counted(_chunks(len(histories), _SUBJECTS_AT_ONCE), "predicting"):
            group = histories.take(chunk)
            draws = self.sampler.sample(group)
            checks = {"effective_draws": draws.effective_size.round(), "reliable": draws.reliable}
            subjects.append(pd.DataFrame({"id": group.ids} | checks | {"unusual": draws.unusual}))
            if event_times is not None:
                events += self._summaries(self._event, group, draws, event_times[chunk])
            if marker_times is not None and self.model.markers:
                markers += self._summaries(self._markers, group, draws, marker_times[chunk])
        return stack(subjects), stack(events), self._finished(stack(markers))

    def _finished(self, table: pd.DataFrame) -> pd.DataFrame:
        for marker in self.model.study.markers if len(table) else ():
            is_own = table["quantity"].isin([f"mean({marker.name})", f"measurement({marker.name})"])
            for key in ("q2.5", "q50", "q97.5"):
                table.loc[is_own, f"recorded_{key}"] = untransformed(
                    marker, table[key][is_own].to_numpy()
                )
            if not marker.curve.has_mean:  # The largest draw would decide it. The quantiles stand.
                table.loc[is_own, "mean"] = np.nan
        return table

    def _event(self, group: Trial, times: Array) -> tuple[list[str], Callable[..., Array]]:
        standing = None
        if group.has_histories and group.episodes is not None:
            standing = standing_after(Scheme.of_parts(self.model.causes), group.episodes)
        curves = Incidence(self.evaluator, group.covariates, times, standing, first_events=True)
        first = 0 if curves.scheme.can_end else 1
        return curves.names[first:], lambda p, effects: curves(p, effects)[first:]

    def _markers(self, group: Trial, times: Array) -> tuple[list[str], Callable[..., Array]]:
        rows, markers = crossed(group.covariates, times), self.model.markers
        rng: Any = _AlikeOverTime(self.rng, times.shape[1])
        designs = as_arrays({name: marker.design(rows) for name, marker in markers.items()})

        def at_draw(p: Arrays, effects: Array) -> Array:
            curves = []
            for name, design in designs.items():
                scaling = self.model.scalings.get(name, Scaling())
                law = self.evaluator.measurements(name, p, effects, design)
                curves += [
                    scaling.centre + scaling.scale * x for x in (law.expected(), law.draw(rng))
                ]
                curves += law.shares().values()
            return np.array(curves)

        kinds = {
            name: ("mean", "measurement", *m.family.share_words) for name, m in markers.items()
        }
        return [f"{kind}({name})" for name in markers for kind in kinds[name]], at_draw

    def _summaries(
        self,
        curves_for: Callable[[Trial, Array], tuple[list[str], Callable[..., Array]]],
        group: Trial,
        draws: SubjectDraws,
        times: Array,
    ) -> Iterator[pd.DataFrame]:
        count, steps = len(self.sampler.draws), times.shape[1]
        for chunk in _chunks(len(group), _NUMBERS_AT_ONCE // (count * KEPT * steps) + 1):
            copies = np.repeat(chunk, KEPT)
            names, at_draw = curves_for(group.take(copies), times[copies])
            curves = np.empty((count, KEPT, len(chunk), len(names), steps), np.float32)
            for at, (p, effects) in enumerate(zip(self.sampler.draws, draws.effects, strict=True)):
                found = at_draw(p, effects[:, chunk].reshape(len(effects), len(copies)))
                found = found.reshape(len(names), len(chunk), KEPT, steps).transpose(2, 1, 0, 3)
                curves[at] = found.clip(-_LARGEST, _LARGEST)
            yield _table(curves.reshape(count * KEPT, -1), group.ids[chunk], names, times[chunk])


def _table(curves: Array, ids: Array, names: Sequence[str], times: Array) -> pd.DataFrame:
    ordered = np.ascontiguousarray(curves.T)
    ordered.sort()
    columns = {
        "id": np.repeat(ids, len(names) * times.shape[1]),
        "quantity": np.tile(np.repeat(names, times.shape[1]), len(ids)),
        "time": np.repeat(times, len(names), axis=0).ravel(),
        "mean": ordered.mean(axis=1, dtype=float),
    }
    return pd.DataFrame(columns | {name: x.astype(float) for name, x in bands(ordered.T).items()})


def _chunks(count: int, most: int) -> list[Array]:
    return np.array_split(np.arange(count), -(-count // most))

"""What each arm showed, with no model: on round times, and only where a few subjects share it."""

import numpy as np
import pandas as pd
from scipy import stats

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.multistate import aalen_johansen, estimator_of
from jointdyn.assessment.nonparametric import cumulative_incidence, estimator_name
from jointdyn.assessment.tables import round_grid, round_step, stack
from jointdyn.data.coarse import CROWD
from jointdyn.data.trial import Scaling, Trial
from jointdyn.features.treatment.arms import Arm
from jointdyn.features.treatment.event_curves import events_and_risk
from jointdyn.features.treatment.standardise import MarkerValues
from jointdyn.features.treatment.validation import average_of
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.standing import last_events
from jointdyn.model.tensors import Array, Arrays, as_arrays

_PERIODS, _CHECKED_PERIODS = 24, 3
_MOST_CENSORED, _FITTED_DRAWS = 0.1, 100


def _ends(events: pd.DataFrame) -> Array:
    return events["upper"].where(events["cause"] > 0, events["lower"]).to_numpy()


def horizon(events: pd.DataFrame | None) -> float:
    """The last round time at which a few subjects were still followed."""
    if events is None:
        return 0.0
    ends = np.sort(_ends(events))
    return float(round_grid(ends[-CROWD:][0] or ends[-1])[-1])


def event_estimates(fitted: Fitted, arms: list[Arm], grid: Array) -> pd.DataFrame:
    """Each arm's own estimate, for as long as a few of its subjects are left."""
    tables, scheme = [], Scheme.of_parts(fitted.model.causes)
    for arm in arms:
        own = fitted.trial.take(np.flatnonzero(arm.members))
        events = last_events(scheme, own)
        assert events is not None and own.episodes is not None and fitted.model.event is not None
        is_left = _ends(events) >= grid[:, None]
        keys = {"is_contrast": False, "arm": arm.label, "time": grid}
        keys["at_risk"] = (is_left & (events["entry"].to_numpy() <= grid[:, None])).sum(axis=1)
        if own.has_histories and not fitted.model.event.has_paths:
            curves = aalen_johansen(scheme, own.episodes, grid, np.ones((len(own), 1)))[..., 0]
            estimators = [estimator_of(scheme, name) for name in scheme.names]
        else:  # Of moves that are seen between visits, only the end has an estimate.
            causes = 1 if own.has_histories else len(scheme.causes)
            events = events.assign(cause=events["cause"].clip(0, causes))
            incidences = cumulative_incidence(events, causes, grid)
            curves = np.array([1 - incidences.sum(axis=0), *incidences[: causes * (causes > 1)]])
            estimators = [estimator_name(events, causes)] * len(curves)
        for name, curve, estimator in zip(scheme.names, curves, estimators, strict=False):
            estimate = np.where(is_left.sum(axis=1) >= CROWD, curve, np.nan)
            columns = {"estimator": estimator, "quantity": name, "nonparametric": estimate}
            tables.append(pd.DataFrame(keys | columns))
    return stack(tables)


def event_check(events: pd.DataFrame, arms: list[Arm], grid: Array, curves: Array) -> float:
    """A predictive p-value for the events by arm, cause and period, given who was at risk when.

    `curves` are by draw, arm, curve and time. Events between visits are not checked.
    """
    if (events["lower"] < _ends(events)).any():
        return np.nan
    lost, at_risk = events_and_risk(curves)
    hazards = (lost[:, :, 1:] if lost.shape[2] > 1 else lost) / at_risk[:, :, None]
    seen, exposed = np.zeros(hazards.shape[1:]), []
    for at, arm in enumerate(arms):
        own = events[arm.members]
        entry, end = (
            ((own[key].to_numpy()[:, None] - grid[:-1]) / np.diff(grid)).clip(0, 1)
            for key in ("entry", "lower")
        )
        exposed.append((end - entry).clip(0).sum(axis=0))
        for cause in range(seen.shape[1]):
            seen[at, cause] = np.histogram(own["lower"][own["cause"] == cause + 1], grid)[0]
    expected = hazards * np.array(exposed)[:, None]
    typical = expected.sum(axis=(0, 1, 2))
    middles = (typical.cumsum() - typical / 2) / typical.sum().clip(1e-300)
    periods = np.eye(_CHECKED_PERIODS)[
        (middles * _CHECKED_PERIODS).astype(int).clip(0, _CHECKED_PERIODS - 1)
    ]
    seen, expected = seen @ periods, expected @ periods
    # Freeman and Tukey's distance keeps its law where few events are expected.
    distances = (np.sqrt(seen) + np.sqrt(seen + 1) - np.sqrt(4 * expected + 1)) ** 2
    cells = max((expected.mean(axis=0) > 0).sum(), 1)
    return float(stats.chi2.sf(distances.sum(axis=(1, 2, 3)), cells).mean())


def marker_means(fitted: Fitted, arms: list[Arm], end: float) -> pd.DataFrame:
    """Among those measured near each round time: what was `observed`, and `fitted` to them."""
    trial, step, tables = fitted.trial, round_step(end / _PERIODS), []
    arm_of = np.array([arm.members for arm in arms]).argmax(axis=0)
    for name in fitted.model.markers:
        rows = trial.measurements[name]
        rows = rows.assign(arm=arm_of[rows["subject"]], period=np.floor(rows["time"] / step + 0.5))
        if not len(rows := rows[rows["time"].between(-step / 2, end + step / 2)]):
            continue
        marker = MarkerValues(fitted.evaluator, trial, name)
        expected = _fitted_values(fitted, marker, rows)
        for at, (quantity, values) in enumerate(_observed_values(trial, marker, rows).items()):
            own = rows.assign(value=1.0 * values, fitted=expected.get(quantity, np.nan))
            own["censored"] = (rows["censoring"] != 0) & (at == 0)
            table = _cells(own, step, is_median=quantity.startswith("median("))
            table.insert(0, "quantity", quantity)
            tables.append(table.assign(arm=[arms[place].label for place in table["arm"]]))
    return stack(tables)


def _observed_values(trial: Trial, marker: MarkerValues, rows: pd.DataFrame) -> Arrays:
    """Of each quantity at each row. The marker's own value comes first."""
    name, family, value = marker.name, marker.marker.family, rows["value"].to_numpy()
    scaling, kinds = trial.scalings.get(name, Scaling()), family.kinds(value)
    found = {average_of(marker.marker.curve.marker): scaling.centre + scaling.scale * value}
    found |= {f"{kind}({name})": kinds[words] for kind, words in family.share_words.items()}
    if marker.limit is not None:
        found[f"below_limit({name})"] = (rows["censoring"].to_numpy() < 0) | (value < marker.limit)
    return found


def _fitted_values(fitted: Fitted, marker: MarkerValues, rows: pd.DataFrame) -> Arrays:
    """Given each subject's own effects, which a shared fit does not have."""
    if fitted.fit.subjects is None or "effects" not in fitted.fit.subjects:
        return {}
    if not np.array_equal(fitted.fit.subjects.get("subject", ()), fitted.trial.ids):
        return {}
    design = as_arrays(marker.marker.design(marker.marker.rows_of(fitted.trial.covariates, rows)))
    draws = [marker.by_row(*draw, design) for draw in fitted.with_effects(len(rows), _FITTED_DRAWS)]
    return {name: np.mean([draw[name] for draw in draws], axis=0) for name in draws[0]}


def _cells(rows: pd.DataFrame, step: float, is_median: bool) -> pd.DataFrame:
    """A subject counts once. Exact means of nearly the same subjects would give one's value."""
    each = rows.dropna(subset="value").groupby(["arm", "period", "subject"])
    cells = each[["time", "value", "fitted", "censored"]].mean().groupby(["arm", "period"])
    average = _middle if is_median else "mean"
    table = cells.agg(
        time=("time", "mean"),
        subjects=("value", "size"),
        observed=("value", average),
        se=("value", "sem"),
        fitted=("fitted", average),
        censored=("censored", "mean"),
    ).reset_index()
    table = table[(table["subjects"] >= CROWD) & (table.pop("censored") <= _MOST_CENSORED)]
    grain = table["se"].map(lambda se: round_step(se / 8) if se > 1e-12 else 1e-12)
    coarse = {key: (table[key] / grain).round() * grain for key in ("observed", "se", "fitted")}
    table = table.assign(time=(4 * table["time"] / step).round() * step / 4, **coarse)
    return table.drop(columns="period").assign(se=np.nan if is_median else table["se"])


def _middle(values: pd.Series) -> float:
    """A median is one patient's value, so this is the mean of the middle three or four."""
    ends = max(len(values) - 3, 0) // 2
    return float(np.sort(values)[ends : len(values) - ends].mean())

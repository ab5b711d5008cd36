"""The accuracy of dynamic predictions at each landmark and horizon."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jointdyn.assessment.tables import stack, write_table
from jointdyn.data.store import load_trial
from jointdyn.data.trial import Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.features.prediction.dynamic import Forecaster, until
from jointdyn.features.prediction.folds import folds_of
from jointdyn.features.prediction.histories import next_events
from jointdyn.features.prediction.reference import CoxModel
from jointdyn.features.prediction.scores import FollowUp, auc, brier, observed_risk
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.stored import Fit
from jointdyn.model.events.scheme import SURVIVAL, Scheme
from jointdyn.model.standing import last_events
from jointdyn.model.tensors import Array
from jointdyn.seeds import generator
from jointdyn.shown import Brief, Shown, notebook
from jointdyn.study.schema import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

IN_SAMPLE, CROSS_VALIDATED = "in-sample", "cross-validated"
JOINT, REFERENCE, DIFFERENCE = "joint", "baseline covariates", "difference"
_POPULATION_DRAWS, _RESAMPLES = 200, 500
_MOST_GROUPS, _FEWEST_IN_A_GROUP = 10, 40
_KEYS = ["fit", "validation", "cause", "landmark", "horizon"]


@dataclass(frozen=True, repr=False)
class Accuracy(Shown):
    """`scores` and `calibration` are aggregate. `risks` has every subject's predictions."""

    scores: pd.DataFrame
    calibration: pd.DataFrame
    risks: pd.DataFrame
    study: Study

    def plot(self, name: str = "accuracy") -> "Figure":
        """The report's figure "accuracy" or "calibration"."""
        return notebook().plot_accuracy(self, name)

    def _brief(self) -> Brief:
        rows = self.scores[self.scores["model"].eq(JOINT)]
        columns = ["cause", "landmark", "horizon", "measure", "estimate", "q2.5", "q97.5"]
        title = f"Accuracy of the joint model's predictions, {rows['validation'].iloc[0]}."
        return Brief(title, rows[columns], rows["converged"].all())


def write_accuracy(
    study: Study,
    name: str,
    fit: Path,
    data: Path,
    out: Path,
    folds: Mapping[str, Path] | None = None,
) -> None:
    held_out = {int(fold): Fit.load(folder) for fold, folder in (folds or {}).items()}
    found = assess(study, name, Fit.load(fit), load_trial(data), held_out)
    tables = {"accuracy": found.scores, "calibration": found.calibration, "risks": found.risks}
    for file, table in tables.items():
        write_table(table, out / "tables" / f"{file}.csv", study)


def assess(study: Study, name: str, fit: Fit, trial: Trial, folds: Mapping[int, Fit]) -> Accuracy:
    """`folds` holds the fit without each fold. Unless all are there, none is used."""
    assert study.prediction is not None
    risks = [
        _risks(study, fit, trial, trial).assign(
            validation=IN_SAMPLE, converged=fit.converged, fold=0
        )
    ]
    if len(folds) == study.prediction.folds:
        member, converged = folds_of(study, trial), all(fit.converged for fit in folds.values())
        for fold, without in folds.items():
            fitted, new = (trial.take(np.flatnonzero(x)) for x in (member != fold, member == fold))
            found = _risks(study, without, fitted, new)
            risks.append(found.assign(validation=CROSS_VALIDATED, converged=converged, fold=fold))
    if (table := stack(risks)).empty:
        raise InputError(
            "prediction.landmarks: nobody is at risk at any of them. Use earlier ones."
        )
    table.insert(0, "fit", name)

    assert study.event is not None
    numbers = {cause: at + 1 for at, cause in enumerate(study.event.causes or ["event"])}
    scores, calibration = [], []
    for values, rows in table.groupby(_KEYS, sort=False):
        key: dict[str, Any] = dict(zip(_KEYS, values, strict=True))
        outcomes = FollowUp(
            rows["time"].to_numpy(),
            rows["outcome"].to_numpy(),
            _end(key["landmark"], key["horizon"]),
        )
        cause, rng = numbers[key["cause"]], generator(study.seed, "bootstrap")
        labels = {"converged": rows["converged"].all()}
        counts = {
            "at_risk": len(rows),
            "events": outcomes.cases(cause).sum(),
            "competing": (outcomes.failed & ~outcomes.cases(cause)).sum(),
            "censored": outcomes.lost.sum(),
            "unreliable": (~rows["reliable"]).sum(),
        }
        scores += [key | x | counts | labels for x in _scores(outcomes, cause, rows, rng)]
        for model, column in ((JOINT, "risk"), (REFERENCE, "reference_risk")):
            groups = _calibration(outcomes, cause, rows[column].to_numpy(), rng)
            calibration += [key | {"model": model} | group | labels for group in groups]
    return Accuracy(pd.DataFrame(scores), pd.DataFrame(calibration), table, study)


def _end(landmark: float, horizon: float) -> float:
    """Rounded, so that 0.1 + 0.2 ties with a time of 0.3."""
    return float(f"{landmark + horizon:.14g}")


def _risks(study: Study, fit: Fit, fitted: Trial, new: Trial) -> pd.DataFrame:
    """A row for each landmark, horizon, cause and subject of `new` who is at risk."""
    assert study.prediction is not None and study.event is not None
    model, scheme = fit.model.meeting(new), Scheme.of_parts(fit.model.causes)
    forecaster = Forecaster(model, fit.thinned_values(_POPULATION_DRAWS), study.seed)
    cox = None if new.has_histories else CoxModel(study, fitted)
    horizons, last, tables = sorted(set(study.prediction.horizons)), last_events(scheme, new), []
    assert last is not None
    for landmark in sorted(set(study.prediction.landmarks)):
        present = (last["entry"] <= landmark) & (last["lower"] > landmark)
        if not present.any():
            continue
        group = new.take(np.flatnonzero(present))
        ends = [_end(landmark, horizon) for horizon in horizons]
        times = np.tile([landmark, *ends], (len(group), 1))
        subjects, curves, _ = forecaster.forecast(until(group, times[:, 0], model), times)
        means = curves["mean"].to_numpy().reshape(len(group), -1, times.shape[1])
        means = dict(zip(curves["quantity"].unique(), means.swapaxes(0, 1)[..., 1:], strict=True))
        for cause in scheme.causes:
            risks = means[f"incidence({cause})"] if cause in scheme.counted else 1 - means[SURVIVAL]
            outcomes, reference = last[present].assign(subject=range(len(group))), cox
            if reference is None:
                outcomes, others = (
                    next_events(scheme, x, landmark, str(cause)) for x in (group, fitted)
                )
                if not (len(outcomes) and len(others)):
                    continue
                one_each = replace(fitted, episodes=episodes_of(others), has_histories=False)
                reference = CoxModel(study, one_each)
            own, at = (
                outcomes["subject"].to_numpy(),
                scheme.transitions[scheme.of(cause)[0]].number - 1,
            )
            known = {"id": group.ids[own], "time": outcomes["lower"].to_numpy()}
            known["outcome"] = outcomes["cause"].to_numpy()
            known["reliable"] = subjects["reliable"].to_numpy()[own]
            for step, (horizon, end) in enumerate(zip(horizons, ends, strict=True)):
                key = {"cause": cause or "event", "landmark": landmark, "horizon": horizon}
                other = reference.risks(group.covariates, landmark, end)[at, own]
                predicted = {"risk": risks[own, step], "reference_risk": other}
                tables.append(pd.DataFrame(key | known | predicted))
    return stack(tables)


def _resampled(count: int, rng: np.random.Generator) -> Iterator[Array]:
    """The subjects themselves, and then bootstrap samples of them."""
    yield np.arange(count)
    yield from (rng.integers(count, size=count) for _ in range(_RESAMPLES))


def _interval(values: Array) -> dict[str, float]:
    finite = values[1:][np.isfinite(values[1:])]
    known = np.isfinite(values[0]) and len(finite)
    interval = bands(finite if known else [np.nan])
    return {"estimate": values[0]} | {key: float(interval[key]) for key in ("q2.5", "q97.5")}


def _scores(
    outcomes: FollowUp, cause: int, rows: pd.DataFrame, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    joint, reference, fold = (rows[key].to_numpy() for key in ("risk", "reference_risk", "fold"))

    def measure(subjects: Array) -> list[list[float]]:
        chosen = outcomes.take(subjects)
        case, weights = chosen.cases(cause), chosen.weights()
        # With nobody followed to the horizon, no weight can stand in for the censored.
        if chosen.lost[chosen.time == chosen.time.max()].any():
            return [[np.nan] * 3] * 2
        observed = observed_risk(case, weights)
        return [
            [
                auc(risk, case, weights, fold[subjects]),
                brier(risk, case, weights),
                observed - risk.mean(),
            ]
            for risk in (joint[subjects], reference[subjects])
        ]

    found = np.array([measure(subjects) for subjects in _resampled(len(joint), rng)])
    models = {JOINT: found[:, 0], REFERENCE: found[:, 1], DIFFERENCE: found[:, 0] - found[:, 1]}
    for model, values in models.items():
        for at, name in enumerate(("auc", "brier", "observed_minus_predicted")):
            yield {"model": model, "measure": name} | _interval(values[:, at])


def _calibration(
    outcomes: FollowUp, cause: int, risk: Array, rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """In groups by predicted risk. Equal risks share a group, and one of under 5 is left out."""
    count = min(max(len(risk) // _FEWEST_IN_A_GROUP, 1), _MOST_GROUPS)
    ordered = np.sort(risk)
    middle_rank = (np.searchsorted(ordered, risk) + np.searchsorted(ordered, risk, "right")) / 2
    groups = (middle_rank * count // len(risk)).astype(int)
    for group in np.flatnonzero(np.bincount(groups) >= 5):
        members = np.flatnonzero(groups == group)
        samples = (outcomes.take(members[chosen]) for chosen in _resampled(len(members), rng))
        observed = _interval(
            np.array([observed_risk(x.cases(cause), x.weights()) for x in samples])
        )
        own = outcomes.take(members)
        events, known = own.cases(cause).sum(), (~own.lost).sum()
        # Resampling finds no spread where every outcome is alike, so the exact limit stands in.
        if events in (0, known):
            limit = 0.025 ** (1 / known) if known else 0.0
            observed |= {"q2.5": limit} if events else {"q97.5": 1 - limit}
        yield {
            "subjects": len(members),
            "events": events,
            "predicted": risk[members].mean(),
            "observed": observed.pop("estimate"),
        } | observed

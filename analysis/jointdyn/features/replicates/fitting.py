"""Fitting a batch of a design's trials, and stating each fit in terms that all fits share."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.criteria import criteria_tables
from jointdyn.assessment.draws import Fitted
from jointdyn.data.paths import held
from jointdyn.data.prepare import prepare
from jointdyn.features.replicates.batches import GATE, Replicate, run_batch
from jointdyn.features.replicates.design import Settled, share_censored
from jointdyn.inference.diagnostics import bands
from jointdyn.inference.fit import fit_model
from jointdyn.model.effects import SD
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.scheme import SURVIVAL
from jointdyn.model.incidence import Incidence
from jointdyn.model.joint import JointModel
from jointdyn.model.known import column
from jointdyn.model.population import one_draw
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Arrays, numeric
from jointdyn.simulation.trial import Simulated, simulate_trial
from jointdyn.simulation.truth import restated, true_values
from jointdyn.study.approach import modelled_event
from jointdyn.study.association import links_of
from jointdyn.study.generating import has_other_meaning
from jointdyn.study.schema import Study

_KEPT = ("data", "elpd_loo", "mcse_loo", "unreliable", "elpd_waic", "dic_marginal", "log_evidence")
_RESOLUTION, _HISTORY_DRAWS = 3, 400


def write_batch(study: Study, fit: str, design: Path, first: int, last: int, out: Path) -> None:
    run_batch(partial(fit_replicate, study, fit, Settled.load(design)), first, last, out)


def fit_replicate(study: Study, name: str, design: Settled, number: int) -> Replicate:
    """The trial depends on the design and the number alone, so every fit meets the same one."""
    assert study.replicates is not None
    simulated = simulate_trial(design.source, "replicate", number)
    trial = prepare(study, simulated.tables)
    fit = fit_model(study, trial, f"{name}, replicate {number}", compare=study.replicates.criteria)
    fitted, diagnostics = Fitted(fit, trial), fit.diagnostics
    facts: dict[str, Any] = {"share_censored": share_censored(trial.events)}
    facts |= {key: diagnostics[key] for key in GATE}
    facts["draws_a_chain"] = diagnostics["attempts"][-1]["draws"]
    facts["failing"] = "; ".join(diagnostics["failing"])
    if study.replicates.criteria:
        [criteria] = criteria_tables(fitted)["criteria"].to_dict("records")
        facts |= {key: criteria[key] for key in _KEPT if key in criteria}
    facts["compile_seconds"] = round(diagnostics["compile_seconds"], 2)
    return Replicate(fit.converged, facts, {"estimates": estimates(fitted, simulated, design)})


def estimates(fitted: Fitted, simulated: Simulated, design: Settled) -> pd.DataFrame:
    """A row for each `estimand` that this fit shares with the generating model."""
    source, model = simulated.model, fitted.model
    stated = true_values(source, simulated.values, source)
    truth = dict(zip(stated["parameter"], stated["truth"], strict=True))
    # A fit learns its scalings and knots, so its draws are moved to the generating ones.
    labels = [x for item in model.parameters if not item.exchangeable for x in item.labels]
    draws = restated({x: fitted.fit.draws(x).ravel() for x in labels}, model, source)
    draws = {x: draws[x] for x in draws if not has_other_meaning(x, model.study, source.study)}
    if design.times and _has_survival(model):
        stated_once = {key: value[None] for key, value in simulated.values.items()}
        values = fitted.all_values
        if fitted.trial.has_histories:
            values = fitted.fit.thinned_values(_HISTORY_DRAWS)
        subject = _reference_subject(fitted, design)
        truth |= {k: x[0] for k, x in _curves(source, stated_once, subject, design.times).items()}
        draws |= _curves(model, values, subject, design.times)
    rows = [
        {"estimand": name, "truth": value, "mean": found.mean(), "sd": found.std(ddof=1)}
        | bands(found)
        for name, value in truth.items()
        if name in draws and np.isfinite(value) and not np.isnan(found := draws[name]).all()
    ]
    return pd.DataFrame(rows)


def _has_survival(model: JointModel) -> bool:
    """A naive fit's course needs measured covariates, and the reference subject has none."""
    if (event := modelled_event(model.study)) is None:
        return False
    of_course = any(link.kind != "effect" for link in links_of(event.terms))
    return not (of_course and model.study.approach == "naive")


def _reference_subject(fitted: Fitted, design: Settled) -> pd.DataFrame:
    # A two-step fit carries its first step's parameters and effects as covariates.
    subject = held(fitted.trial.covariates).iloc[0].to_dict() | design.covariates
    subject |= {name: 0.0 for name in subject if name.startswith(column("effect", ""))}
    return pd.DataFrame([subject])


def _curves(model: JointModel, values: Arrays, subject: pd.DataFrame, times: list[float]) -> Arrays:
    """The draws of survival, and of any states and counts, for a subject whose effects are 0.

    They have no component's label and no law's own parameter, so any two laws can be compared.
    """
    event, effects = model.event, np.zeros((len(model.effect_labels), 1))
    assert event is not None and model.study.event is not None
    if model.study.event.has_histories:
        curves = Incidence(Evaluator(model), subject, np.array([[0, *times]]))
        each = (one_draw(values, at) for at in range(len(values[SD])))
        drawn = np.stack([curves(p, effects)[:, 0, 1:] for p in each], axis=1)
        found = dict([*zip(curves.names, drawn, strict=True)][not curves.scheme.can_end :])
    else:  # One event needs no grid, and so all the draws go at once.
        rows = Rows.of(subject, np.zeros(len(times), int), np.array(times))
        designs, b = event.survival_designs(rows, _RESOLUTION), model.by_label(effects)
        log_survival = numeric(lambda p: event.log_survival(p, b, designs), batched=True)
        found = {SURVIVAL: np.exp(log_survival(values))}
    return {f"{k}[{t:g}]": x[:, at] for k, x in found.items() for at, t in enumerate(times)}

"""What a fit estimates, in terms that mean the same in every replicate and under every model."""

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted
from jointdyn.features.replicates.design import Settled
from jointdyn.inference.diagnostics import bands
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.known import column
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Tree
from jointdyn.simulation.trial import Simulated
from jointdyn.simulation.truth import restated, true_values
from jointdyn.study.approach import modelled_event
from jointdyn.study.association import parse_term
from jointdyn.study.generating import has_other_meaning

_RESOLUTION = 3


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
        names = [f"survival[{time:g}]" for time in design.times]
        true, drawn = _survival(fitted, simulated, design)
        truth |= zip(names, true, strict=True)
        draws |= zip(names, drawn.T, strict=True)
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
    of_course = any(parse_term(term)[0] != "effect" for term in event.association)
    return not (of_course and model.study.approach == "naive")


def _survival(fitted: Fitted, simulated: Simulated, design: Settled) -> tuple[Array, Array]:
    """Of the reference subject, whose effects are 0: the truth, and the draws by time.

    It has no component's label and no law's own parameter in it, so any two laws can be compared.
    """
    times = np.array(design.times)
    # A two-step fit carries its first step's parameters and effects as covariates.
    subject = fitted.trial.covariates.iloc[0].to_dict() | design.covariates
    subject |= {name: 0.0 for name in subject if name.startswith(column("effect", ""))}
    rows = Rows.of(pd.DataFrame([subject]), np.zeros(len(times), int), times)

    def at_times(model: JointModel) -> Tree:
        assert model.event is not None
        return model.event.survival_designs(rows, _RESOLUTION)

    source, event = simulated.model, fitted.model.event
    assert event is not None
    average = np.zeros((len(source.effect_labels), 1))
    true = Evaluator(source).log_survivals(simulated.values, average, at_times(source))
    drawn = fitted.at_average_effects(event.log_survival, at_times(fitted.model))
    return np.exp(true.sum(axis=0)), np.exp(drawn)

from dataclasses import replace

import numpy as np
import pytest
from designs import simulated
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from jointdyn.features.prediction.reference import CoxModel


def test_it_is_scikit_survivals_cox_model():
    """`z` is in the marker's formula alone, and the times are tied."""
    event = {"model": "proportional_hazards", "covariates": "scale(x)"}
    parameters = {"event.Intercept": -1, "event.baseline.log_shape": 0.3, "event.scale(x)": 0.7}
    parameters |= {"y.z": 1, "y.x": 0}
    covariates = {"x": "normal(50, 9)", "z": "bernoulli(0.4)"}
    found = simulated(event, parameters, {"fixed": "time + x + z"}, covariates=covariates)
    trial = found.trial
    tied = np.ceil(trial.episodes["stop"] * 10) / 10
    trial = replace(trial, episodes=trial.episodes.assign(stop=tied, free_until=tied))
    y = Surv.from_arrays(trial.events["cause"] > 0, trial.events["lower"])
    curves = (
        CoxPHSurvivalAnalysis().fit(trial.covariates, y).predict_survival_function(trial.covariates)
    )
    expected = [1 - curve(3) / curve(1) for curve in curves]
    [risks] = CoxModel(found.study, trial).risks(trial.covariates, 1, 3)
    assert risks == pytest.approx(expected, abs=2e-4)


def test_competing_risks_and_late_entry():
    event = {"model": "proportional_hazards", "covariates": "x", "entry": "came"}
    event |= {"causes": {"a": "by_a", "b": "by_b"}}
    parameters = {"event.a.Intercept": -1, "event.a.baseline.log_shape": 0, "event.a.x": 0.8}
    parameters |= {"event.b.Intercept": -2, "event.b.baseline.log_shape": 0, "event.b.x": -0.5}
    design = {
        "covariates": {"x": "bernoulli(0.5)"},
        "entry": "uniform(0, 2)",
        "visits": {"times": [0]},
    }
    found = simulated(event, parameters, subjects=8000, **design)
    x = found.trial.covariates["x"].to_numpy()
    hazards = np.exp([-1 + 0.8 * x, -2 - 0.5 * x])
    expected = hazards / hazards.sum(axis=0) * -np.expm1(-2 * hazards.sum(axis=0))
    risks = CoxModel(found.study, found.trial).risks(found.trial.covariates, 0.5, 2.5)
    assert np.abs(risks - expected).max() < 0.025

"""Predictions and contrasts when a covariate changes, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from designs import stated_fit

import jointdyn
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.dropout import continued
from jointdyn.assessment.events import survival_table
from jointdyn.data import paths
from jointdyn.features.prediction.reference import CoxModel

RATE, RATIO = 0.2, 3.0
STUDY = {
    "name": "switching",
    "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"}
    | {"varying": ["on"]},
    "event": {"start": "from", "time": "to", "status": "died", "model": "proportional_hazards"}
    | {"covariates": "arm + on"},
    "treatment": {"column": "arm", "reference": "A", "times": [2]},
    "simulation": {
        "subjects": 3000,
        "covariates": {"arm": {"levels": {"A": 1, "B": 1}}, "on": {"switch": "uniform(0, 2)"}},
        "follow_up": 2,
        "parameters": {"event.Intercept": np.log(RATE), "event.baseline.log_shape": 0}
        | {"event.arm[B]": np.log(0.5), "event.on": np.log(RATIO)},
    },
}
PLAN = pd.DataFrame({"id": "new", "arm": "A", "year": [0, 0.5, 1.5], "on": [0, 1, 0]})


@pytest.fixture(scope="module")
def simulation():
    return jointdyn.simulate(STUDY)


def test_simulated_events_follow_the_hazard_between_changes(simulation):
    on = simulation.visits.query("on == 1").groupby("id")["year"].min()
    rows = simulation.episodes.set_index("id").join(simulation.visits.groupby("id")["arm"].first())
    after, weight = (rows["to"] - on).reindex(rows.index).fillna(0), 1 - (rows["arm"] == "B") / 2
    for had, time, rate in (
        (after > 0, after, RATE * RATIO),
        (after == 0, rows["to"] - after, RATE),
    ):
        expected = rate * time @ weight
        assert abs(rows["died"][had].sum() - expected) < 3 * np.sqrt(expected)
    cox = CoxModel(simulation.study, simulation.trial)
    np.testing.assert_allclose(
        (cox.causes[0][0] / cox.spread.clip(1e-9))[2], np.log(RATIO), atol=0.2
    )


def test_the_future_is_held_unless_it_is_stated(simulation):
    fit, asked = stated_fit(simulation), {"landmark": 1, "times": [2], "draws": 40}
    with pytest.warns(UserWarning, match="on held as at the landmark, and later values not used"):
        held = jointdyn.predict(fit, PLAN, **asked)
    assert held.event["mean"].iloc[-1] == pytest.approx(np.exp(-RATE * RATIO))
    stated = jointdyn.predict(fit, PLAN, future="stated", **asked)
    assert stated.event["mean"].iloc[-1] == pytest.approx(np.exp(-RATE * (RATIO + 1) / 2))
    assert stated.subjects["future_covariates"].item() == "as stated"
    with pytest.warns(UserWarning, match="on is not 0 or 1"):
        jointdyn.predict(fit, PLAN.assign(on=[0, 1, 2]), future="stated", **asked)


def test_a_contrast_holds_the_values_at_entry(simulation):
    trial = simulation.trial
    assert paths.changing(trial.covariates) == ["on"]
    table = jointdyn.contrasts(stated_fit(simulation), trial, **STUDY["treatment"]).table
    found = table.set_index("quantity")["reference_q50"]["survival"]
    assert found == pytest.approx(np.exp(-2 * RATE))


def test_the_checks_compare_like_with_like(simulation, monkeypatch):
    """A path stops with its subject, so those who died before a switch never show it."""
    trial, rng = simulation.trial, np.random.default_rng(0)
    fitted = Fitted(stated_fit(simulation), trial)
    draws = [(simulation.values, np.zeros((0, len(trial))))] * 4
    monkeypatch.setattr(Fitted, "with_effects", lambda *_: draws)
    table = survival_table(fitted, rng)
    np.testing.assert_allclose(table["q50"], table["nonparametric"], atol=0.03)
    late, everyone = np.full(len(trial), 1.5), np.arange(len(trial))
    goes_on = continued(trial.covariates, trial.events, np.zeros(len(trial), int), rng)
    own, filled = (
        paths.covariates_at(x, everyone, late)["on"] for x in (trial.covariates, goes_on)
    )
    assert own.mean() < 0.68 and filled.mean() == pytest.approx(0.75, abs=0.025)
    assert own[trial.events["lower"] > 1.5].equals(filled[trial.events["lower"] > 1.5])

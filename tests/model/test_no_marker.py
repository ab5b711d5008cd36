"""An event model with no marker, and so with no subject effects."""

import numpy as np
import pytest
from scipy import optimize, stats

import jointdyn
from jointdyn.errors import InputError
from jointdyn.inference.stored import Fit
from jointdyn.inference.target import Target

STUDY = {
    "name": "plain",
    "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
    "event": {
        "time": "end",
        "status": "died",
        "entry": "entered",
        "model": "proportional_hazards",
        "covariates": "arm",
    },
    "sampler": {"draws": 400},
    "comparison": {"draws": 200},
    "simulation": {
        "subjects": 400,
        "covariates": {"arm": {"levels": {"A": 1, "B": 1}}},
        "entry": "uniform(0, 1)",
        "follow_up": 4,
        "parameters": {
            "event.Intercept": -1.5,
            "event.baseline.log_shape": 0.3,
            "event.arm[B]": -0.6,
        },
    },
}


@pytest.fixture(scope="module")
def table():
    return jointdyn.simulate(STUDY).visits


@pytest.fixture(scope="module")
def fit(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    jointdyn.fit(STUDY, table, cores=1).save(folder)
    return Fit.load(folder)


def law(intercept, log_shape, arm, is_b):
    shape = np.exp(log_shape)
    return stats.weibull_min(shape, scale=np.exp(-(intercept + arm * is_b) / shape))


def log_likelihoods(table, *parameters):
    each = law(*parameters, (table["arm"] == "B").to_numpy())
    at_end = np.where(table["died"], each.logpdf(table["end"]), each.logsf(table["end"]))
    return at_end - each.logsf(table["entered"])


def test_the_fit_is_near_maximum_likelihood(table, fit):
    assert len(table) == 400 and fit.converged
    best = optimize.minimize(lambda x: -log_likelihoods(table, *x).sum(), [-1, 0, 0]).x
    rows = fit.summary.set_index("parameter").loc[list(STUDY["simulation"]["parameters"])]
    assert (abs(rows["mean"] - best) < 0.3 * rows["sd"]).all()
    trial = jointdyn.check(STUDY, table).trial
    assert Target(fit.population, trial).natural().program.in_python == 0


def test_each_subjects_likelihood_is_exact(table, fit):
    first = fit.subjects.isel(sample=0)
    draw = [
        fit.draws(name)[int(first["chain"]), int(first["draw"])]
        for name in STUDY["simulation"]["parameters"]
    ]
    np.testing.assert_allclose(first["log_likelihood"], log_likelihoods(table, *draw), rtol=1e-5)
    assert -5 < (fit.subjects["elpd_loo"] - fit.subjects["log_likelihood"].mean("sample")).sum() < 0


def test_predictions_and_contrasts_are_the_weibulls(table, fit):
    draws = [fit.draws(name).ravel() for name in STUDY["simulation"]["parameters"]]
    a, b = (law(*draws, is_b) for is_b in (0, 1))
    found = jointdyn.predict(fit, table[table["arm"] == "B"][:1], landmark=1, times=[3])
    assert found.event["mean"].iloc[-1] == pytest.approx((b.sf(3) / b.sf(1)).mean(), abs=0.005)
    found.plot()
    trial = jointdyn.check(STUDY, table).trial
    rows = jointdyn.contrasts(fit, trial, column="arm", reference="A", times=[3]).table
    survival = rows[rows["quantity"] == "survival"]["mean"].item()
    assert survival == pytest.approx((b.sf(3) - a.sf(3)).mean(), abs=0.005)
    assert "event.arm[B]" in jointdyn.pymc_model(fit, trial).named_vars


def test_a_study_needs_something_to_model():
    with pytest.raises(InputError, match="nothing to model"):
        jointdyn.check({"name": "none", "data": STUDY["data"]})

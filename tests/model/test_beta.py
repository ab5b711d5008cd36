"""The beta outcome, from its density to the report of one real fit."""

import numpy as np
import pandas as pd
import pytest
from known_fit import provenance_of
from scipy import special, stats
from small_trial import changed, study

import jointdyn
from jointdyn.assessment.checks import write_checks
from jointdyn.assessment.compare import write_comparison
from jointdyn.assessment.prior_checks import write_prior_checks
from jointdyn.data.store import save_trial
from jointdyn.errors import InputError
from jointdyn.features.calibration.steps import write_batch
from jointdyn.features.calibration.summary import write_summary
from jointdyn.model.tensors import numeric
from jointdyn.preflight import check_study
from jointdyn.report.render import write_report
from jointdyn.report.text import Html
from jointdyn.simulation.trial import Simulator, simulate_trial
from jointdyn.study.load import load_study

TRUTH = {"y.Intercept": -0.8, "y.time": 0.3, "y.arm[b]": 0.5, "y.precision": 25}
TRUTH |= {"y.sd(Intercept)": 0.7, "event.y.Intercept": 0.9}
TRUTH |= {"event.Intercept": -1.2, "event.baseline.log_shape": 0.2}
DESIGN = {"subjects": 150, "covariates": {"arm": {"levels": {"a": 1, "b": 1}}}}
DESIGN |= {"visits": {"every": 0.5}, "follow_up": 3, "parameters": TRUTH}
STUDY = {
    "name": "shares",
    "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
    "markers": [
        {"name": "y", "value": "y", "outcome": "beta", "fixed": "time + arm", "random": "1"}
    ],
    "event": {"time": "end", "status": "died", "model": "proportional_hazards"}
    | {"association": ["y.Intercept"]},
    "simulation": DESIGN,
    "comparison": {"draws": 200},
    "findings": {"refit_for_sensitivity": False},
}


@pytest.fixture(scope="module")
def family():
    return Simulator(load_study(STUDY)).model.markers["y"].family


@pytest.mark.parametrize(("logit", "precision"), [(0.7, 25.0), (-3.0, 2.0), (6.0, 4000.0)])
def test_the_density_and_the_draws_are_scipys(family, logit, precision):
    p, values = {"y.precision": precision}, np.array([1e-12, 0.02, 0.5, 0.9, 1 - 1e-9])
    law = stats.beta(*(precision * special.expit([logit, -logit])))
    density = numeric(family.log_density)(p, values, logit, 0.0)
    np.testing.assert_allclose(density, law.logpdf(values), rtol=1e-9)
    draws = family.draw(np.random.default_rng(0), p, np.full(5000, logit), np.zeros(()))
    assert stats.kstest(draws, law.cdf).pvalue > 0.01
    assert family.expected(np.array(logit), p) == pytest.approx(law.mean())


def test_no_draw_rounds_to_an_end(family):
    logits = np.repeat([-900.0, -20, 20, 900], 50)
    draws = family.draw(np.random.default_rng(0), {"y.precision": 0.1}, logits, np.zeros(()))
    assert ((draws > 0) & (draws < 1)).all()


@pytest.mark.parametrize(
    ("cell", "words"),
    [("0", r"exactly 0 or 1.*0\.5\) / 101"), ("1000", "exactly 0 or 1"), ("1200", "percent / 100")],
)
def test_a_value_at_or_past_an_end_is_refused_with_a_remedy(cell, words):
    shares = study(cd4={"outcome": "beta", "value": "cd4 / 1000"})
    with pytest.raises(InputError, match=words) as caught:
        check_study(shares, {"visits": changed((1, "cd4", cell))})
    assert "007" in str(caught.value)


@pytest.fixture(scope="module")
def simulated():
    return simulate_trial(load_study(STUDY))


@pytest.fixture(scope="module")
def fit(simulated):
    return jointdyn.fit(STUDY, simulated.visits, cores=1)


def test_a_fit_recovers_the_truth(fit):
    found = fit.summary.set_index("parameter").loc[list(TRUTH)]
    assert fit.converged
    assert (abs(found["mean"] - list(TRUTH.values())) < 3 * found["sd"]).all()
    assert found.loc["y.precision", "sd"] < 2.5 and found.loc["event.y.Intercept", "q2.5"] > 0


def test_checks_comparison_and_report(fit, simulated, tmp_path):
    model, data, folder = load_study(STUDY), tmp_path / "data", tmp_path / "fits" / "main"
    save_trial(simulated.trial, data)
    fit.save(folder)
    write_checks(model, "main", folder, data, folder / "checks")
    write_prior_checks(model, "main", folder, data, 1, tmp_path)
    write_comparison(model, {"main": folder}, {"main": folder / "checks"}, tmp_path, None)
    write_report(model, tmp_path, provenance_of(tmp_path), tmp_path)

    residuals = pd.read_csv(folder / "checks" / "fitted.csv")["residual"]
    assert stats.kstest(residuals, "norm").pvalue > 0.001
    assert np.isfinite(pd.read_csv(tmp_path / "comparison.csv")["elpd_loo"]).all()
    page = Html((tmp_path / "report.html").read_text("utf-8")).striptags()
    assert "with a beta outcome" in page and "y.precision" in page


def test_predictions_and_contrasts_are_proportions(fit, simulated):
    new = pd.DataFrame({"id": "new", "arm": "a", "year": np.linspace(0, 1, 12), "y": 0.6})
    found = jointdyn.predict(fit, new, times=[1.25], draws=100).markers.query("time == 1.25")
    assert found["mean"].tolist() == pytest.approx([0.65, 0.65], abs=0.04)
    assert (found["q2.5"] > 0).all() and (found["q97.5"] < 1).all()

    table = jointdyn.contrasts(fit, simulated.trial, column="arm", reference="a", times=[2]).table
    row = table.set_index("quantity").loc["mean(y)"]
    arms = [
        stats.norm(logit, 0.7).expect(special.expit) for logit in -0.8 + 0.6 + np.array([0, 0.5])
    ]
    assert row["q2.5"] < arms[1] - arms[0] < row["q97.5"] < 0.25


def test_calibration_ranks_the_precision(tmp_path):
    keys = {"calibration": {"count": 2, "batch": 2}, "simulation": DESIGN | {"subjects": 20}}
    keys["sampler"] = {"warmup": 40, "draws": 40, "max_draws": 40, "restarts": 0}
    small = load_study(STUDY | keys)
    write_batch(small, "main", 1, 2, tmp_path / "batch")
    write_summary(small, {"main/0001-0002": tmp_path / "batch"}, tmp_path)
    ranks = pd.read_csv(tmp_path / "tables" / "ranks.csv")
    assert set(ranks.query("quantity == 'y.precision'")["replicate"]) == {1, 2}

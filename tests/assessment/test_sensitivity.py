from dataclasses import replace

import numpy as np
import pytest
from known_fit import LINEAR, fitted_to, study_of
from scipy import stats

from jointdyn.assessment.findings import findings_of, judge
from jointdyn.assessment.sensitivity import power_weights, sensitivity_table
from jointdyn.study.findings import Findings


@pytest.mark.parametrize("power", [0.5, 0.8, 2])
def test_reweighting_gives_the_conjugate_posterior(power):
    """The prior is N(0, 1), and the likelihood that of one N(theta, 0.5^2) value of 2."""
    draws = np.random.default_rng(0).normal(8 / 5, 5**-0.5, (4, 10_000))
    weights, pareto_k = power_weights(stats.norm.logpdf(draws), power)
    found = judge(draws, 0.1, Findings(), weights)
    assert pareto_k < 0.7
    exact = [8 / (4 + power), (4 + power) ** -0.5]
    assert [found["mean"], found["sd"]] == pytest.approx(exact, abs=0.015)


@pytest.fixture(scope="module")
def doubtful():
    """Its association's prior gives importance weights with no finite mean."""
    fitted = fitted_to(study_of(LINEAR, subjects=30))
    log_prior = fitted.fit.draws("event.value(y)", "log_prior")
    log_prior[:] = -np.random.default_rng(0).exponential(2.4, log_prior.shape)
    return fitted.fit, findings_of(fitted, Findings())


@pytest.mark.parametrize("converged", [True, False])
def test_unreliable_weights_lead_to_a_refit(doubtful, converged):
    (fit, findings), asked = doubtful, []

    def refit(powers):
        asked.append(powers)
        posterior = fit.posterior.copy(deep=True)
        posterior["posterior"]["event.value(y)"].values[:] *= 0.01
        return replace(fit, posterior=posterior, diagnostics={"converged": converged})

    table = sensitivity_table(fit, findings, Findings(), refit).set_index(["priors", "power"])
    assert asked == [{"event.value(y)": 0.5}]
    again = table.loc[("its own prior", 0.5), ["method", "verdict"]].tolist()
    assert again == (
        ["refitted", "negligible"] if converged else ["refit not converged", "no conclusion"]
    )
    assert table.loc[("its own prior", 2), ["method", "verdict"]].tolist() == [
        "reweighted",
        "supported",
    ]


def test_without_a_refit_unreliable_weights_give_no_verdict(doubtful):
    table = sensitivity_table(*doubtful, Findings(refit_for_sensitivity=False), refit=None)
    assert table["verdict"][table["pareto_k"] > 0.7].tolist() == ["no conclusion"]


def test_the_limit_of_k_is_that_of_the_number_of_draws(doubtful, monkeypatch):
    draws = doubtful[0].draws("event.value(y)").size
    limit = 1 - 1 / np.log10(draws)
    assert limit < 0.69

    def just_over(log_prior, power):
        return np.ones_like(log_prior), limit + 0.005

    monkeypatch.setattr("jointdyn.assessment.sensitivity.power_weights", just_over)
    table = sensitivity_table(*doubtful, Findings(refit_for_sensitivity=False), refit=None)
    assert set(table["method"]) == {"as fitted", "unreliable weights"}
    assert table["pareto_k_limit"].max() == pytest.approx(limit)

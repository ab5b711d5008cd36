import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jointdyn.features.replicates.summary import clear_shortfalls, performance, proportion


def replicates(estimates, sd, truth=1.0):
    limits = {"q2.5": estimates - 1.96 * sd, "q97.5": estimates + 1.96 * sd}
    return pd.DataFrame({"truth": truth, "q50": estimates, "sd": sd} | limits)


def test_a_case_worked_by_hand():
    found = performance(replicates(np.array([0.0, 2, 3, 3]), np.array([1, 1, 1, 2])))
    expected = {
        "bias": 1,
        "bias_mcse": np.sqrt(2 / 4),
        "empirical_se": np.sqrt(2),
        "rmse": np.sqrt(10 / 4),
        "posterior_sd": np.sqrt(7 / 4),
        "width": 3.92 * 5 / 4,
        "coverage": 3 / 4,
        "coverage_without_bias": 3 / 4,
        "p_shortfall": 1 - 0.95**4,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_each_monte_carlo_error_is_the_spread_of_its_measure_over_whole_studies():
    rng = np.random.default_rng(1)
    studies = pd.DataFrame(
        performance(replicates(rng.normal(1.5, 0.5, 100), rng.uniform(0.3, 0.7, 100)))
        for _ in range(200)
    )
    for name in ("bias", "rmse", "empirical_se", "posterior_sd", "coverage", "width"):
        # The SD of 200 values is itself known to 5%.
        assert studies[f"{name}_mcse"].mean() == pytest.approx(studies[name].std(), rel=0.16)
    assert studies["rmse"].mean() == pytest.approx(np.hypot(0.5, 0.5), rel=0.02)
    reach = 1.96 * np.linspace(0.3, 0.7, 1000) / 0.5
    unbiased = np.mean(2 * stats.norm.cdf(reach) - 1)
    assert studies["coverage_without_bias"].mean() == pytest.approx(unbiased, abs=0.01)


def test_the_binomial_interval_leaves_a_fortieth_in_each_tail():
    found = proportion("share", 44, 50)
    assert stats.binom.sf(43, 50, found["share_lower"]) == pytest.approx(0.025)
    assert stats.binom.cdf(44, 50, found["share_upper"]) == pytest.approx(0.025)
    assert proportion("share", 50, 50)["share_lower"] == pytest.approx(0.025 ** (1 / 50))


def test_a_shortfall_is_clear_only_beyond_the_chance_of_many_estimands():
    assert clear_shortfalls(pd.Series([0.02])).tolist() == [True]
    assert clear_shortfalls(pd.Series([0.02, 0.001, 0.5])).tolist() == [False, True, False]

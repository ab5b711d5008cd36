import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jointdyn.assessment.criteria import dic, rank_fits, waic, with_bayes_factors


def test_waic_and_dic_match_the_closed_forms_of_a_normal_mean():
    rng = np.random.default_rng(0)
    y = rng.normal(2, 1, 25)
    variance, gap = 1 / len(y), y - y.mean()
    means = rng.normal(y.mean(), np.sqrt(variance), 100_000)
    log_likelihood = stats.norm.logpdf(y, means[:, None])
    penalty = gap**2 * variance + variance**2 / 2
    elpd, found = waic(log_likelihood)
    np.testing.assert_allclose(found, penalty, rtol=0.03)
    exact = stats.norm.logpdf(gap, 0, np.sqrt(1 + variance)) - penalty
    np.testing.assert_allclose(elpd, exact, atol=0.005)
    assert dic(log_likelihood) == pytest.approx((2 - 2 * stats.norm.logpdf(gap).sum(), 1), abs=0.05)


def ranked(**fits):
    """Each fit is its subjects' elpd, the digest of its data, and whether it converged."""
    totals = pd.DataFrame(
        [(n, f[1], f[2]) for n, f in fits.items()], columns=["fit", "data", "converged"]
    )
    each = pd.concat(
        pd.DataFrame({"fit": n, "elpd_loo": f[0], "mcse_loo": 0.0}) for n, f in fits.items()
    )
    return rank_fits(totals, each)


def test_only_converged_fits_of_the_same_data_are_ranked():
    base = np.random.default_rng(0).normal(-10, 5, 100)
    noise = np.resize([1.0, -1.0], 100)
    table = ranked(
        worse=(base - 1 + noise, "a", True),
        best=(base, "a", True),
        close=(base - 0.1 + noise, "a", True),
        stuck=(base + 5, "a", False),
        other=(base + 9, "b", True),
    ).set_index("fit")
    assert table["rank"].dropna().to_dict() == {"best": 1, "close": 2, "worse": 3, "other": 1}
    assert table["group"].to_dict() == {"best": 1, "close": 1, "worse": 1, "stuck": 1, "other": 2}
    assert table["within_error"].dropna().to_dict() == {"close": True, "worse": False}
    # Paired by subject: the fits' own standard errors are five times larger.
    assert table.loc["worse", ["elpd_diff", "se_diff"]].tolist() == pytest.approx(
        [-100, 10.05], abs=0.01
    )
    assert np.isnan(table.loc["stuck", "elpd_diff"])


def test_model_probabilities_and_their_errors():
    evidence, error = np.array([-10, -10 - np.log(3), 0, -50]), np.array([0.03, 0.04, 0.1, 0.1])
    table = pd.DataFrame({"group": [1, 1, 1, 2], "converged": [True, True, False, True]})
    found = with_bayes_factors(table.assign(log_evidence=evidence, log_evidence_error=error))
    np.testing.assert_allclose(found["model_probability"], [0.75, 0.25, np.nan, 1])
    np.testing.assert_allclose(found["log_bayes_factor_error"], [0, 0.05, np.nan, 0])
    again = np.exp(np.random.default_rng(0).normal(evidence[:2], error[:2], (20_000, 2)))
    spread = (again[:, 0] / again.sum(axis=1)).std()
    assert found["model_probability_error"][0] == pytest.approx(spread, rel=0.03)

import numpy as np
import pytest
from scipy import stats

from jointdyn.inference.marginal import log_evidence

RNG = np.random.default_rng(0)
X = RNG.standard_normal((12, 3))
Y = X @ [1, -2, 0.5] + RNG.standard_normal(12)
SHAPE, SCALE = 2.0, 1.5


def log_density(w):
    """Regression with a normal-inverse-gamma prior, over the coefficients and log variance."""
    beta, variance = w[:, :3], np.exp(w[:, 3:])
    prior = stats.invgamma.logpdf(variance[:, 0], SHAPE, scale=SCALE) + w[:, 3]
    prior += stats.norm.logpdf(beta, 0, np.sqrt(variance)).sum(axis=1)
    return prior + stats.norm.logpdf(Y, beta @ X.T, np.sqrt(variance)).sum(axis=1)


def posterior_draws(rng, count):
    covariance = np.linalg.inv(X.T @ X + np.eye(3))
    mean = covariance @ X.T @ Y
    variance = (SCALE + (Y @ Y - mean @ X.T @ Y) / 2) / rng.gamma(SHAPE + len(Y) / 2, size=count)
    noise = rng.multivariate_normal(np.zeros(3), covariance, count)
    return np.column_stack([mean + np.sqrt(variance)[:, None] * noise, np.log(variance)])


def test_the_bridge_finds_a_closed_form_evidence_and_repeats_within_its_stated_error():
    exact = stats.multivariate_t(shape=SCALE / SHAPE * (np.eye(12) + X @ X.T), df=2 * SHAPE)
    results = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        w = posterior_draws(rng, 800)
        at_draws = log_density(w).reshape(4, -1)
        chains = w.reshape(4, -1, 4)
        results.append(log_evidence(log_density, chains, at_draws, chains, rng))
    estimates, errors = np.transpose(results)
    assert estimates.mean() == pytest.approx(exact.logpdf(Y), abs=4 * stats.sem(estimates))
    assert estimates.std() == pytest.approx(errors.mean(), rel=0.3)


def test_chains_that_never_moved_give_an_estimate_and_no_crash():
    rng = np.random.default_rng(0)
    w = np.repeat(posterior_draws(rng, 4), 20, axis=0)
    chains = w.reshape(4, -1, 4)
    estimate, _ = log_evidence(log_density, chains, log_density(w).reshape(4, -1), chains, rng)
    assert np.isfinite(estimate)

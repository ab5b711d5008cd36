from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats
from toy_model import Toy, toy_study, toy_trial

from jointdyn.model.tensors import numeric

SIGMA, DELTA, NU = 0.6, 1.5, 4.5


def law(error, tails="subject", trial=None, nu=NU):
    toy = Toy(toy_study(marker={"error": error, "tails": tails}), trial)
    stated = {"y.sigma": SIGMA, "y.delta": DELTA, "y.nu": nu}
    toy.p |= {key: np.array(value) for key, value in stated.items() if key in toy.p}
    return toy, toy.model.markers["y"].family


def mean_shift(nu):
    return DELTA * np.sqrt(nu / np.pi) * special.gamma((nu - 1) / 2) / special.gamma(nu / 2)


def azzalini_skew_t(error, nu):
    scale = np.hypot(SIGMA, DELTA)
    z = (error + mean_shift(nu)) / scale
    tilt = DELTA / SIGMA * z * np.sqrt((nu + 1) / (nu + z * z))
    return 2 / scale * stats.t.pdf(z, nu) * stats.t.cdf(tilt, nu + 1)


@pytest.mark.parametrize("error", ["normal", "skew_normal", "student_t", "skew_t"])
def test_a_law_has_mass_one_and_mean_zero_and_its_draws_follow_its_cdf(error):
    toy, outcome = law(error, "visit")
    x = np.sinh(np.linspace(-8, 8, 4001))
    density = np.exp(numeric(outcome.log_density)(toy.p, x, 0.0, 0.0))
    assert integrate.simpson(density, x=x) == pytest.approx(1, abs=1e-5)
    assert integrate.simpson(x * density, x=x) == pytest.approx(0, abs=1e-4)
    draws = outcome.draw(np.random.default_rng(0), toy.p, np.zeros(20_000), np.zeros(()))
    uniform = np.exp(toy.evaluator.log_cdf("y", toy.p, draws, 0.0, 0.0))
    assert stats.kstest(uniform, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("nu", [2.05, 4.5, 30, 300])
def test_a_u_for_each_visit_gives_azzalinis_skew_t_far_into_both_tails(nu):
    toy, outcome = law("skew_t", "visit", nu=nu)
    x = np.array([-40, -8, -2, 0, 1, 6, 60.0])
    density = numeric(outcome.log_density)(toy.p, x, 0.0, 0.0)
    np.testing.assert_allclose(density, np.log(azzalini_skew_t(x, nu)), atol=1e-4)
    tails = [integrate.quad(azzalini_skew_t, -np.inf, end, (nu,), epsabs=0)[0] for end in x[:-1]]
    cdf = toy.evaluator.log_cdf("y", toy.p, x[:-1], 0.0, 0.0)
    np.testing.assert_allclose(cdf, np.log(tails), atol=1e-4)


def test_a_u_for_each_subject_integrates_to_the_multivariate_skew_t():
    """Equation (16) of Huang, Hu and Dagne."""
    toy, _ = law("skew_t")
    log_u = np.linspace(-14, 4, 900)
    copies = toy.trial.take(np.zeros(len(log_u), int))
    effects = np.vstack([np.zeros((2, len(log_u))), log_u])
    data = toy.model.data(copies)
    stand_in = stats.norm.logpdf(log_u, scale=np.sqrt(2 / NU))
    joint = toy.evaluator.log_likelihoods(toy.p, effects, data)[0] + stand_in

    rows = toy.trial.measurements["y"].query("subject == 0")
    r = (rows["value"] - toy.p["y.Intercept"] - toy.p["y.fixed"] * rows["time"]).to_numpy()
    r, m, variance = r + mean_shift(NU), len(r), SIGMA**2 + DELTA**2
    upper = np.sqrt((NU + m) / (NU + r @ r / variance)) * DELTA * r / (SIGMA * np.sqrt(variance))
    orthant = stats.multivariate_t(shape=np.eye(m), df=NU + m)
    expected = 2**m * stats.multivariate_t(shape=variance * np.eye(m), df=NU).pdf(r)
    expected *= orthant.cdf(upper, maxpts=400_000, random_state=0)
    assert np.trapezoid(np.exp(joint), log_u) == pytest.approx(expected, rel=1e-3)


def test_values_beyond_either_limit_contribute_their_tails():
    trial = toy_trial()
    rows = trial.measurements["y"].assign(censoring=np.resize([0, -1, 1], 120))
    toy, _ = law("skew_normal", trial=replace(trial, measurements={"y": rows}))
    level, slope = toy.effects[:, rows["subject"]]
    mean = toy.p["y.Intercept"] + level + (toy.p["y.fixed"] + slope) * rows["time"]
    given = stats.skewnorm(DELTA / SIGMA, mean - DELTA * np.sqrt(2 / np.pi), np.hypot(SIGMA, DELTA))
    choices = [function(rows["value"]) for function in (given.logcdf, given.logpdf, given.logsf)]
    expected = np.bincount(rows["subject"], np.choose(rows["censoring"] + 1, choices))
    np.testing.assert_allclose(toy.log_likelihoods()[0], expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["bernoulli", "poisson", "negative_binomial"])
def test_discrete_outcomes_match_scipy_and_their_own_draws(name):
    trial = toy_trial()
    rows = trial.measurements["y"].assign(value=np.resize([0.0, 1], 120))
    toy = Toy(toy_study(marker={"outcome": name}), replace(trial, measurements={"y": rows}))
    outcome, size, eta = toy.model.markers["y"].family, toy.p.get("y.size", 1), 0.7
    expected = {
        "bernoulli": stats.bernoulli(special.expit(eta)),
        "poisson": stats.poisson(np.exp(eta)),
        "negative_binomial": stats.nbinom(size, size / (size + np.exp(eta))),
    }[name]
    values = np.arange(2.0 if name == "bernoulli" else 9.0)
    density = numeric(outcome.log_density)(toy.p, values, eta, 0.0)
    np.testing.assert_allclose(density, expected.logpmf(values))
    draws = outcome.draw(np.random.default_rng(0), toy.p, np.full(100_000, eta), np.zeros(()))
    np.testing.assert_allclose([draws.mean(), draws.var()], expected.stats(), rtol=0.03)

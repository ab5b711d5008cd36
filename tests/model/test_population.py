import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from toy_model import CURRENT, FAILURE, GENERAL, Toy, toy_study, toy_trial

from jointdyn.data.trial import episodes_of
from jointdyn.errors import InputError
from jointdyn.inference.stored import model_from_json, model_to_json
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.population import one_draw
from jointdyn.model.pymc_model import draw_priors, log_priors
from jointdyn.model.tensors import leaves, numeric
from jointdyn.model.validation import check_prior_names, check_start

MODELS = {
    "mixture": (FAILURE | {"law": "dirichlet_process"}, {"error": "skew_t"}),
    "spline": (CURRENT | {"baseline": "spline"}, {"fixed": "bs(time, df=4) + age"}),
    "piecewise": (CURRENT | {"baseline": "piecewise"}, {"random": "1"}),
    "weibull": (CURRENT | {"covariates": "arm * age"}, {"fixed": "time * age + I(time ** 2)"}),
    "lognormal": (GENERAL | {"baseline": "lognormal"}, {"error": "skew_normal"}),
    "gamma": (GENERAL | {"baseline": "gamma"}, {"fixed": "ns(time, df=2) + scale(age)"}),
    "power": (GENERAL | {"baseline": "power_generalised_weibull"}, {}),
    "generalised": (GENERAL | {"baseline": "generalised_gamma"}, {}),
    "spread": (
        FAILURE | {"association": ["y.time", "y.log_sigma"]},
        {"error": "skew_normal", "error_size": "combined", "log_sigma": "age + time"}
        | {"random_sigma": True, "sd_by": "arm"},
    ),
    "shared spread": (
        GENERAL | {"baseline": "lognormal"},
        {"error_size": "proportional", "sd_by": {"time": "arm"}},
    ),
}
every_model = pytest.mark.parametrize("name", MODELS)


@every_model
def test_the_log_jacobian_is_that_of_the_map(name):
    toy = Toy(toy_study(*MODELS[name]))
    population, steps = toy.population, 1e-6 * np.eye(len(toy.w))

    def flat(w):
        return np.column_stack(list(population.variables_at(w).values()))

    jacobian = (flat(toy.w + steps) - flat(toy.w - steps)) / 2e-6
    stated = numeric(lambda w: population.variables(w, population.fixed_constants())[1])(toy.w)
    assert stated == pytest.approx(np.linalg.slogdet(jacobian)[1], abs=1e-5)


@every_model
def test_a_stored_model_and_named_values_give_the_same_likelihood(name):
    toy = Toy(toy_study(*MODELS[name]))
    stored = model_from_json(json.loads(json.dumps(model_to_json(toy.model))))
    values = toy.population.values_at(toy.w[None])
    named = toy.population.named(values) | toy.population.mixture(values)
    p = one_draw(toy.population.from_named(named), 0)
    alone = toy.trial.take(np.array([5]))
    found = Evaluator(stored).log_likelihoods(p, toy.effects[:, [5]], stored.data(alone))
    np.testing.assert_allclose(found, toy.log_likelihoods()[:, [5]], rtol=1e-10)


@every_model
def test_default_priors_do_not_depend_on_units(name):
    """At one prior quantile of every parameter, the likelihoods differ by a Jacobian alone."""
    trial, days, grams = toy_trial(), 365.25, 1000
    rows = trial.measurements["y"]
    converted = replace(
        trial,
        covariates=trial.covariates.assign(age=12 * trial.covariates["age"]),
        measurements={"y": rows.assign(time=days * rows["time"], value=grams * rows["value"])},
        episodes=episodes_of(trial.events * [days, days, days, 1]),
    )
    results = []
    for data, unit in ((trial, "year"), (converted, "day")):
        toy = Toy(toy_study(*MODELS[name], unit=unit), data)
        toy.p = one_draw(draw_priors(toy.population, 1, np.random.default_rng(3)), 0)
        toy.effects = toy.evaluator.draw_effects(np.random.default_rng(4), toy.p, data.covariates)
        results.append(toy.log_likelihoods())
    jacobian = [np.full(len(trial), 4 * np.log(grams)), np.log(days) * trial.events["cause"]]
    np.testing.assert_allclose(results[1] + jacobian, results[0], rtol=1e-6, atol=1e-6)


def test_every_correlation_has_the_marginal_law_of_lkj():
    toy = Toy(toy_study(marker={"mean": "biexponential"}))
    draws = draw_priors(toy.population, 20_000, np.random.default_rng(0))["effects.correlation"]
    shape = 2 - 1 + 4 / 2
    for column in draws.T:
        assert stats.kstest((column + 1) / 2, stats.beta(shape, shape).cdf).pvalue > 1e-3


def test_the_authors_priors_are_proper_densities_of_what_is_reported():
    event = GENERAL | {"baseline": "power_generalised_weibull"}
    toy = Toy(toy_study(event, priors={"preset": "alvares_rubio"}))
    variables = one_draw(toy.population.variables_at(toy.w[None]), 0)
    found = sum(numeric(partial(log_priors, toy.population))(variables).values())
    p, baseline = toy.p, "event.baseline."
    coefficients = [p[key] for key in p if "Intercept" in key or key.endswith(("fixed", "ates"))]
    sd = np.r_[p["effects.sd"], p["y.sigma"]]
    expected = (
        stats.norm.logpdf(np.hstack([*coefficients, p["event.time_scale.y.time"]]), 0, 100).sum()
        + (stats.invgamma.logpdf(sd**2, 0.01, scale=0.01) + np.log(2 * sd)).sum()
        + stats.beta.logpdf((p["effects.correlation"][0] + 1) / 2, 0.5, 0.5)
        + stats.halfcauchy.logpdf([p[baseline + "scale"], p[baseline + "shape"]]).sum()
        + stats.gamma.logpdf(p[baseline + "power"], 0.63, scale=1 / 0.546)
    )
    assert found == pytest.approx(expected)


def test_a_stated_prior_replaces_one_entry_and_is_on_the_reported_value():
    stated = {"y.age": "student_t(5, 2, 0.001)", "y.Int*": "normal(7, 0.001)"}
    toy = Toy(toy_study(marker={"fixed": "time + age"}, priors={"parameters": stated}))
    named = toy.population.named(draw_priors(toy.population, 500, np.random.default_rng(0)))
    assert [named[key].mean() for key in ("y.age", "y.Intercept")] == pytest.approx([2, 7], 1e-3)
    assert named["y.time"].std() > 0.1


def test_misdirected_priors_are_named():
    with pytest.raises(InputError, match=r"y\.sigma is positive"):
        Toy(toy_study(priors={"parameters": {"y.sigma": "normal(0, 1)"}}))
    toy = Toy(toy_study(priors={"parameters": {"y.sigmas": "half_normal(1)"}}))
    with pytest.raises(InputError, match=r"Did you mean 'y\.sigma'"):
        check_prior_names([(toy.model.study, toy.trial)])


def test_a_non_finite_start_names_the_term_and_the_subject():
    toy = Toy(toy_study(CURRENT))
    toy.trial.measurements["y"].loc[9, "value"] = 1e200
    with pytest.raises(InputError, match=r"of y is not finite .* subjects '2'\."):
        check_start(toy.population, toy.trial)


def test_markers_effects_are_correlated_only_on_request():
    trial = toy_trial()
    trial.measurements["x"] = trial.measurements["y"]
    markers = [{"name": name, "value": name} for name in "yx"]
    for effects, pairs in (("independent", 2), ("correlated", 6)):
        toy = Toy(toy_study(markers=markers, effects=effects), trial)
        root = toy.p["effects.sd"][:, None] * toy.p["effects.correlation_root"]
        assert np.count_nonzero(np.tril(root @ root.T, -1)) == pairs
        expected = stats.multivariate_normal(cov=root @ root.T).logpdf(toy.effects.T)
        np.testing.assert_allclose(toy.evaluator.effects_log_density(toy.p, toy.effects), expected)
        assert all(np.isfinite(array).all() for array in leaves(toy.p).values())

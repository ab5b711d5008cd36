from dataclasses import replace

import numpy as np
import pytest
import small_trial
from designs import CURRENT_VALUE, WEIBULL, simulated
from scipy import special, stats
from toy_model import HAZARD, Toy, toy_study, toy_trial

from jointdyn.errors import InputError
from jointdyn.inference.stored import model_to_json
from jointdyn.study.priors import parse_law

VARYING = {"log_sigma": "arm + time", "random_sigma": True}
LAWS = [
    ("normal", "subject", "proportional"),
    ("skew_normal", "subject", "combined"),
    ("student_t", "visit", "combined"),
    ("skew_t", "subject", "proportional"),
    ("skew_t", "subject", "constant"),
]


def with_limits(trial, lower=1.5, upper=3.5):
    rows = trial.measurements["y"]
    side = 1 * (rows["value"] > upper) - (rows["value"] < lower)
    cut = rows.assign(value=rows["value"].clip(lower, upper), censoring=side)
    return replace(trial, measurements={"y": cut})


def by_scipy(toy, marker):
    """Each measurement's law, given the effects."""
    named = toy.population.named(toy.population.values_at(toy.w[None]))
    p = {name.removeprefix("y."): x.item() for name, x in named.items()}
    rows = toy.trial.measurements["y"]
    subject, time = rows["subject"].to_numpy(), rows["time"].to_numpy()
    level, slope, variability, *log_u = toy.effects[:, subject]
    mean = p["Intercept"] + level + (p["time"] + slope) * time
    sigma = p["sigma"] * (np.abs(mean) if marker["error_size"] == "proportional" else 1)
    sigma = np.hypot(sigma, p.get("sigma_proportional", 0) * mean)
    is_b = (toy.trial.covariates["arm"] == "b").to_numpy()[subject]
    sigma *= np.exp(p["log_sigma:arm[b]"] * is_b + p["log_sigma:time"] * time + variability)
    if marker["tails"] == "visit":
        return stats.t(p["nu"], mean, sigma)
    shape, shift, nu = p.get("delta", 0) / p["sigma"], np.sqrt(2 / np.pi), p.get("nu")
    if nu:
        shift = np.sqrt(nu / np.pi) * special.gamma((nu - 1) / 2) / special.gamma(nu / 2)
    scale = sigma * np.hypot(1, shape) * np.exp(-0.5 * sum(log_u))
    return stats.skewnorm(shape, mean - shift * shape * sigma, scale)


@pytest.mark.parametrize(("error", "tails", "size"), LAWS)
def test_the_likelihood_draws_and_cdf_are_scipys(error, tails, size):
    marker = VARYING | {"error": error, "tails": tails, "error_size": size}
    toy = Toy(toy_study(marker=marker), with_limits(toy_trial(60)))
    rows, law = toy.trial.measurements["y"], by_scipy(toy, marker)
    value, side = rows["value"].to_numpy(), rows["censoring"].to_numpy()
    each = np.select([side < 0, side > 0], [law.logcdf(value), law.logsf(value)], law.logpdf(value))
    expected = np.bincount(rows["subject"], each)
    if len(toy.effects) > 3:
        nu, log_u = toy.p["y.nu"], toy.effects[3]
        expected += stats.loggamma.logpdf(log_u, nu / 2, np.log(2 / nu))
        expected -= stats.norm.logpdf(log_u, scale=np.sqrt(2 / nu))
    exact = expected > -100
    assert exact.sum() > 20
    assert toy.log_likelihoods()[0][exact] == pytest.approx(expected[exact], abs=1e-3)

    own = toy.model.markers["y"]
    ours = toy.evaluator.measurements("y", toy.p, toy.effects, own.design(own.visits(toy.trial)))
    assert ours.cdf(value) == pytest.approx(law.cdf(value), abs=1e-4)
    assert (
        stats.kstest(law.cdf(ours.draw(np.random.default_rng(0), 20)).ravel(), "uniform")[1] > 1e-3
    )


@pytest.mark.parametrize("size", ["proportional", "combined"])
def test_default_priors_follow_the_units_of_the_marker_time_and_covariates(size):
    def priors(factor):
        trial = toy_trial()
        rows = trial.measurements["y"]
        rows = rows.assign(value=rows["value"] * factor, time=rows["time"] * factor)
        covariates = trial.covariates.assign(age=trial.covariates["age"] * factor)
        marker = VARYING | {"error_size": size, "log_sigma": "age + time", "error": "skew_normal"}
        trial = replace(trial, covariates=covariates, measurements={"y": rows})
        stored = model_to_json(Toy(toy_study(marker=marker), trial).model)["priors"]
        return {x["parameter"]: parse_law(x["prior"]).arguments[-1] for x in stored}

    one, other = priors(1), priors(1000)
    powers = {"y.log_sigma:age": -1, "y.log_sigma:time": -1, "y.sd(log_sigma)": 0}
    powers |= dict.fromkeys(["y.sigma", "y.delta"], int(size == "combined"))
    powers |= {"y.sigma_proportional": 0} if size == "combined" else {}
    for name, power in powers.items():
        assert other[name] == pytest.approx(one[name] * 1000.0**power, rel=0.05)


def test_a_covariates_origin_changes_no_likelihood_at_the_same_coordinates():
    study = toy_study(marker={"log_sigma": "age", "error_size": "combined", "error": "skew_normal"})
    trial = toy_trial()
    moved = replace(trial, covariates=trial.covariates.assign(age=trial.covariates["age"] - 50))
    here, there = Toy(study, trial), Toy(study, moved)
    assert abs(np.log(here.p["y.sigma"] / there.p["y.sigma"])) > 0.2
    assert there.log_likelihoods() == pytest.approx(here.log_likelihoods(), rel=0.02)


def test_a_simulated_trial_has_the_stated_variability_whose_truth_has_no_units():
    stated = {"y.sd(log_sigma)": 0.5, "y.log_sigma:time": 0.2, "event.y.log_sigma": 0.7}
    event = CURRENT_VALUE | {"association": ["value(y)", "y.log_sigma"], "terminal": False}
    trial = simulated(event, WEIBULL | stated, VARYING | {"log_sigma": "time", "standardise": True})
    time, b = trial.visits["year"].to_numpy(), trial.effects.loc[trial.visits["patient"]].to_numpy()
    error = trial.visits["y"] - (1 + b[:, 0] + (0.3 + b[:, 1]) * time)
    assert stats.kstest(error / (0.4 * np.exp(0.2 * time + b[:, 2])), "norm")[1] > 1e-3
    truth, scale = dict(trial.truth.to_numpy()), trial.trial.scalings["y"].scale
    assert scale > 1.2
    assert truth["y.sigma"] == pytest.approx(0.4 / scale)
    assert {name: truth[name] for name in stated} == pytest.approx(stated)


def test_the_hazard_takes_a_subjects_variability():
    event = HAZARD | {"covariates": "1", "association": ["y.log_sigma"]}
    toy = Toy(toy_study(event, {"random_sigma": True}))
    events, p = toy.trial.events, toy.p
    shape = np.exp(p["event.baseline.log_shape"])
    rate = np.exp(p["event.Intercept"] + p["event.y.log_sigma"] * toy.effects[2])
    law, time = stats.weibull_min(shape, scale=rate ** (-1 / shape)), events["lower"]
    expected = np.where(events["cause"], law.logpdf(time), law.logsf(time))
    assert toy.log_likelihoods()[1] == pytest.approx(expected)


def test_a_scenario_is_checked_although_it_shares_the_primary_fits_data():
    cd4, scenario = {"value": "cd4 - 150"}, {"cd4.error_size": "combined", "cd4.sd_by": "arm"}
    assert len(small_trial.trial(cd4=cd4, scenarios={"other": scenario})) == 5
    with pytest.raises(InputError, match="exactly 0"):
        small_trial.checked(cd4=cd4, scenarios={"other": {"cd4.error_size": "proportional"}})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"viral": {"error_size": "proportional"}}, "viral.error_size: .*a logarithm's 0"),
        ({"cd4": {"error_size": "combined", "standardise": True}}, "`standardise` moves"),
        ({"cd4": {"log_sigma": "0 + arm"}}, "cd4.log_sigma: its intercept"),
        ({"cd4": {"log_sigma": "arm + open(x)"}}, "cd4.log_sigma: the formula"),
        ({"cd4": {"log_sigma": "age + I(2 * age)"}}, "cd4.log_sigma .*collinear"),
        ({"cd4": {"outcome": "poisson", "random_sigma": True}}, "cd4.random_sigma: "),
        ({"event": {"association": ["cd4.log_sigma"]}}, "no effect 'log_sigma'"),
        (
            {"cd4": {"value": "cd4 - 150", "error_size": "proportional"}},
            "exactly 0 for subject '?31",
        ),
    ],
)
def test_refusals(changes, words):
    with pytest.raises(InputError, match=words):
        small_trial.checked(**changes)

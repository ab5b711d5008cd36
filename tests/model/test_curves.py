"""Named and typed curves, against the same formulas written by hand."""

from dataclasses import replace

import numpy as np
import pytest
from pytensor.graph.basic import equal_computations
from scipy import integrate, special, stats
from toy_model import FAILURE, HAZARD, Toy, toy_study, toy_trial

from jointdyn.model.association import course_feature
from jointdyn.model.means.named import SHAPES
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import as_array, map_tree, placeholder
from jointdyn.study.association import Link

exp = np.exp
STEIN_FOJO = "size0 * (exp(-shrink * max(time, 0)) + exp(growth * time) - 1)"
WHOLE = HAZARD | {"association": ["value(y.log_growth)"]}


def one_compartment(t, absorption, clearance, volume):
    rate = clearance / volume
    return 3 * absorption / volume / (absorption - rate) * (exp(-rate * t) - exp(-absorption * t))


# After time 0. The parameters are in each curve's order.
BY_HAND = {
    "stein_fojo": lambda t, y, s, g: y * (exp(-s * t) + exp(g * t) - 1),
    "generalised_stein_fojo": lambda t, y, s, g, f: y * (f * exp(-s * t) + (1 - f) * exp(g * t)),
    "claret": lambda t, y, s, g, r: y * exp(g * t - s / r * (1 - exp(-r * t))),
    "exponential_decay": lambda t, start, end, k: start * exp(-k * t) + end * (1 - exp(-k * t)),
    "logistic": lambda t, top, k, middle: top / (1 + exp(-k * (t - middle))),
    "emax": lambda t, e0, top, half: e0 + top * t / (half + t),
    "one_compartment": one_compartment,
}


def trial_in(time=1.0, value=1.0, transform="identity"):
    """Positive measurements, in other units."""
    trial = toy_trial()
    rows = trial.measurements["y"]
    values = value * np.abs(rows["value"])
    values = np.log(values) if transform == "log" else values
    rows = rows.assign(time=time * (rows["time"] + 0.05), value=values)
    covariates = trial.covariates.assign(dose=3.0)
    return replace(trial, measurements={"y": rows}, covariates=covariates, episodes=None)


def natural(toy, name="y"):
    """Each subject's parameters, for a curve with no covariates."""
    curve, b = toy.model.markers[name].curve, toy.model.by_label(toy.effects)
    undo = {"log": exp, "logit": special.expit, "identity": np.positive}
    return [undo[curve.links[x]](toy.p[key] + b.get(key, 0)) for x, key in curve.keys.items()]


def feature_at(toy, kind, time, name="y"):
    feature, n = course_feature(Link(kind, name), toy.model.markers[name].curve), len(toy.trial)
    design = feature.design(Rows.of(toy.trial.covariates, np.arange(n), np.full(n, time)))
    return toy.evaluator.of(feature.value)(toy.p, toy.effects, design)


@pytest.mark.parametrize("transform", ["identity", "log"])
@pytest.mark.parametrize("mean", SHAPES)
def test_a_named_curve_has_its_formula_and_its_slope(mean, transform):
    study = toy_study(marker={"mean": mean, "transform": transform})
    toy = Toy(study, trial_in(transform=transform))

    def by_hand(time):
        value = BY_HAND[mean](time, *natural(toy))
        return np.log(value.clip(1e-100)) if transform == "log" else value

    for time in (0.2, 1.5):
        assert np.allclose(feature_at(toy, "value", time), by_hand(time))
        slope = (by_hand(time + 1e-6) - by_hand(time - 1e-6)) / 2e-6
        assert np.allclose(feature_at(toy, "slope", time), slope, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("mean", ["stein_fojo", "generalised_stein_fojo", "claret"])
def test_a_tumour_only_grows_before_treatment(mean):
    toy = Toy(toy_study(marker={"mean": mean}), trial_in())
    size, _, growth, *more = natural(toy)
    resistant = 1 - more[0] if mean == "generalised_stein_fojo" else 1
    expected = size * (1 + resistant * np.expm1(-0.1 * growth))
    assert np.allclose(feature_at(toy, "value", -0.1), expected)


def test_equal_rates_of_absorption_and_elimination_are_no_special_case():
    toy = Toy(toy_study(marker={"mean": "one_compartment"}), trial_in())
    toy.effects[:] = 0
    toy.p |= {f"y.log_{x}": np.array(0.0) for x in ("absorption", "clearance", "volume")}
    assert np.allclose(feature_at(toy, "value", 2), 3 * 2 * exp(-2))
    assert np.allclose(feature_at(toy, "slope", 2), -3 * exp(-2))


@pytest.mark.parametrize("transform", ["identity", "log"])
@pytest.mark.parametrize("mean", SHAPES)
def test_default_priors_give_the_same_curves_in_any_units(mean, transform):
    study = toy_study(marker={"mean": mean, "transform": transform})
    first, second = (Toy(study, trial_in(*x, transform)) for x in ((1, 1), (365.25, 0.1)))
    before, after = feature_at(first, "value", 0.7), feature_at(second, "value", 0.7 * 365.25)
    if transform == "log":
        before, after = exp(before), exp(after)
    assert np.allclose(after, 0.1 * before, rtol=1e-4)
    # Each prior moves as its parameter does.
    for toy in (first, second):
        priors = [x.priors[0] for x in toy.model.parameters if x.role == "coefficient"]
        keys = toy.model.markers["y"].curve.keys.values()
        toy.z = [
            (toy.p[key] - x.arguments[0]) / x.arguments[1]
            for key, x in zip(keys, priors, strict=True)
        ]
    assert np.allclose(first.z, second.z, atol=1e-4)


def test_a_typed_curve_and_its_named_twin_are_one_model_and_one_graph():
    by_arm = {"growth": {"fixed": "arm"}}
    typed = {x: {"link": "log"} | by_arm.get(x, {}) for x in ("size0", "shrink", "growth")}
    twins = [
        Toy(toy_study(WHOLE, {"mean": "stein_fojo", "parameters": by_arm})),
        Toy(toy_study(WHOLE, {"mean": STEIN_FOJO, "parameters": typed})),
    ]
    priors = [[(x.labels, x.priors) for x in toy.model.parameters] for toy in twins]
    assert priors[0] == priors[1]
    assert np.array_equal(*(toy.log_likelihoods() for toy in twins))
    p, effects, data = map_tree(
        lambda _, x: placeholder(as_array(x)),
        [twins[0].p, twins[0].effects, twins[0].model.data(twins[0].trial)],
    )
    graphs = [
        [term.values for terms in toy.model.terms(p, effects, data).values() for term in terms]
        for toy in twins
    ]
    assert equal_computations(*graphs)


def test_the_likelihood_with_a_transform_a_limit_and_both_kinds_of_shared_parameter():
    trial = toy_trial()
    rows = trial.measurements["y"]
    rows.loc[::7, "censoring"] = -1
    event = HAZARD | {"association": ["value(y.log_growth)", "y.log_shrink"]}
    marker = {"mean": "stein_fojo", "transform": "log", "parameters": {"growth": {"fixed": "arm"}}}
    toy = Toy(toy_study(event, marker), trial)
    named = {
        k: x[0] for k, x in toy.population.named({k: x[None] for k, x in toy.p.items()}).items()
    }
    assert {"y.sd(log_growth)", "y.corr(log_shrink, log_growth)"} <= named.keys()
    size, shrink, growth = natural(toy)
    is_b = np.array(trial.covariates["arm"] == "b")
    growth = growth * exp(named["y.log_growth:arm[b]"] * is_b)
    at = rows["subject"]
    mean = np.log(BY_HAND["stein_fojo"](rows["time"], size[at], shrink[at], growth[at]))
    law = stats.norm(mean, named["y.sigma"])
    each = np.where(rows["censoring"], law.logcdf(rows["value"]), law.logpdf(rows["value"]))
    risk = named["event.Intercept"] + named["event.arm[b]"] * is_b
    risk += named["event.value(y.log_growth)"] * np.log(growth)
    risk += named["event.y.log_shrink"] * toy.effects[1]
    shape, end = exp(named["event.baseline.log_shape"]), trial.events["lower"]
    log_hazard = risk + np.log(shape * end ** (shape - 1))
    events = trial.events["cause"] * log_hazard - exp(risk) * end**shape
    assert np.allclose(toy.log_likelihoods(), [np.bincount(at, each), events])


def test_survival_at_average_effects_holds_the_average_of_a_whole_value():
    toy = Toy(
        toy_study(
            WHOLE | FAILURE | {"association": WHOLE["association"], "covariates": "1"},
            {"mean": "stein_fojo"},
        )
    )
    [cause], p = toy.model.causes, toy.p
    centre = p["event.Intercept"] + p["event.value(y.log_growth)"] * p["y.log_growth"]
    expected = stats.norm.sf(np.log(cause.reported_times), centre, p["event.sigma"])
    assert np.allclose([x.eval() for x in cause.quantities(p).values()], expected)


def test_an_expression_of_covariates_an_earlier_marker_and_a_corner():
    trial = toy_trial()
    trial = replace(trial, measurements=dict.fromkeys("xy", trial.measurements["y"]))
    mean = 'a * sqrt(x) + (arm == "b") * age / 50 * k * max(time - 1, 0)'
    parameters = {"a": {"typical": 1}, "k": {"link": "log", "random": False}}
    markers = [
        {"name": "x", "value": "x", "transform": "log"},
        {"name": "y", "value": "y", "mean": mean, "parameters": parameters},
    ]
    toy = Toy(toy_study(markers=markers), trial)
    assert toy.model.effect_labels == ["x.Intercept", "x.time", "y.a"]
    (a, k), table = natural(toy), trial.covariates
    gain = k * np.array((table["arm"] == "b") * table["age"] / 50)

    def by_hand(time):
        log_x = toy.p["x.Intercept"] + toy.effects[0] + (toy.p["x.fixed"] + toy.effects[1]) * time
        return a * exp(log_x / 2) + gain * max(time - 1, 0)

    assert np.allclose(feature_at(toy, "value", 2), by_hand(2))
    assert np.allclose(feature_at(toy, "slope", 2), (by_hand(2 + 1e-6) - by_hand(2 - 1e-6)) / 2e-6)
    area = integrate.quad_vec(by_hand, 0, 2, points=[1])[0] / 2
    assert np.allclose(feature_at(toy, "area", 2), area, rtol=1e-3)


@pytest.mark.parametrize("transform", ["identity", "log"])
@pytest.mark.parametrize("mean", SHAPES)
def test_far_out_subjects_and_late_times_stay_defined(mean, transform):
    study = toy_study(marker={"mean": mean, "transform": transform})
    toy = Toy(study, trial_in(transform=transform))
    toy.effects = 10 * np.random.default_rng(1).standard_normal(toy.effects.shape)
    assert np.isfinite(toy.log_likelihoods()).all()
    for kind in ("value", "slope"):
        assert np.isfinite(feature_at(toy, kind, 1000)).all()


@pytest.mark.parametrize(
    ("marker", "has_mean"),
    [
        ({"mean": "stein_fojo"}, False),
        ({"mean": "claret", "transform": "sqrt"}, False),
        ({"mean": "generalised_stein_fojo", "outcome": "poisson"}, False),
        ({"mean": "exp(max(time - 900, 0) / k)", "parameters": {"k": {"link": "log"}}}, False),
        ({"mean": "exp(k * time)", "parameters": {"k": {}}}, True),
        ({"mean": "stein_fojo", "transform": "log"}, True),
        ({"mean": "stein_fojo", "parameters": {"growth": {"random": False}}}, True),
        *(({"mean": mean}, True) for mean in [*SHAPES][3:]),
    ],
)
def test_growth_at_a_lognormal_rate_has_no_mean(marker, has_mean):
    assert toy_study(marker=marker).markers[0].curve.has_mean == has_mean


def test_a_count_has_the_curve_for_its_expected_value():
    trial = trial_in()
    rows = trial.measurements["y"]
    rows["value"] = np.round(3 * rows["value"])
    toy = Toy(toy_study(marker={"mean": "exponential_decay", "outcome": "poisson"}), trial)
    mean = BY_HAND["exponential_decay"](rows["time"], *(x[rows["subject"]] for x in natural(toy)))
    expected = stats.poisson.logpmf(rows["value"], mean).sum()
    assert toy.log_likelihoods().sum() == pytest.approx(expected)

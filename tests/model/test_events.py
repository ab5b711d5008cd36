from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from toy_model import CURRENT, FAILURE, GENERAL, HAZARD, Toy, toy_study, toy_trial

from jointdyn.model.events.entry import EntryRule
from jointdyn.model.regression import Rows

PARAMETRIC = ["lognormal", "gamma", "power_generalised_weibull", "generalised_gamma"]
EVENTS = (
    [GENERAL | {"baseline": baseline} for baseline in PARAMETRIC]
    + [CURRENT | {"baseline": name} for name in ("weibull", "piecewise", "spline", "lognormal")]
    + [FAILURE | {"law": law} for law in ("lognormal", "weibull", "loglogistic")]
    + [FAILURE | {"law": "dirichlet_process"}]
)
# Exact, right-, left- and interval-censored, then the last three after a delayed entry.
KINDS = [(0, 1.2, 1.2, 1), (0, 2, np.inf, 0), (0, 0, 0.7, 1), (0, 0.5, 1.5, 1)]
KINDS += [(0.4, 2, np.inf, 0), (0.3, 0, 0.7, 1), (1.1, 1.3, 1.5, 1)]


def rows_of(toy, subject, times):
    return Rows.of(toy.trial.covariates, np.full(len(times), subject), times)


def cumulative(toy, subject, times, resolution=1):
    designs = toy.model.event.survival_designs(rows_of(toy, subject, times), resolution)
    return -toy.evaluator.log_survivals(toy.p, toy.effects, designs)


def log_hazard(toy, subject, times, cause=0):
    design = toy.model.causes[cause].hazard_design(rows_of(toy, subject, times))
    return toy.evaluator.log_hazard(cause, toy.p, toy.effects, design)


def mean_survival(toy, subject, count=40_000):
    """Until the subject's entry, over simulated effects."""
    time = np.full(count, toy.trial.events["entry"][subject])
    rows = Rows(toy.trial.covariates.iloc[[subject] * count], np.arange(count), time)
    effects = toy.evaluator.draw_effects(np.random.default_rng(0), toy.p, rows.covariates)
    designs = toy.model.event.survival_designs(rows, 1)
    return np.exp(toy.evaluator.log_survivals(toy.p, effects, designs)).mean()


@pytest.mark.parametrize("event", EVENTS, ids=lambda e: e.get("baseline") or e["law"])
def test_the_cumulative_hazard_is_the_integral_of_the_hazard(event):
    toy = Toy(toy_study(event))
    for end in (0.05, 1.0, 5.0):
        log_time = np.linspace(np.log(end) - 30, np.log(end), 60_001)
        integral = integrate.simpson(
            np.exp(log_hazard(toy, 3, np.exp(log_time)) + log_time), x=log_time
        )
        assert cumulative(toy, 3, [end], 4)[0, 0] == pytest.approx(integral, rel=3e-4, abs=1e-12)


@pytest.mark.parametrize("baseline", PARAMETRIC)
def test_the_general_hazard_is_the_published_formula(baseline):
    toy = Toy(toy_study(GENERAL | {"baseline": baseline}, {"fixed": "time * arm + age"}))
    p, time = toy.p, np.array([1e-3, 0.4, 3, 25])
    mu, eta, scale, shape, power = (
        p.get(f"event.baseline.{name}", 1) for name in ("mu", "eta", "scale", "shape", "power")
    )
    baseline_cumulative = {
        "lognormal": lambda t: -stats.lognorm.logsf(t, eta, scale=np.exp(mu)),
        "gamma": lambda t: -stats.gamma.logsf(t, shape, scale=scale),
        "power_generalised_weibull": lambda t: (1 + (t / scale) ** shape) ** (1 / power) - 1,
        "generalised_gamma": lambda t: -stats.gengamma.logsf(t, shape / power, power, scale=scale),
    }[baseline]
    gamma = p["y.fixed"][toy.model.markers["y"].curve.fixed.names.index("time:arm[b]")]
    a = p["event.time_scale.y.time"] * (gamma + toy.effects[1, 1])
    g = p["event.covariates"][0] + p["event.y.Intercept"] * toy.effects[0, 1]
    expected = baseline_cumulative(time * np.exp(a)) * np.exp(g - a)
    np.testing.assert_allclose(cumulative(toy, 1, time)[0], expected, rtol=1e-8)


def test_tied_scales_give_an_accelerated_failure_time():
    tied = GENERAL | {"baseline": "lognormal", "time_scale_association": [], "tie_scales": True}
    toy = Toy(toy_study(tied))
    p, time = toy.p, np.array([0.2, 3])
    g = p["event.covariates"][0] + p["event.y.Intercept"] * toy.effects[0, 1]
    law = stats.lognorm(p["event.baseline.eta"], scale=np.exp(p["event.baseline.mu"] - g))
    np.testing.assert_allclose(cumulative(toy, 1, time)[0], -law.logsf(time))


@pytest.mark.parametrize("kind", ["value", "slope", "area"])
@pytest.mark.parametrize("mean", ["linear", "biexponential"])
def test_a_hazard_follows_a_feature_of_the_course(kind, mean):
    marker = {"fixed": "time + I(time ** 2)"} if mean == "linear" else {"mean": mean}
    toy = Toy(toy_study(HAZARD | {"association": [f"{kind}(y)"]}, marker, unit="week"))
    curve, end = toy.model.markers["y"].curve, 1.7
    time = np.linspace(0, 2 * end, 4001)
    course = toy.evaluator.curve("y", toy.p, toy.effects, curve.design(rows_of(toy, 0, time)))
    feature = {
        "value": course[2000],
        "slope": np.gradient(course, time)[2000],
        "area": integrate.simpson(course[:2001], x=time[:2001]) / end,
    }[kind]
    shape = np.exp(toy.p["event.baseline.log_shape"])
    weibull = np.log(shape * end ** (shape - 1)) + toy.p["event.Intercept"]
    found = (log_hazard(toy, 0, [end])[0] - weibull) / toy.p[f"event.{kind}(y)"]
    assert found == pytest.approx(feature, rel=1e-4)


def test_every_kind_of_censoring_and_delayed_entry():
    toy = Toy(toy_study(FAILURE), toy_trial(events=KINDS))
    p = toy.p | {"event.y.time": np.array(0.8)}
    toy.p, events = p, toy.trial.events
    centre = p["event.Intercept"] + p["event.covariates"][0] * (np.arange(len(KINDS)) % 2)
    shift = 0.8 * toy.effects[1] / p["effects.sd"][1]
    law = stats.lognorm(p["event.sigma"], scale=np.exp(centre + shift))
    mass = law.cdf(events["upper"]) - law.cdf(events[["lower", "entry"]].max(axis=1))
    expected = np.log(np.where(events["lower"] == events["upper"], law.pdf(events["upper"]), mass))
    np.testing.assert_allclose(toy.log_likelihoods()[1], expected, rtol=1e-9)

    # Over the effects, log T is normal again, with a wider SD.
    marginal = stats.lognorm(np.hypot(p["event.sigma"], 0.8), scale=np.exp(centre))
    data = toy.model.entry_data(toy.trial, EntryRule(nodes=[40]))
    correction = toy.evaluator.entry_correction(p, data, len(KINDS))
    np.testing.assert_allclose(correction, -marginal.logsf(events["entry"]), atol=1e-4)


def test_delayed_entry_with_many_effects_matches_simulation():
    marker = {"mean": "biexponential", "error": "skew_t"}
    toy = Toy(toy_study(CURRENT, marker, unit="week"), toy_trial(events=KINDS))
    toy.p["event.value(y)"] = np.array(0.6)
    correction = toy.evaluator.entry_correction(toy.p, toy.model.data(toy.trial), len(KINDS))
    assert correction[6] == pytest.approx(-np.log(mean_survival(toy, 6)), rel=0.01)


def test_competing_causes_each_censor_the_other():
    event = GENERAL | {"baseline": "lognormal", "status": None, "causes": {"a": "x", "b": "y"}}
    times = [(0, 1.0, 1.0, 1), (0, 2.0, 2.0, 2), (0, 1.5, np.inf, 0)]
    toy = Toy(toy_study(event), toy_trial(events=times))
    found = toy.log_likelihoods()[1:]
    for subject, (_, time, _, cause) in enumerate(times):
        expected = -cumulative(toy, subject, [time])[:, 0]
        if cause:
            expected[cause - 1] += log_hazard(toy, subject, [time], cause - 1)[0]
        np.testing.assert_allclose(found[:, subject], expected)
    assert toy.p["event.a.baseline.mu"] != toy.p["event.b.baseline.mu"]


def test_a_slope_is_finite_where_the_curve_starts():
    toy = Toy(toy_study(HAZARD | {"association": ["slope(y)"]}, {"fixed": "sqrt(time)"}))
    assert np.isfinite(toy.log_likelihoods(4)).all()


def test_entry_without_an_association_divides_by_plain_survival():
    toy = Toy(toy_study(HAZARD), toy_trial(events=KINDS))
    correction = toy.evaluator.entry_correction(toy.p, toy.model.data(toy.trial), len(KINDS))
    assert correction[6] == pytest.approx(cumulative(toy, 6, [1.1])[0, 0])


@pytest.mark.parametrize("event", EVENTS, ids=lambda e: e.get("baseline") or e["law"])
def test_entry_averages_each_events_survival_over_the_effects(event):
    trial = toy_trial()
    entry = trial.events["lower"] * (np.arange(len(trial)) == 3) / 2
    toy = Toy(toy_study(event), replace(trial, episodes=trial.episodes.assign(start=entry)))
    correction = toy.evaluator.entry_correction(toy.p, toy.model.data(toy.trial), len(trial))
    assert correction[3] == pytest.approx(-np.log(mean_survival(toy, 3)), rel=0.02)

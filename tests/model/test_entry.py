from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, special, stats
from toy_model import CURRENT, FAILURE, HAZARD, Toy, toy_study, toy_trial

from jointdyn.errors import InputError
from jointdyn.inference import quadrature
from jointdyn.inference.target import Target
from jointdyn.model.events.entry import ROUGH, EntryRule
from jointdyn.model.population import one_draw
from jointdyn.model.regression import Rows

EVENT = CURRENT | {"covariates": "arm + age"}


def entering(subjects, association, shape, marker=None):
    """Everyone but the first enters late, under a hazard that weeds out many before they do."""
    entry = np.r_[0, np.random.default_rng(1).uniform(0.05, 3, subjects - 1)]
    trial = toy_trial(events=[(time, time + 1, np.inf, 0) for time in entry])
    toy = Toy(toy_study(EVENT, marker), trial)
    stated = {"event.value(y)": association, "event.baseline.log_shape": np.log(shape)}
    stated |= {"event.Intercept": -1 - 2 * association, "event.covariates": [0.5, 0.02]}
    stated |= {"y.Intercept": 2, "y.fixed": [0.1], "effects.sd": [0.8, 0.3]}
    toy.p |= {key: np.array(value, float) for key, value in stated.items()}
    return toy


def correction(toy, rule):
    data = toy.model.entry_data(toy.trial, rule)
    return toy.evaluator.entry_correction(toy.p, data, len(toy.trial))


def by_hand(toy, subject):
    """On a dense grid of both effects, with the cumulative hazard as a confluent function."""
    p, time = toy.p, toy.trial.events["entry"][subject]
    arm, age = toy.trial.covariates.loc[subject, ["arm", "age"]]
    z = np.stack(np.meshgrid(*[np.linspace(-7, 7, 141)] * 2)).reshape(2, -1)
    level, slope = p["effects.sd"][:, None] * (p["effects.correlation_root"] @ z)
    alpha, k = p["event.value(y)"], np.exp(p["event.baseline.log_shape"])
    linear = p["event.Intercept"] + p["event.covariates"] @ [arm == "b", age] + alpha * (2 + level)
    cumulative = np.exp(linear) * time**k * special.hyp1f1(k, k + 1, alpha * (0.1 + slope) * time)
    return -np.log(np.average(np.exp(-cumulative), weights=stats.norm.pdf(z).prod(axis=0)))


@pytest.mark.parametrize(("association", "shape"), [(0.5, 1.3), (4, 0.25), (-2, 3)])
@pytest.mark.parametrize("probes", [0, 12])
def test_the_correction_is_the_integral_for_anchors_and_for_the_rest(association, shape, probes):
    toy = entering(100, association, shape)
    found = correction(toy, EntryRule(64, 1, (40, 20), probes))
    assert found[0] == 0
    assert found[1::5] == pytest.approx([by_hand(toy, at) for at in range(1, 100, 5)], abs=4e-3)


def test_the_rule_that_is_chosen_meets_the_tolerance_and_is_cheap_where_it_can_be():
    sizes = []
    for association, shape in [(0.1, 1.3), (3, 0.3)]:
        toy = entering(60, association, shape)
        toy.population.values_at = lambda w, p=toy.p: {key: x[None] for key, x in p.items()}
        search = quadrature.EntrySearch(toy.population, toy.trial, toy.w[None])
        rule, error = search.cheapest()
        truth = sum(by_hand(toy, subject) for subject in range(1, 60))
        assert error <= quadrature.TOLERANCE
        assert abs(correction(toy, rule).sum() - truth) / np.sqrt(60) <= quadrature.TOLERANCE
        sizes.append(np.prod(rule.nodes))
    assert sizes[0] <= 4 < sizes[1]


def test_an_integral_that_no_affordable_rule_can_take_is_refused(monkeypatch):
    monkeypatch.setattr(quadrature, "_MOST_TERMS", 10)
    toy = entering(60, 12, 0.3)
    toy.population.values_at = lambda w: {key: x[None] for key, x in toy.p.items()}
    with pytest.raises(InputError, match="Count time from entry"):
        quadrature.EntrySearch(toy.population, toy.trial, toy.w[None]).cheapest()


def test_a_rule_that_served_the_pilot_is_found_out_where_the_chains_went():
    def holds(toy):
        toy.population.values_at = lambda w: {key: x[None] for key, x in toy.p.items()}
        rule = EntryRule(16, 0.5, (3, 2))
        return quadrature.still_holds(
            Target(toy.population, toy.trial, entry_rule=rule), toy.w[None]
        )

    assert holds(entering(20, 0.1, 1.3))
    assert not holds(entering(20, 4, 0.3))


def test_a_pilot_that_climbs_the_error_of_few_anchors_is_given_more_until_it_cannot():
    toy = entering(100, 0.01, 1.3)
    target = Target(toy.population, toy.trial)
    assert len(target.places)  # found before the values are held
    toy.population.values_at = lambda w: {key: x[None] for key, x in toy.p.items()}
    assert quadrature.for_pilot(target, toy.w[None]) is None
    toy.p["event.Intercept"] += 9
    exact = correction(toy, replace(ROUGH, anchors=100)).sum()
    assert abs(correction(toy, ROUGH).sum() - exact) > 100
    while finer := quadrature.for_pilot(target, toy.w[None]):
        target = finer
    every = replace(target.entry_rule, anchors=100)
    assert correction(toy, target.entry_rule).sum() == pytest.approx(
        correction(toy, every).sum(), abs=10
    )


@pytest.mark.parametrize("rule", [EntryRule(nodes=(40,)), EntryRule(scattered=4096)])
def test_one_shared_effect_takes_one_axis_whatever_it_is_correlated_with(rule):
    trial = toy_trial(events=[(1.5, 2, np.inf, 0)] * 4)
    toy = Toy(toy_study(FAILURE, {"random": "time + I(time ** 2)"}), trial)
    toy.p["event.y.time"] = np.array(0.8)
    assert len(toy.model.entry_data(trial, rule)["entry"]["nodes"]) == 1
    spread = np.hypot(toy.p["event.sigma"], 0.8)
    exact = -stats.norm.logsf(np.log(1.5), toy.p["event.Intercept"], spread)
    assert correction(toy, rule)[0] == pytest.approx(exact, rel=1e-3)


def test_the_compiled_correction_is_the_same_and_calls_no_python():
    toy = entering(20, 1, 1)
    toy.p = one_draw(toy.population.values_at(toy.w[None]), 0)
    rule = EntryRule(8, 0.5, (14, 2), probes=3)
    target = Target(toy.population, toy.trial, entry_rule=rule)
    assert target.entry_corrections(toy.w[None])[0] == pytest.approx(correction(toy, rule))
    assert not target._entry.in_python


def test_the_nodes_follow_survivors_who_are_far_in_the_tail():
    trial = toy_trial(events=[(1, 2, np.inf, 0)] * 4)
    toy = Toy(toy_study(HAZARD | {"association": ["y.Intercept"]}), trial)
    stated = {"event.Intercept": 12, "event.y.Intercept": 1.5, "effects.sd": [1, 1]}
    toy.p |= {key: np.array(value, float) for key, value in stated.items()}
    z = np.linspace(-15, 5, 20_001)
    exact = -special.logsumexp(stats.norm.logpdf(z) - np.exp(12 + 1.5 * z), b=z[1] - z[0])
    assert correction(toy, EntryRule(nodes=(40,)))[0] == pytest.approx(exact, abs=1e-3)


def test_subjects_who_are_alike_share_one_anchor():
    trial = toy_trial(events=[(1, 2, np.inf, 0)] * 40)
    toy = Toy(toy_study(CURRENT), trial)
    assert toy.model.entry_data(trial, EntryRule(4))["entry"]["interpolation"].shape == (40, 2)
    assert correction(toy, EntryRule(anchors=4)) == pytest.approx(correction(toy, EntryRule()))


def test_arms_that_differ_only_in_their_effects_sds_are_told_apart():
    trial = toy_trial(events=[(1, 2, np.inf, 0)] * 40)
    toy = Toy(toy_study(CURRENT | {"covariates": "1"}, {"sd_by": "arm"}), trial)
    toy.p |= {"effects.sd_by_level": np.array([0.2, 2, 0.1, 0.1]), "event.value(y)": np.array(1.0)}
    found = correction(toy, EntryRule(anchors=4))
    assert found == pytest.approx(correction(toy, EntryRule(anchors=40)))
    assert found[0] != pytest.approx(found[1], rel=0.1)


@pytest.mark.parametrize("baseline", ["weibull", "power_generalised_weibull", "generalised_gamma"])
def test_few_nodes_serve_a_hazard_that_starts_infinite(baseline):
    toy = Toy(toy_study(CURRENT | {"baseline": baseline}))
    toy.p |= {"event.baseline.log_shape": np.log(0.25), "event.baseline.shape": np.array(0.25)}
    at = Rows.of(toy.trial.covariates, [0], [2.0])
    log_time = np.linspace(np.log(2) - 90, np.log(2), 20_001)
    design = toy.model.causes[0].hazard_design(at.at(np.zeros(20_001, int), np.exp(log_time)))
    log_hazard = toy.evaluator.log_hazard(0, toy.p, toy.effects, design)
    found = toy.evaluator.log_survivals(toy.p, toy.effects, toy.model.event.survival_designs(at, 1))
    exact = integrate.simpson(np.exp(log_hazard + log_time), x=log_time)
    assert -found[0, 0] == pytest.approx(exact, rel=0.01)

"""Independent effects, and SDs that differ between the levels of a factor."""

import numpy as np
import pandas as pd
import pytest
import small_trial
from brute_force import linear_prediction
from designs import CURRENT_VALUE, MARKER, WEIBULL, simulated, stated_fit
from scipy import special, stats
from toy_model import HAZARD, Toy, toy_study, toy_trial

import jointdyn
from jointdyn.errors import InputError
from jointdyn.features.treatment import contrasts
from jointdyn.inference.stored import model_to_json
from jointdyn.model.pymc_model import readable_model

SLOPES = {"control": 0.1, "new": 0.6}


@pytest.fixture(scope="module")
def by_arm():
    stated = WEIBULL | {f"y.sd(time | arm[{arm}])": sd for arm, sd in SLOPES.items()}
    covariates = {"arm": {"levels": dict.fromkeys(SLOPES, 1)}}
    marker = {"sd_by": {"time": "arm"}, "lower_limit": -0.5}
    return simulated(CURRENT_VALUE, stated, marker, covariates=covariates, subjects=1000)


def named(toy):
    values = toy.population.named(toy.population.values_at(toy.w[None]))
    return {name: x.item() for name, x in values.items()}


@pytest.mark.parametrize("effects", ["correlated", "independent"])
def test_the_law_of_effects_with_sds_by_two_factors(effects):
    trial = toy_trial(12)
    trial.covariates["dose"] = np.resize([0.0, 5, 10], 12)
    marker = {"sd_by": {"Intercept": "dose", "time": "arm"}, "effects": effects}
    toy = Toy(toy_study(marker=marker | {"error": "student_t"}), trial)
    p = named(toy)
    assert ("y.corr(Intercept, time)" in p) == (effects == "correlated")
    assert p["y.sd(time)"] ** 2 == pytest.approx(
        np.mean([p[f"y.sd(time | arm[{arm}])"] ** 2 for arm in "ab"])
    )
    correlation, expected = np.eye(3), []
    correlation[0, 1] = correlation[1, 0] = p.get("y.corr(Intercept, time)", 0)
    for row, own in zip(trial.covariates.itertuples(), toy.effects.T, strict=True):
        sd = [p[f"y.sd(Intercept | dose[{row.dose}])"], p[f"y.sd(time | arm[{row.arm}])"]]
        sd.append(np.sqrt(2 / p["y.nu"]))
        expected.append(stats.multivariate_normal(cov=correlation * np.outer(sd, sd)).logpdf(own))
    group = toy.model.data(trial)["group"]
    assert toy.evaluator.effects_log_density(toy.p, toy.effects, group) == pytest.approx(expected)
    assert "y.sd(time)" in readable_model(toy.population, trial).named_vars


def test_a_prior_on_an_sd_is_on_each_levels():
    priors = {"parameters": {"y.sd(time)": "exponential(3)", "y.sd(time | arm[b])": "gamma(2, 1)"}}
    toy = Toy(toy_study(marker={"sd_by": "arm"}, priors=priors))
    laws = [x["prior"] for x in model_to_json(toy.model)["priors"] if ".sd(" in x["parameter"]]
    assert [x.partition("(")[0] for x in laws] == [*["half_normal"] * 2, "exponential", "gamma"]


def test_delayed_entry_takes_each_subjects_own_sd():
    event = HAZARD | {"covariates": "1", "association": ["y.Intercept"], "entry": "entry"}
    toy = Toy(
        toy_study(event, {"sd_by": "arm"}), toy_trial(events=[(1, 3, 3, 1), (1, 2, 2, 1)] * 2)
    )
    stated = {"event.y.Intercept": 0.8, "event.Intercept": -1, "event.baseline.log_shape": 0}
    stated |= {"y.sd(Intercept | arm[a])": 0.3, "y.sd(Intercept | arm[b])": 1.5}
    p = toy.population.from_named(named(toy) | stated)
    expected = [
        -np.log(stats.norm(0, sd).expect(lambda b: np.exp(-np.exp(0.8 * b - 1)), lb=-15, ub=15))
        for sd in (0.3, 1.5)
    ]
    found = toy.evaluator.entry_correction(p, toy.model.data(toy.trial), 4)
    assert found == pytest.approx(expected * 2, abs=2e-3)


def test_simulated_effects_have_their_arms_sds(by_arm):
    arm = by_arm.visits.groupby("patient")["arm"].first()
    sds = by_arm.effects.groupby(arm).std()
    assert sds["y.time"].to_dict() == pytest.approx(SLOPES, rel=0.1)
    assert sds["y.Intercept"].to_list() == pytest.approx([0.8, 0.8], rel=0.1)
    truth = dict(by_arm.truth.to_numpy())
    assert truth["y.sd(time | arm[new])"] == 0.6
    assert truth["y.sd(time)"] == pytest.approx(np.sqrt((0.1**2 + 0.6**2) / 2))


def test_contrasts_take_the_sds_of_the_arm_that_is_set(by_arm, monkeypatch):
    monkeypatch.setattr(contrasts, "_POINTS", (512,))
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 8)
    section = {"column": "arm", "reference": "control", "times": [3]}
    arms = jointdyn.contrasts(stated_fit(by_arm, draws=20), by_arm.trial, **section).arms
    found = arms.query("quantity == 'below_limit(y)'").set_index("arm")["mean"]
    for arm, sd in SLOPES.items():
        spread = np.sqrt(0.8**2 + 2 * 0.3 * 0.8 * 3 * sd + (3 * sd) ** 2 + 0.4**2)
        assert found[arm] == pytest.approx(special.ndtr((-0.5 - 1.9) / spread), abs=2e-3)


def test_predictions_take_each_subjects_own_sd(by_arm):
    def hazards(p, b0, b1, t):
        course = (1 + b0)[:, None] + (0.3 + b1)[:, None] * t
        return [np.exp(0.3) * t ** np.expm1(0.3) * np.exp(-2.5 + 0.8 * course)]

    times, values = np.array([0, 0.6]), np.array([1.2, 2.3])
    history = pd.DataFrame({"year": times, "y": values})
    histories = pd.concat([history.assign(patient=arm, arm=arm) for arm in SLOPES])
    found = jointdyn.predict(stated_fit(by_arm), histories, landmark=1, times=[3])
    survival = found.event.groupby("id")["mean"].last()
    for arm, sd in SLOPES.items():
        p = MARKER | {"y.sd(time)": sd}
        weights, curves, _ = linear_prediction(p, hazards, times, values, 1, 3)
        assert survival[arm] == pytest.approx(weights @ curves[0], abs=0.015)
    assert survival["control"] - survival["new"] > 0.05  # several times the tolerance


@pytest.mark.parametrize(
    ("sd_by", "words"),
    [
        ("arm + site", "cd4.sd_by: give the name of one column"),
        ("time", "cd4.sd_by: it takes baseline covariates"),
        ("age", "one subject's own value"),
        ("id", "ids would be stored"),
        ("amr", "amr"),
        ({"tiem": "arm"}, "no effect 'tiem'.*time"),
    ],
)
def test_refusals(sd_by, words):
    with pytest.raises(InputError, match=words):
        small_trial.checked(cd4={"sd_by": sd_by})

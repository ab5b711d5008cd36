from dataclasses import replace

import numpy as np
import pytest
from toy_model import CURRENT, FAILURE, HAZARD, Toy, toy_study, toy_trial

from jointdyn.data.trial import episodes_of
from jointdyn.errors import InputError
from jointdyn.inference.stored import model_from_json, model_to_json
from jointdyn.model.joint import JointModel
from jointdyn.study.priors import parse_law


def prior_of(toy, label):
    rows = model_to_json(toy.model)["priors"]
    return parse_law(next(row["prior"] for row in rows if row["parameter"] == label)).arguments


def test_a_markers_priors_follow_its_own_visits_and_not_the_events():
    trial = toy_trial()
    usual = Toy(toy_study(CURRENT), trial)
    episodes = episodes_of(trial.events * [1, 50, 50, 1])
    longer = Toy(toy_study(CURRENT), replace(trial, episodes=episodes))
    aged = trial.measurements["y"].assign(time=trial.measurements["y"]["time"] + 70)
    later = Toy(toy_study(), replace(trial, measurements={"y": aged}))
    for label in ("y.time", "y.sd(time)"):
        assert prior_of(longer, label) == prior_of(later, label) == prior_of(usual, label)
    # Seventy years of the slopes that the prior expects must be within the intercept's reach.
    assert prior_of(later, "y.sd(Intercept)")[0] > 70 * prior_of(later, "y.sd(time)")[0]


def test_heavy_censoring_does_not_narrow_the_priors():
    trial = toy_trial(500)
    rows = trial.measurements["y"]
    limit = rows["value"].quantile(0.85)
    cut = rows.assign(value=rows["value"].clip(limit), censoring=-1 * (rows["value"] < limit))
    whole, censored = (
        Toy(toy_study(), trial),
        Toy(toy_study(), replace(trial, measurements={"y": cut})),
    )
    assert prior_of(censored, "y.Intercept") == pytest.approx(prior_of(whole, "y.Intercept"), 0.25)


TERMS = ["y.Intercept", "y.time", "value(y)", "area(y)", "slope(y)"]
TYPED = {"mean": "a + b * time", "parameters": {"a": {"fixed": "age"}, "b": {}}}


def associations(added, terms=TERMS, marker=None, unit=1, **more):
    """Their priors' SDs. Subjects' levels have an SD of 0.8, and their slopes one of 0.3."""
    trial = toy_trial(300)
    rows = trial.measurements["y"]
    rows = rows.assign(age=trial.covariates["age"].to_numpy()[rows["subject"]])
    rows = rows.assign(value=unit * (rows["value"] + added(rows))).drop(columns="age")
    study = toy_study(HAZARD | {"association": terms}, marker or {"fixed": "time + age"}, **more)
    model = JointModel.for_trial(study, replace(trial, measurements={"y": rows}))
    priors = {x.key: x.priors[0] for x in model.parameters}
    return np.array([priors[f"event.{term}"].arguments[1] for term in terms]), model


@pytest.mark.parametrize(
    ("terms", "marker", "sds"),
    [
        (TERMS, None, [0.8, 0.3, 0.87, 0.87, 0.3]),
        (["y.a", "value(y.b)", "value(y)", "slope(y)"], TYPED, [0.8, 0.3, 0.87, 0.3]),
    ],
)
@pytest.mark.parametrize("added", [lambda x: 30 * x["time"], lambda x: 2 * x["age"]])
def test_what_fixed_effects_explain_does_not_tighten_an_association(added, terms, marker, sds):
    found = associations(added, terms, marker)[0]
    assert ((found * sds > 1) & (found * sds < 3)).all(), found * sds
    assert associations(added, terms, marker, unit=7)[0] == pytest.approx(found / 7, rel=1e-3)


def test_subjects_levels_do_not_tighten_the_association_of_their_slopes():
    found = associations(lambda x: 20 * np.sin(x["subject"]), ["y.time", "slope(y)"])[0]
    assert ((0.3 * found > 1) & (0.3 * found < 3)).all()


def test_a_spline_baseline_has_room_to_cancel_a_markers_trend():
    trial = toy_trial(300)
    rows = trial.measurements["y"]
    steep = replace(trial, measurements={"y": rows.assign(value=rows["value"] + 30 * rows["time"])})
    study = toy_study(CURRENT | {"baseline": "spline"})
    assert prior_of(Toy(study, trial), "event.baseline.trend") == (0, 3)
    # One SD between subjects, at a log hazard ratio of 1, against a rise of 60.
    assert prior_of(Toy(study, steep), "event.baseline.trend")[1] > 60 / 0.87 / 2


@pytest.mark.parametrize("approach", ["naive", "two_step"])
def test_other_approaches_have_the_joint_fits_prior(approach):
    def prior(**more):
        return associations(lambda x: 30 * x["time"], ["value(y)"], **more)[0]

    assert prior(approach=approach) == prior()


def test_a_stored_fit_keeps_its_priors_as_does_one_of_0_2_0():
    def shown(stored):
        rows = model_to_json(model_from_json(stored))["priors"]
        return {row["parameter"]: row["prior"] for row in rows}

    model = associations(lambda x: 30 * x["time"], marker={"error": "student_t"})[1]
    stored = model_to_json(model)
    assert shown(stored) == {row["parameter"]: row["prior"] for row in stored["priors"]}
    narrowings = [x for key, x in model.facts.items() if key.endswith(".narrowing")]
    assert len(narrowings) == len(TERMS) and not (np.log2(narrowings) % 1).any()

    facts = {k: x for k, x in model.facts.items() if not k.endswith((".narrowing", ".default"))}
    earlier = shown(stored | {"facts": facts})
    assert earlier["y.nu"] == "gamma(2, 0.1)"
    assert earlier["event.y.Intercept"] == f"normal(0, {2 / facts['y.moments'][1]:.6g})"


def test_reported_survival_is_informative_whatever_the_covariates_origin():
    trial = toy_trial()
    trial = replace(trial, covariates=trial.covariates.assign(age=trial.covariates["age"] + 2000))
    toy = Toy(toy_study(FAILURE | {"covariates": "age"}), trial)
    named = toy.population.named(toy.population.values_at(toy.w[None]))
    survival = [value.item() for name, value in named.items() if "survival" in name]
    assert 1 > survival[0] > 0.9 > survival[1] > 0.1 > survival[2] > 0


def test_a_covariate_cannot_take_a_parameters_name():
    trial = toy_trial()
    trial = replace(trial, covariates=trial.covariates.rename(columns={"age": "sigma"}))
    with pytest.raises(InputError, match=r"as I\(sigma\)"):
        Toy(toy_study(marker={"fixed": "time + sigma"}), trial)
    assert prior_of(Toy(toy_study(marker={"fixed": "I(sigma)"}), trial), "y.I(sigma)")


def test_an_lkj_prior_is_on_a_whole_matrix():
    marker = {"random": "time + I(time ** 2)"}
    with pytest.raises(InputError, match="whole correlation matrix"):
        Toy(toy_study(None, marker, priors={"parameters": {"y.corr(time*": "lkj(9)"}}))
    toy = Toy(toy_study(None, marker, priors={"parameters": {"*corr(*": "lkj(9)"}}))
    assert prior_of(toy, "y.corr(Intercept, time)") == (9,)

from dataclasses import replace

import pytest
from toy_model import CURRENT, FAILURE, Toy, toy_study, toy_trial

from jointdyn.data.trial import episodes_of
from jointdyn.errors import InputError
from jointdyn.inference.stored import model_to_json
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

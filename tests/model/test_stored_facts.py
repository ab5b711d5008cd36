"""What a model stores of its trial must not give back one patient's value."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toy_model import HAZARD, toy_study, toy_trial

import jointdyn
from jointdyn.model.joint import JointModel

FORMULAS = [
    "age + site:age",
    "site:age",
    "site:age + scale(age):arm",
    'I(age * (site == "lone"))',
    'center(age * (site == "lone"))',
    'scale(age * (site != "lone")) + center(age)',
    "I(age * (age > 85))",
    "scale(dose)",
    "dose",
    "ns(age, df=3)",
]


def model(formula, age, unit=1, lone_first=False):
    """The last of 60 subjects is the oldest, alone in a site, and the only one with a dose."""
    trial = toy_trial(60)
    ages = np.r_[trial.covariates["age"][:-1], age] * unit
    levels = ["lone", "a", "b"] if lone_first else ["a", "b", "lone"]
    site = pd.Categorical(["a"] * 30 + ["b"] * 29 + ["lone"], levels)
    covariates = trial.covariates.assign(age=ages, site=site, dose=ages * (site == "lone"))
    study = toy_study(HAZARD | {"covariates": formula})
    return JointModel.for_trial(study, replace(trial, covariates=covariates))


@pytest.mark.parametrize("lone_first", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
def test_no_stored_number_or_difference_of_two_gives_a_planted_age(formula, lone_first):
    def recovered(age):
        stored = model(formula, age, lone_first=lone_first)
        priors = [str(prior) for parameter in stored.parameters for prior in parameter.priors]
        text = json.dumps([stored.facts["event.covariates"], priors])
        numbers = np.array(re.findall(r"\d+\.\d+(?:e-?\d+)?", text), float)
        numbers = np.r_[0, numbers, 1 / numbers[numbers > 0]]
        guesses = np.outer(numbers[:, None] - numbers, [1, 60, 60**0.5, 60 / 59**0.5])
        return np.isclose(guesses, age, rtol=1e-4, atol=0).any()

    # Among so many guesses, one may hit one age by chance.
    assert not all(map(recovered, (87.31, 91.77)))


def test_two_fits_that_differ_by_one_subject_do_not_give_their_age():
    trial, study = toy_trial(60), toy_study(HAZARD | {"covariates": "age"})
    whole, rest = (
        len(part) * JointModel.for_trial(study, part).facts["event.covariates"]["centre"][1]
        for part in (trial, trial.take(np.arange(59)))
    )
    assert abs(whole - rest - trial.covariates["age"][59]) > 1


@pytest.mark.parametrize("formula", ["age", "site:age", "arm * age", 'I(age * (site == "lone"))'])
def test_rounded_centres_and_spreads_follow_the_unit(formula):
    years, months = (model(formula, 87.31, unit).facts["event.covariates"] for unit in (1, 12))
    factors = np.array([12 if "age" in name else 1 for name in years["coding"]["names"]])
    for key in ("centre", "spread"):
        assert months[key] == pytest.approx(factors * years[key])


def test_rounding_leaves_the_priors_scale_within_a_few_per_cent():
    facts, ages = model("age", 60).facts["event.covariates"], toy_trial(60).covariates["age"][:-1]
    ages = np.r_[ages, 60]
    assert facts["spread"][1] == pytest.approx(ages.std(), rel=0.025)
    assert facts["centre"][1] == pytest.approx(ages.mean(), abs=ages.std() / 30)


def test_a_term_that_is_taken_away_needs_no_column():
    assert model("age + cd4 - cd4", 60).facts["event.covariates"]["coding"]["names"][1:] == ["age"]


def test_last_knots_and_the_window_are_not_one_patients_times():
    trial = toy_trial(60)
    rows = trial.measurements["y"]
    days = (100 * rows["time"]).round()
    days.iloc[[0, -1]] = 13, 301  # Only the first subject starts late, and the last ends last.
    trial = replace(trial, measurements={"y": rows.assign(time=days)})
    linear = JointModel.for_trial(toy_study(HAZARD | {"baseline": "spline"}, unit="day"), trial)
    assert linear.facts["y.window"][0] == 0
    last_event = trial.events["upper"][trial.events["cause"] > 0].max()
    assert linear.facts["event.baseline.basis"]["knots"][-4] > 1.005 * last_event
    decay = JointModel.for_trial(toy_study(None, {"mean": "biexponential"}, unit="day"), trial)
    assert decay.facts["y.knots"][-1] == 304


def test_a_study_file_still_simulates_the_trial_that_0_2_0_did():
    study = Path(__file__).parents[1] / "default_of_0.2.0.yaml"
    assert jointdyn.check(study).digest.startswith("3f6dfbe7ff503f756a792277dc9c94dc")

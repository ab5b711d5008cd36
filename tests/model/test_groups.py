"""Strata, stated knots and centres."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from toy_model import CURRENT, FAILURE, GENERAL, HAZARD, Toy, toy_study, toy_trial

from jointdyn.data.designs import design_problems
from jointdyn.errors import InputError
from jointdyn.inference.target import Target
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import numeric
from jointdyn.study.validation import unsupported


def trial_with_centres(subjects=40):
    trial = toy_trial(subjects)
    centre = pd.Categorical([*np.resize([*"ppqqqrrr"], subjects - 1), "alone"])
    stage = np.resize([1.0, 1, 2], subjects)
    return replace(trial, covariates=trial.covariates.assign(centre=centre, stage=stage))


@pytest.mark.parametrize(
    "event",
    [
        *(CURRENT | {"baseline": name} for name in ("weibull", "piecewise", "spline")),
        GENERAL | {"baseline": "lognormal"},
        GENERAL | {"baseline": "generalised_gamma"},
        FAILURE | {"law": "loglogistic"},
    ],
    ids=lambda event: event.get("baseline", "loglogistic"),
)
def test_each_stratum_is_a_model_with_its_own_baseline(event):
    trial = trial_with_centres()
    whole, plain = Toy(toy_study(event | {"strata": "stage"}), trial), Toy(toy_study(event), trial)
    plain.effects, found = whole.effects, whole.log_likelihoods()[1]
    for stage in (1, 2):
        plain.p = {key.replace(f".stage[{stage}]", ""): x for key, x in whole.p.items()}
        own = trial.covariates["stage"] == stage
        np.testing.assert_allclose(found[own], plain.log_likelihoods()[1][own], rtol=1e-10)
        assert not np.allclose(found[~own], plain.log_likelihoods()[1][~own])
    with pytest.raises(InputError, match="no stratum"):
        whole.model.causes[0].hazard_design(Rows.of(trial.covariates.assign(stage=3.0), [0], [1]))


def test_stated_knots_are_kept():
    steps, spline = (
        Toy(toy_study(HAZARD | {"baseline": name, "knots": [0.5, 1, 3]})).model.causes[0]
        for name in ("piecewise", "spline")
    )
    assert steps.breaks() == spline.baselines[0].knots[4:-4] == [0.5, 1, 3]
    with pytest.raises(ValueError, match="rising order"):
        toy_study(HAZARD | {"baseline": "spline", "knots": [2, 1]})


@pytest.fixture(scope="module")
def centred():
    event = CURRENT | {"covariates": "arm + (1 | centre)", "strata": "stage"}
    return Toy(toy_study(event, {"fixed": "time + (1 | centre)"}), trial_with_centres())


def test_a_centres_effect_adds_to_its_subjects_intercepts(centred):
    plain = Toy(toy_study(CURRENT | {"strata": "stage"}), centred.trial)
    for at, (_, own) in enumerate(centred.trial.covariates.groupby("centre").indices.items()):
        keys = [key for key in plain.p if key.endswith("Intercept")]
        shifts = {key: centred.p[f"{key.split('.')[0]}.effect(centre)"][at] for key in keys}
        plain.p = centred.p | {key: centred.p[key] + x for key, x in shifts.items()}
        plain.effects = centred.effects
        np.testing.assert_allclose(
            plain.log_likelihoods()[:, own], centred.log_likelihoods()[:, own]
        )


def test_the_samplers_coordinates_have_the_right_jacobian(centred):
    population = centred.population

    def variables(w):
        found, log_jacobian = population.variables(w, population.fixed_constants())
        return pt.concatenate([pt.atleast_1d(x) for x in found.values()]), log_jacobian

    at, w = numeric(variables), centred.w
    matrix = [(at(w + h)[0] - at(w - h)[0]) / 2e-6 for h in 1e-6 * np.eye(len(w))]
    assert np.linalg.slogdet(matrix)[1] == pytest.approx(at(w)[1], abs=1e-5)


def test_the_sampler_moves_sums_of_effects_and_leaves_the_density_alone(centred):
    target = Target(centred.population, centred.trial)
    density, data = target.natural(), target.data
    assert density.program.in_python == 0

    def by_hand(effects):
        law = centred.evaluator.effects_log_density(centred.p, effects).sum()
        return law + centred.evaluator.log_likelihoods(centred.p, effects, data).sum()

    shift = np.zeros_like(centred.effects)
    shift[0] = centred.p["y.effect(centre)"][centred.trial.covariates["centre"].cat.codes]
    shift[0] -= shift[0].mean()
    first, second = centred.effects, centred.effects / 2
    change = density(centred.w, first + shift)[0] - density(centred.w, second + shift)[0]
    assert change == pytest.approx(by_hand(first) - by_hand(second))


@pytest.mark.parametrize(
    ("event", "marker", "words"),
    [
        ({"strata": "centre"}, {}, "the smallest has 1 subjects"),
        ({"strata": "arm"}, {}, "already hold 'arm[b]'"),
        ({"strata": "arm + stage"}, {}, "a list of different ones"),
        (FAILURE | {"law": "dirichlet_process", "strata": "stage"}, {}, "one mixture"),
        ({"covariates": "(1 | age)"}, {}, "subjects' own"),
        ({"covariates": "arm * (age + (1 | centre))"}, {}, "cannot be crossed"),
        ({"covariates": "(arm | centre)"}, {}, "an intercept each"),
        ({}, {"random": "time + (1 | centre)"}, "an intercept each"),
    ],
)
def test_what_cannot_be_fitted_is_refused(event, marker, words):
    study = toy_study(HAZARD | event, marker)
    assert words in " ".join([*unsupported(study)] or design_problems(study, trial_with_centres()))

"""A normal model whose variances are all but known, so that its posterior has a closed form."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from samplers import calibrate, prior_sampler

from jointdyn.errors import InputError
from jointdyn.features.calibration.experiment import Experiment
from jointdyn.features.calibration.section import DRAWS
from jointdyn.features.calibration.steps import rank_case
from jointdyn.features.calibration.summary import examine, verdict
from jointdyn.study.load import load_study

SUBJECTS = 6
STATED = {"y.Intercept": 0, "y.sd(Intercept)": 1, "y.sigma": 1}
PRIORS = {"y.Intercept": "normal(0, 1)", "y.s*": "lognormal(0, 1e-6)"}


def experiment_of(marker=(), simulation=(), priors=()):
    study = {
        "name": "conjugate",
        "calibration": {"count": 10},
        "data": {"visits": "simulated", "id": "id", "time": "day", "time_unit": "day"},
        "markers": [{"name": "y", "value": "y", "fixed": "1", "random": "1", **dict(marker)}],
        "simulation": {
            "subjects": SUBJECTS,
            "visits": {"every": 1},
            "follow_up": 3,
            "parameters": STATED,
            **dict(simulation),
        },
        "priors": {"parameters": PRIORS | dict(priors)},
    }
    return Experiment(load_study(study), "main")


def exact_sampler(experiment, trial, rng, sigma=1):
    rows = trial.measurements["y"]
    design = np.c_[np.ones(len(rows)), np.eye(SUBJECTS)[rows["subject"]]]
    covariance = np.linalg.inv(np.eye(1 + SUBJECTS) + design.T @ design / sigma**2)
    mean = covariance @ design.T @ rows["value"] / sigma**2
    drawn = rng.multivariate_normal(mean, covariance, DRAWS)
    values, _ = prior_sampler(experiment, trial, rng)
    return values | {"y.Intercept": drawn[:, 0]}, drawn[:, None, 1:]


@pytest.fixture(scope="module")
def experiment():
    return experiment_of()


@pytest.fixture(scope="module")
def cases(experiment):
    return [experiment.case(number) for number in range(1, 26)]


def rejected(sampler, experiment, cases):
    tests, ecdf = calibrate(sampler, experiment, cases)
    found = set(tests["quantity"][tests["rejected"]])
    inside = ecdf["difference"].between(ecdf["lower"], ecdf["upper"])
    assert set(ecdf["quantity"][~inside]) == found
    return found


def test_exact_draws_pass(experiment, cases):
    assert rejected(exact_sampler, experiment, cases) == set()


def test_only_the_log_likelihood_rejects_a_sampler_that_returns_the_prior(experiment, cases):
    assert rejected(prior_sampler, experiment, cases) == {"log likelihood"}


def test_a_likelihood_with_half_the_error_is_rejected(experiment, cases):
    assert "log likelihood" in rejected(partial(exact_sampler, sigma=0.5), experiment, cases)


def test_ties_are_broken_evenly(experiment, cases):
    case = cases[0]
    values = {key: np.stack([value] * DRAWS) for key, value in case.values.items()}
    effects = np.stack([case.effects] * DRAWS)
    ranks = pd.concat(rank_case(experiment, number, case, values, effects) for number in range(8))
    assert ranks["rank"].mean() == pytest.approx(DRAWS / 2, abs=15)
    assert ranks["rank"].std() == pytest.approx(DRAWS / 12**0.5, abs=8)


def test_a_replicate_depends_on_its_number_alone(cases):
    again = experiment_of().case(3)
    assert again.trial.measurements["y"].equals(cases[2].trial.measurements["y"])
    assert len({float(case.values["y.Intercept"]) for case in cases}) == len(cases)


def test_a_standardised_marker_keeps_the_reference_trials_scaling():
    experiment = experiment_of(
        {"standardise": True},
        {"scalings": {"y": {"centre": 400, "scale": 100}}},
        {"y.Intercept": "normal(20, 1)", "y.sigma": "lognormal(-12, 0.1)"},
    )
    case = experiment.case(1)
    rows = case.trial.measurements["y"]
    expected = case.values["y.Intercept"] + case.effects[0, rows["subject"]]
    assert rows["value"].to_numpy() == pytest.approx(expected, abs=1e-3)
    assert case.trial.scalings == experiment.reference.scalings


def test_a_limit_that_the_reference_trial_never_met_still_censors():
    experiment = experiment_of({"lower_limit": -8}, priors={"y.Intercept": "normal(-8, 0.1)"})
    assert not experiment.reference.measurements["y"]["censoring"].any()
    data = experiment.population.model.data(experiment.case(1).trial)
    assert len(data["markers"]["y"]["outcome"]["censored"]) > 0


def test_parameters_are_drawn_again_with_a_trial_that_is_refused():
    experiment = experiment_of({"lower_limit": 0}, priors={"y.Intercept": "normal(0, 1000)"})
    cases = [experiment.case(number) for number in range(6)]
    assert sum(case.refused for case in cases) > 0
    assert min(case.values["y.Intercept"] for case in cases) > -5


def test_priors_that_give_no_usable_trial_are_refused(monkeypatch):
    monkeypatch.setattr("jointdyn.features.calibration.experiment._MOST_TRIALS", 3)
    experiment = experiment_of({"lower_limit": 0}, priors={"y.Intercept": "normal(-50, 1)"})
    with pytest.raises(InputError, match=r"3 trials in a row.*under two different measured"):
        experiment.case(1)


def test_a_control_needs_a_truth_for_every_fitted_parameter():
    with pytest.raises(InputError, match=r"generating model has no .*y\.delta"):
        experiment_of({"error": "skew_normal"}, {"changes": {"y.error": "normal"}})


def test_a_control_draws_from_the_other_model():
    changes = {"y.error": "student_t", "priors.parameters.y.sigma": "lognormal(3, 1e-6)"}
    control = experiment_of(simulation={"changes": changes, "parameters": STATED | {"y.nu": 5}})
    case = control.case(1)
    assert case.trial.measurements["y"]["value"].std() > 8
    assert "y.nu" not in case.values
    assert case.effects.shape == (1, SUBJECTS)


@pytest.mark.parametrize(
    ("status", "ranks", "expected"),
    [
        ("converged", range(0, 100, 5), "passed"),
        ("not converged", range(0, 100, 5), "passed"),
        ("failed", range(0, 100, 5), "incomplete"),
        ("failed", range(20), "rejected"),
        ("failed", [], "incomplete"),
    ],
)
def test_a_verdict_counts_the_fits_that_missed(status, ranks, expected):
    table = pd.DataFrame({"rank": ranks, "replicate": ranks, "quantity": "x", "autocorrelation": 0})
    found = verdict(pd.DataFrame({"status": ["converged"] * 20 + [status]}), examine(table)[0])
    assert found["verdict"] == expected
    assert (found["not_converged"], found["failed"]) == (
        status == "not converged",
        status == "failed",
    )

"""The HIV model in its hardest form: skew-t errors, censored loads and a Dirichlet process."""

import numpy as np
import pytest
from agreement import assert_agrees, with_stans_priors
from hiv_by_hand import brute_force, viral_and_event
from scipy import stats
from toy_model import Toy

from jointdyn.data.prepare import prepare
from jointdyn.inference import pilot
from jointdyn.inference.fit import fit_model
from jointdyn.inference.marginal import Integrator
from jointdyn.inference.target import Target
from jointdyn.model.population import one_draw
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits

NAME = "skew_t-dirichlet_process"


@pytest.fixture(scope="module")
def toy():
    study = load_study(shipped("config/default.yaml"))
    return Toy(fits(study)[NAME], simulate_trial(study).trial)


def test_the_likelihood_is_the_specified_one(toy):
    found, nu = toy.log_likelihoods()[1:].sum(axis=0), toy.p["viral.nu"]
    for subject, (effects, total) in enumerate(zip(toy.effects.T, found, strict=True)):
        a, b, log_u = np.split(effects[None], [3, 7], axis=1)
        knots, u = toy.model.facts["viral.knots"], np.exp(log_u[0])
        expected = viral_and_event(toy.p, knots, toy.trial, subject, a, b, u)[0]
        expected += stats.loggamma.logpdf(log_u.item(), nu / 2, np.log(2 / nu))
        expected -= stats.norm.logpdf(log_u.item(), scale=np.sqrt(2 / nu))
        if expected > -60:  # beyond that, Owen's T has cancelled in the version by hand
            assert total == pytest.approx(expected, abs=1e-3)


def test_the_marginal_likelihood_matches_brute_force(toy):
    rng, target = np.random.default_rng(0), Target(toy.population, toy.trial)
    whitening = pilot.approximate(target, rng)
    integrator = Integrator.around(
        target, whitening, 1.3 * rng.standard_normal((400, *target.shape))
    )
    censored = toy.trial.measurements["viral"].groupby("subject")["censoring"].sum()
    subjects = censored.nsmallest(3).index
    points = 1021 * np.isin(np.arange(len(toy.trial)), subjects)
    w = np.tile(whitening.centre, (16, 1))
    found = np.log(np.exp(integrator.log_likelihoods(w, points, rng)).mean(axis=0))
    p = one_draw(toy.population.values_at(w), 0)
    for subject in subjects:
        expected, _ = brute_force(p, toy.model.facts["viral.knots"], toy.trial, subject, rng)
        assert found[subject] == pytest.approx(expected, abs=0.05)


def test_a5055_agrees_with_stan(public_study):
    study = with_stans_priors(fits(public_study("a5055"))[NAME])
    fit = fit_model(study, prepare(study), NAME, cores=2, compare=False)
    assert fit.converged
    assert_agrees(fit.summary, f"a5055.{NAME}")
    for day, mean, sd in ((14, 0.869, 0.066), (28, 0.322, 0.087), (56, 0.054, 0.036)):
        assert fit.draws(f"event.survival[{day}]").mean() == pytest.approx(mean, abs=0.2 * sd)

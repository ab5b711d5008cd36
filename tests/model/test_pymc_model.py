"""The exported model, through PyMC's public interface. Nothing here is compiled."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from known_fit import COMPETING, LINEAR, study_of
from toy_model import CURRENT, FAILURE, GENERAL, toy_study, toy_trial

from jointdyn.inference.stored import variable_name
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.pymc_model import readable_model
from jointdyn.simulation.trial import simulate_trial

MIXED_PRIORS = {"preset": "alvares_rubio", "parameters": {"y.time": "student_t(3, 0, 1)"}}


def simulated(study):
    return study, simulate_trial(study).trial


CASES = {
    "current value": lambda: (toy_study(CURRENT), toy_trial()),
    "mixed priors": lambda: (
        toy_study(GENERAL, {"fixed": "time + I(age / 10) + time:arm"}, priors=MIXED_PRIORS),
        toy_trial(),
    ),
    "skew t and a mixture": lambda: (
        toy_study(FAILURE | {"law": "dirichlet_process"}, {"error": "skew_t"}),
        toy_trial(8),
    ),
    "competing": lambda: simulated(study_of(COMPETING, subjects=60)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_names_of_the_summary_hold_the_values_that_the_likelihood_uses(case):
    study, trial = CASES[case]()
    joint = JointModel.for_trial(study, trial)
    population = Population(joint)
    model = readable_model(population, trial)
    rng = np.random.default_rng(0)
    point = {k: x + rng.normal(0, 0.1, x.shape) for k, x in start_of(model).items()}

    def at_point(names):
        outputs = model.replace_rvs_by_values([model[variable_name(name)] for name in names])
        options = {"inputs": model.value_vars, "on_unused_input": "ignore", "mode": "FAST_COMPILE"}
        return model.compile_fn(outputs, **options)(point)

    typical = population.values_at(population.start()[0][None])
    names = [*population.named(typical), *population.mixture(typical)]
    p = population.from_named(dict(zip(names, at_point(names), strict=True)))
    expected = Evaluator(joint).log_likelihoods(p, point["effects"].T, joint.data(trial))
    found = at_point(f"log likelihood of {factor}" for factor in joint.factors)
    np.testing.assert_allclose(found, expected.sum(axis=1), rtol=1e-9)
    assert model.coords["subject"] == tuple(trial.ids)
    assert "log likelihood of" in pm.model_to_mermaid(model)


def start_of(model):
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        return model.initial_point()


def test_pymc_samples_it_within_the_priors_support():
    study, trial = simulated(study_of(LINEAR, subjects=12))
    model = readable_model(Population(JointModel.for_trial(study, trial)), trial)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        step = pm.NUTS(model=model, max_treedepth=2, early_max_treedepth=2)
        options = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 1}
        tree = pm.sample(10, tune=20, chains=1, step=step, model=model, **options)
    assert tree["posterior"]["effects"].dims == ("chain", "draw", "subject", "effect")
    assert tree["posterior"]["y.sd(time)"].min() > 0
    assert tree["posterior"]["event.value(y)"].std() > 0

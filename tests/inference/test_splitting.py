"""A squared effect gives every subject two modes, whose masses a grid can find."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from toy_model import CURRENT, Toy, toy_study, toy_trial

from jointdyn.inference import pilot, splitting
from jointdyn.inference.marginal import Integrator
from jointdyn.inference.target import Target

SQUARED = {"mean": "root * root + 0.5 * time", "parameters": {"root": {"typical": 0.3}}}
GRID = np.linspace(-6, 6, 1201)


class Case:
    def __init__(self, event):
        events = [(0.2 * ("entry" in event), end, end, 1) for end in np.linspace(2.5, 4, 9)]
        toy = Toy(toy_study(event, SQUARED), toy_trial(events=events))
        self.target, self.rng = Target(toy.population, toy.trial), np.random.default_rng(0)
        self.w = toy.population.start()[0]
        self.w[
            list(toy.population.named(toy.population.values_at(self.w[None]))).index("y.sigma")
        ] -= 1
        p = {key: x[0] for key, x in toy.population.values_at(self.w[None]).items()}
        data = toy.model.data(toy.trial, with_entry=False)
        self.on_grid = np.array(
            [
                toy.evaluator.log_likelihoods(p, b, data).sum(axis=0)
                + toy.evaluator.effects_log_density(p, b)
                for b in np.multiply.outer(GRID, np.ones((1, 9)))
            ]
        )
        # Both modes are seen, but not in their true shares.
        flat = special.softmax(
            self.on_grid - toy.evaluator.effects_log_density(p, GRID[None])[:, None], 0
        )
        effects = np.array([self.rng.choice(GRID, 400, p=own) for own in flat.T]).T[:, None]
        plain = replace(pilot.approximate(self.target, self.rng), centre=self.w)
        self.whitening = splitting.split(self.target, plain, np.tile(self.w, (400, 1)), effects)


@pytest.fixture(scope="module", params=[CURRENT, CURRENT | {"entry": "entered"}])
def case(request):
    return Case(request.param)


def test_the_density_of_z_integrates_to_each_subjects_marginal_likelihood(case):
    assert len(case.whitening.split.subjects) == 4
    chosen = case.whitening.split.subjects
    integrator = Integrator.around(case.target, case.whitening, case.rng.normal(size=(99, 1, 9)))
    [found] = integrator.log_likelihoods(case.w[None], np.full(9, 251), case.rng)
    expected = special.logsumexp(case.on_grid, axis=0) + np.log(GRID[1] - GRID[0])
    expected += case.target.entry_corrections(case.w[None])[0]
    np.testing.assert_allclose(found[chosen], expected[chosen], atol=0.01)


def test_each_mode_gets_its_share_of_the_effects(case):
    subject, density = case.whitening.split.subjects[0], case.target.whitened(case.whitening)
    z = np.linspace(-8, 8, 4000)[:, None, None] * (np.arange(9) == subject)
    weights = special.softmax([density(0 * case.w, one)[0] for one in z])
    effects = case.target.effects(case.whitening, np.tile(case.w, (len(z), 1)), z)[:, 0, subject]
    expected = special.softmax(case.on_grid[:, subject]) @ (GRID > 0)
    assert 0.05 < expected < 0.95
    assert weights @ (effects > 0) == pytest.approx(expected, abs=0.04)


def test_summing_out_z_leaves_the_populations_density_as_it_was(case):
    """Everyone is split, so that a grid in z reaches both modes of each."""
    chosen = case.whitening.split.subjects
    target = case.target.on(case.target.trial.take(chosen), 1)
    whitened, natural = target.whitened(case.whitening.take(chosen)), target.natural()

    def summed(density, at, width):
        base = density(at, np.zeros((1, 4)))[0]
        grid = width * np.linspace(-6, 6, 4801)
        each = [[density(at, x * unit[None])[0] - base for x in grid] for unit in np.eye(4)]
        return base + special.logsumexp(each, axis=1, b=width).sum()

    x = 0.3 * case.rng.standard_normal(len(case.w))
    expected = summed(natural, case.whitening.coordinates(x), 1)
    assert summed(whitened, x, 20) == pytest.approx(expected, abs=1e-3)

"""The sampler on laws whose answers are known, and beside another engine."""

import numpy as np
import nutpie
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats
from nutpie.compiled_pyfunc import from_pyfunc
from scipy import stats
from toy_model import CURRENT, Toy, toy_study

from jointdyn.inference import pilot
from jointdyn.inference.backend.compiled import Program
from jointdyn.inference.chains import Settings, run_chains
from jointdyn.inference.target import Density, Target


def density_of(function, size, shape=(1, 1)):
    x, z = pt.dvector(), pt.dmatrix()
    value = function(x, z)
    program = Program([*pt.grad(value, [x, z]), value, z], {x: (size,), z: shape}, {})
    return Density(program, size, shape)


def sample(density, draws, target_accept=0.8):
    def start(rng):
        return rng.uniform(0, 1, density.size + np.prod(density.shape))

    settings = Settings(200, draws, target_accept, thin=1)
    return run_chains(density, [start] * 4, [1, 2, 3, 4], settings, 2, print)


def assert_mean(draws, expected):
    error = array_stats.mcse(draws.astype(float), method="mean")
    assert abs(draws.mean() - expected) < 4 * error


@pytest.mark.parametrize("target_accept", [0.4, 0.9])
def test_a_funnels_neck_gets_its_share_of_the_draws(target_accept):
    def funnel(x, z):
        return -(x[0] ** 2) / 8 - (z**2 * pt.exp(-x[0]) + x[0]).sum() / 2

    chains = sample(density_of(funnel, 1, (1, 3)), 6000, target_accept)
    assert chains.statistics["halvings"].max() >= 3
    assert not chains.statistics["diverging"].any()
    for share in (0.02, 0.2, 0.5, 0.9):
        assert_mean(chains.x[..., 0] < stats.norm.ppf(share, scale=2), share)
    assert_mean(chains.z[..., 0, 0] ** 2 * np.exp(-chains.x[..., 0]), 1)


def test_skewed_coordinates_of_unlike_scales_have_their_moments():
    scales = np.array([0.03, 1, 10])

    def log_gamma(x, z):
        return (2 * x / scales - pt.exp(x / scales)).sum() - (z**2).sum() / 2

    values = np.exp(sample(density_of(log_gamma, 3), 4000).x / scales)
    for column in np.moveaxis(values, -1, 0):
        assert_mean(column, 2)
        assert_mean((column - 2) ** 2, 2)


def test_a_wall_that_no_step_can_follow_is_a_divergence():
    def half_normal(x, z):
        return pt.switch(x[0] > 0, -(x[0] ** 2) / 2, -np.inf) - (z**2).sum() / 2

    chains = sample(density_of(half_normal, 1), 100)
    assert chains.statistics["diverging"].any()
    assert (chains.x > 0).all()


def test_a_joint_models_draws_agree_with_nutpies():
    toy = Toy(toy_study(CURRENT))
    target = Target(toy.population, toy.trial)
    density = target.whitened(pilot.approximate(target, np.random.default_rng(0)))
    size = density.size + np.prod(density.shape)

    def value_and_gradient(point):
        value, d_x, d_z = density(*density.split(point))
        return value, np.r_[d_x, d_z.ravel()]

    def expand(*_):
        return lambda point: {"x": point[: density.size].copy()}

    shapes = [(density.size,)]
    model = from_pyfunc(
        int(size), lambda: value_and_gradient, expand, [np.dtype(float)], shapes, ["x"]
    )
    options = {"chains": 1, "draws": 3000, "seed": 1, "target_accept": 0.9, "progress_bar": False}
    theirs = nutpie.sample(model, **options).posterior["x"].to_numpy()
    ours = sample(density, 1500).x
    for power in (1, 2):
        both = [np.moveaxis(draws, -1, 0) ** power for draws in (ours, theirs)]
        error = np.hypot(*(array_stats.mcse(draws, method="mean") for draws in both))
        assert (abs(np.subtract(*(draws.mean(axis=(1, 2)) for draws in both))) < 4 * error).all()

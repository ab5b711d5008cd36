import itertools
from functools import partial

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import integrate, special, stats

from jointdyn.model import special as ours
from jointdyn.model.tensors import numeric


def with_gradient(function):
    def both(*inputs):
        value = function(*inputs)
        return value, pt.grad(value.sum(), list(inputs))

    return numeric(both)


def log_skew_density(x, shape):
    return np.log(2) - 0.5 * x * x - 0.5 * np.log(2 * np.pi) + special.log_ndtr(shape * x)


def log_fall_with_shape(x, shape):
    return np.log(-x / np.pi) - 0.5 * x * x * (1 + shape * shape)


def scaled_integral(log_integrand, z, shape):
    """Log of the integral up to z, on the scale at which the density falls away from z."""
    peak = min(z, 0.0)
    width = 1 / (1 + abs(peak) * (1 + max(shape, 0) ** 2))
    top = max(log_integrand(peak), log_integrand(z), log_integrand(peak - width))
    edges = np.unique(np.r_[peak - width * np.array([60, 10, 1, 0.1, 0]), min(z, 0.1), z])
    pieces = [
        integrate.quad(lambda x: np.exp(log_integrand(x) - top), a, b, epsabs=0, epsrel=1e-11)[0]
        for a, b in itertools.pairwise(edges)
    ]
    return top + np.log(sum(pieces))


Z = [-60, -25, -8, -3.1, -1, -0.2, -1e-3, 0.0, 0.3, 2, 5]
SHAPES = [-30, -3, -0.9, 0.0, 0.05, 0.99, 1.01, 3, 30]


def test_skew_normal_log_cdf_and_gradient_match_integration_far_into_the_tails():
    z, shape = np.array(list(itertools.product(Z, SHAPES))).T
    value, (d_z, d_shape) = with_gradient(ours.log_skew_normal_cdf)(z, shape)
    for at, (x, a) in enumerate(zip(z, shape, strict=True)):
        expected = scaled_integral(lambda t, a=a: log_skew_density(t, a), x, a)
        assert value[at] == pytest.approx(expected, rel=1e-9, abs=1e-9), (x, a)
        slope = np.exp(log_skew_density(x, a) - expected)
        assert d_z[at] == pytest.approx(slope, rel=1e-6, abs=1e-12), (x, a)
        # The density's derivative in the shape is odd, so its integral up to x is that up to -|x|.
        fall = scaled_integral(partial(log_fall_with_shape, shape=a), -abs(x) - 1e-300, abs(a))
        assert d_shape[at] == pytest.approx(-np.exp(fall - expected), rel=1e-6, abs=1e-12), (x, a)


def test_skew_normal_log_cdf_keeps_its_digits_where_the_probability_is_near_one():
    z, shape = np.array(list(itertools.product([3.0, 8, 25], [-1.2, -0.3, 0, 4]))).T
    upper = [
        scaled_integral(lambda t, a=a: log_skew_density(t, -a), -x, -a)
        for x, a in zip(z, shape, strict=True)
    ]
    value = numeric(ours.log_skew_normal_cdf)(z, shape)
    np.testing.assert_allclose(value, np.log1p(-np.exp(upper)), rtol=1e-7)


def test_skew_normal_tails_sum_to_one_at_random_points():
    z, shape = np.random.default_rng(1).standard_t(3, (2, 5000))
    cdf = numeric(ours.log_skew_normal_cdf)
    np.testing.assert_allclose(np.exp(cdf(z, shape)) + np.exp(cdf(-z, -shape)), 1, atol=1e-11)


def test_skew_normal_density_and_gradient_in_the_tails():
    z, shape = np.array(list(itertools.product([*Z, 25, 60], SHAPES))).T
    value, gradients = with_gradient(ours.log_skew_normal_density)(z, shape)
    np.testing.assert_allclose(value, stats.skewnorm.logpdf(z, shape), rtol=1e-11)
    for gradient, (dz, da) in zip(gradients, 1e-6 * np.eye(2), strict=True):
        change = log_skew_density(z + dz, shape + da) - log_skew_density(z - dz, shape - da)
        np.testing.assert_allclose(gradient, change / 2e-6, rtol=1e-5, atol=1e-5)


def test_normal_log_cdf():
    z = np.r_[-1e4, np.linspace(-80, 30, 221)]
    np.testing.assert_allclose(numeric(ours.log_normal_cdf)(z), special.log_ndtr(z), rtol=1e-11)


def test_gamma_log_survival_and_gradient():
    shapes, ratios = [0.05, 0.7, 1, 3.3, 40, 900], [1e-4, 0.3, 0.95, 1.1, 1.5]
    shape, ratio = np.array(list(itertools.product(shapes, ratios))).T
    log_x = np.log((shape + 1) * ratio)
    value, gradients = with_gradient(ours.log_gamma_survival)(shape, log_x)

    def expected(a, log_x):
        lower, upper = special.gammainc(a, np.exp(log_x)), special.gammaincc(a, np.exp(log_x))
        return np.where(lower < 0.5, np.log1p(-lower.clip(max=0.5)), np.log(upper))

    np.testing.assert_allclose(value, expected(shape, log_x), rtol=1e-9, atol=1e-300)
    for gradient, (da, dx) in zip(gradients, 1e-6 * np.eye(2), strict=True):
        change = expected(shape + da, log_x + dx) - expected(shape - da, log_x - dx)
        np.testing.assert_allclose(gradient, change / 2e-6, rtol=1e-4, atol=1e-6)
    # Far beyond where the probability underflows, shape 2 has the closed form (1 + x) exp(-x).
    far = numeric(ours.log_gamma_survival)(2.0, np.log(5000))
    assert far == pytest.approx(np.log(5001) - 5000, rel=1e-12)

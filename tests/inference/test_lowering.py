"""Compiled graphs against NumPy and SciPy."""

import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import special

from jointdyn.inference.backend.compiled import Program
from jointdyn.model import special as own
from jointdyn.model.tensors import numeric, placeholder


def compiled(function, *arrays):
    inputs = [placeholder(array) for array in arrays]
    return Program(function(*inputs), dict(zip(inputs, map(np.shape, arrays), strict=True)), {})


WIDE = np.concatenate([np.geomspace(1e-300, 1e300, 301), np.geomspace(1e-3, 700, 500)])
WIDE = np.r_[WIDE, -WIDE, 0, 1, -1, 1e-310, 709.7, np.inf, -np.inf, np.nan]
FUNCTIONS = {
    "exp": (pt.exp, np.exp),
    "expm1": (pt.expm1, np.expm1),
    "log": (pt.log, np.log),
    "log10": (pt.log10, np.log10),
    "log1p": (pt.log1p, np.log1p),
    "log1mexp": (
        pt.log1mexp,
        lambda x: np.where(x < -1, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    ),
    "softplus": (pt.softplus, special.softplus),
    "sigmoid": (pt.sigmoid, special.expit),
    "tanh": (pt.tanh, np.tanh),
    "erfc": (pt.erfc, special.erfc),
    "normal tail": (own.log_normal_cdf, special.log_ndtr),
    "cube": (lambda x: x**3, lambda x: x**3),
    "high power": (lambda x: x**11, lambda x: x**11),
    "root": (lambda x: abs(x) ** -0.3, lambda x: abs(x) ** -0.3),
    "sign": (pt.sign, np.sign),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementary_functions_hold_over_all_doubles(name):
    ours, reference = FUNCTIONS[name]
    program = compiled(lambda x: [ours(x)], WIDE)
    with np.errstate(all="ignore"):
        expected = reference(WIDE)
    assert not program.in_python
    np.testing.assert_allclose(program(WIDE)[0], expected, rtol=3e-13, atol=1e-307)


def test_the_log_gamma_function_and_its_slope():
    x = np.geomspace(1e-200, 1e200, 4001)
    value, slope = compiled(lambda x: [pt.gammaln(x), pt.psi(x)], x)(x)
    np.testing.assert_allclose(value, special.gammaln(x), rtol=1e-14, atol=2e-14)
    np.testing.assert_allclose(slope, special.digamma(x), rtol=1e-14, atol=2e-14)


def test_the_skew_normal_cdf_over_seven_orders_of_magnitude():
    rng = np.random.default_rng(0)
    z, shape = rng.choice([-1, 0, 1], (2, 5000)) * 10 ** rng.uniform(-4, 3, (2, 5000))
    [value] = compiled(lambda *x: [own.log_skew_normal_cdf(*x)], z, shape)(z, shape)
    expected = numeric(own.log_skew_normal_cdf)(z, shape)
    np.testing.assert_allclose(value, expected, rtol=1e-9, atol=1e-280)


def graph(square, wide, vector, index):
    outputs = [
        pt.dot(square, wide),
        pt.dot(wide, vector),
        pt.matmul(square[:, None] * square, wide),
        pt.exp(wide - vector).sum(axis=0),
        (wide * square[0, :, None]).max(axis=1),
        own.log_sum_exp(wide[:, None] * square[..., None]),
        pt.special.logsumexp(wide),
        wide.T.reshape((-1,))[::-2] / vector[0],
        pt.concatenate([vector[index], pt.diagonal(square), [1.0]]) ** 2,
        pt.stack([vector, 2 * wide[1]]),
        vector[index].inc(pt.sin(index) * vector[0]),
        wide[:, index].sum(axis=1),
        wide[1:, :1].set(vector[0]),
        pt.switch((wide > 0) & ~(wide >= vector), pt.maximum(wide, vector), -wide),
        own.log_skew_normal_cdf(wide[0], square[0, 0]),
        pt.linalg.solve_triangular(square + 4 * np.eye(3), wide, lower=True),
        pt.linalg.solve_triangular(square + 4 * np.eye(3), wide[:, 0], lower=False),
    ]
    total = pt.add(*(pt.sin(output).sum() for output in outputs))
    return [*outputs, *pt.grad(total, [square, wide, vector])]


@pytest.mark.parametrize(("length", "picks"), [(1, 1), (5, 0), (8, 30), (67, 400)])
def test_graphs_and_their_gradients_give_numpys_answers_at_any_size(length, picks):
    rng = np.random.default_rng(length)
    first, second = (
        [rng.standard_normal(shape) for shape in ((3, 3), (3, length), (length,))] for _ in range(2)
    )
    # Some elements are picked many times, and some never.
    index = (length * rng.random(picks) ** 4).astype(np.int32)
    program = compiled(lambda *x: graph(*x, pt.constant(index)), *first)
    assert not program.in_python
    other = program.copy(*second[1:])
    for found, arrays in ((program(*first), first), (other(second[0]), second)):
        for ours, expected in zip(found, numeric(graph)(*arrays, index), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


def test_any_other_operation_is_done_by_pytensor():
    x = np.array([3.0, -1.0, 2.0])
    program = compiled(lambda x: [2 * pt.sort(pt.arctan(x + 1))[1:], x[pt.argmax(x)]], x)
    assert program.in_python
    ordered, largest = program(x)
    np.testing.assert_allclose(ordered, 2 * np.arctan([3, 4]))
    assert largest == 3

"""exp, log and their kin as arithmetic without branches, which runs on many elements at once."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy import special

from jointdyn.inference.backend.tape import Operand, Vector
from jointdyn.model.kernels import LAGUERRE, LEGENDRE

# log 2 in two pieces, the first so short that its product with an exponent is exact.
_LOG_2_HEAD, _LOG_2_TAIL = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ERFCX_CENTRE = 4.0
_NEAR_RULE, _FAR_RULE = LEGENDRE.tolist(), LAGUERRE.tolist()
_STIRLING_FROM = 10
_BERNOULLI = special.bernoulli(14)[2::2]


def if_less(a: Vector, b: Operand, yes: Operand, no: Operand) -> Vector:
    return a.do("if olt", b, yes, no)


def if_equal(a: Vector, b: Operand, yes: Operand, no: Operand) -> Vector:
    return a.do("if oeq", b, yes, no)


def _polynomial(x: Vector, coefficients: Sequence[float]) -> Vector:
    """By Estrin's scheme, whose steps do not wait on one another."""
    terms = [x.tape.vector(number) for number in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [low + high * x for low, high in pairs] + terms[len(terms) // 2 * 2 :]
        x = x * x
    return terms[0]


def _exp_parts(x: Vector) -> tuple[Vector, Vector]:
    """exp(x) / 2 = half (1 + rest). Below exp(-708) it is 0."""
    x = if_less(x, -708.4, -708.4, x.do("if ogt", 710, 710, x))
    k = (x * (1 / math.log(2))).do("llvm.rint")
    r = x - k * _LOG_2_HEAD - k * _LOG_2_TAIL
    series = _polynomial(r, [1 / math.factorial(n) for n in range(2, 14)])
    return (k - 1).do("two to"), r + r * r * series


def exp(x: Vector) -> Vector:
    if x.length == 1:
        return x.do("llvm.exp")
    half, rest = _exp_parts(x)
    return 2 * (half + half * rest)


def expm1(x: Vector) -> Vector:
    half, rest = _exp_parts(x)
    return 2 * ((half - 0.5) + half * rest)


def log(x: Vector) -> Vector:
    if x.length == 1:
        return x.do("llvm.log")
    scaled = x * if_less(x, 1e-300, 2.0**64, 1)
    k, m = scaled.do("exponent") - if_less(x, 1e-300, 64, 0), scaled.do("mantissa")
    s = (m - 1) / (m + 1)
    value = k * math.log(2) + s * _polynomial(s * s, [2 / n for n in range(1, 21, 2)])
    outside = if_equal(x, 0, -math.inf, math.nan)
    return x.do("if ogt", 0, if_less(x, math.inf, value, x), outside)


def _lost_in_one_plus(x: Vector) -> Vector:
    """What rounding 1 + x takes from its logarithm."""
    return if_less(abs(x), 0.5, (x - ((1 + x) - 1)) * (1 - x), 0)


def log1p(x: Vector) -> Vector:
    return log(1 + x) + _lost_in_one_plus(x)


def softplus(x: Vector) -> Vector:
    return if_less(x, 0, 0, x) + log1p(exp(-abs(x)))


def sigmoid(x: Vector) -> Vector:
    small = exp(-abs(x))
    return if_less(x, 0, small, 1) / (1 + small)


def log1mexp(x: Vector) -> Vector:
    return if_less(x, -1, log1p(-exp(x)), log(-expm1(x)))


def power(x: Vector, y: Vector) -> Vector:
    known = float(np.nan if (fixed := y.known()) is None or y.length > 1 else fixed[0])
    if abs(known) <= 8 and (2 * known).is_integer():
        factors = [x] * int(abs(known)) + [x.sqrt()] * (not known.is_integer())
        product = math.prod(factors, start=x.tape.vector(1))
        return 1 / product if known < 0 else product
    value = if_equal(y, 0, 1, exp(y * log(abs(x))))
    sign = if_equal((0.5 * y).do("llvm.rint"), 0.5 * y, 1, -1)
    return if_less(x, 0, if_equal(y.do("llvm.rint"), y, sign, math.nan) * value, value)


@cache
def _erfcx_series() -> list[float]:
    def smooth(t: Any) -> Any:
        shifted = 2 * _ERFCX_CENTRE / (1 - t)
        return shifted * special.erfcx(shifted - _ERFCX_CENTRE)

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, 23)).tolist()


def _erfcx(x: Vector) -> Vector:
    """exp(x^2) erfc(x), for x >= 0."""
    inverse = 1 / (x + _ERFCX_CENTRE)
    return inverse * _polynomial(1 - 2 * _ERFCX_CENTRE * inverse, _erfcx_series())


def erfc(x: Vector) -> Vector:
    tail = exp(-x * x) * _erfcx(abs(x))
    return if_less(x, 0, 2 - tail, tail)


def log_normal_cdf(z: Vector) -> Vector:
    scaled, exponent = 0.5 * _erfcx(abs(z) * math.sqrt(0.5)), -0.5 * z * z
    less_one = -scaled * exp(exponent)
    logged = log(if_less(z, 0, scaled, 1 + less_one))
    return logged + if_less(z, 0, exponent, _lost_in_one_plus(less_one))


def _sum_of_ratios(ratios: Sequence[tuple[Operand, Vector]]) -> Vector:
    """With one division, which costs as much as thirty products."""
    top, bottom = ratios[0]
    for above, below in ratios[1:]:
        top, bottom = top * below + above * bottom, bottom * below
    return top / bottom


def log_skew_normal_cdf(z: Vector, shape: Vector) -> Vector:
    """Every case of `kernels.log_skew_normal_cdf` at once, with tails over exp(-z^2 / 2)."""
    h, a, k = abs(z), abs(shape), abs(shape * z)
    tail_h, tail_k = (0.5 * _erfcx(x * math.sqrt(0.5)) for x in (h, k))
    of_h, of_k = exp(-0.5 * h * h), exp(-0.5 * k * k)

    reach, least = if_less(a, 1, a, 1 / a), if_less(a, 1, k, h)
    exponent, square = -0.5 * least * least, reach * reach
    ratios = [(weight * exp(exponent * (x * x)), 1 + square * (x * x)) for x, weight in _NEAR_RULE]
    owen = reach * _sum_of_ratios(ratios) * (1 / math.pi)
    near = if_less(a, 1, tail_h - owen, (owen - tail_k * (1 - 2 * tail_h * of_h)) * of_k / of_h)
    over_k, over_both = 1 / (k * k), 1 / (h * h + k * k)
    far = _sum_of_ratios(
        [(weight, (1 + 2 * x * over_k).sqrt() * (1 + 2 * x * over_both)) for x, weight in _FAR_RULE]
    ) * (h * k * over_k * over_both * (1 / math.pi))

    short = if_less(k, 3, near, far * of_k)
    below = if_less(shape, 0, 2 * tail_h - short, if_less(k, 3, near, far))
    taken_out = -0.5 * (h * h + if_less(shape, 0, 0, if_less(k, 3, 0, k * k)))
    less_one = of_h * if_less(shape, 0, -short, short - 2 * tail_h)
    logged = log(if_less(z, 0, below, 1 + less_one))
    return logged + if_less(z, 0, taken_out, _lost_in_one_plus(less_one))


def _raised(x: Vector) -> tuple[Vector, Vector, Vector]:
    """A point where Stirling's series holds, the product of the steps to it, and its slope."""
    product, slope = x, x.tape.vector(1)
    for step in range(1, _STIRLING_FROM):
        product, slope = product * (x + step), slope * (x + step) + product
    far = if_less(x, 0, math.nan, if_less(x, _STIRLING_FROM, x + _STIRLING_FROM, x))
    return far, if_less(x, _STIRLING_FROM, product, 1), if_less(x, _STIRLING_FROM, slope, 0)


def log_gamma(x: Vector) -> Vector:
    """For x >= 0, as is `digamma`."""
    far, product, _ = _raised(x)
    inverse = 1 / far
    terms = [number / (2 * n * (2 * n - 1)) for n, number in enumerate(_BERNOULLI, start=1)]
    series = inverse * _polynomial(inverse * inverse, terms)
    return (far - 0.5) * log(far) - far + 0.5 * math.log(2 * math.pi) + series - log(product)


def digamma(x: Vector) -> Vector:
    far, product, slope = _raised(x)
    inverse = 1 / far
    terms = [number / (2 * n) for n, number in enumerate(_BERNOULLI, start=1)]
    series = inverse * (0.5 + inverse * _polynomial(inverse * inverse, terms))
    return log(far) - series - slope / product

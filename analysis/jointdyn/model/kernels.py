"""Log tail probabilities that stay accurate where the probabilities underflow or cancel."""

import math

import numpy as np

from jointdyn.inference.backend.jit import kernel, ufunc

ROOT_2 = math.sqrt(2)
LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
# Owen's integrand is even, so half of a symmetric rule serves on (0, 1).
LEGENDRE = np.array(np.polynomial.legendre.leggauss(16))[:, 8:].T.copy()
LAGUERRE = np.array(np.polynomial.laguerre.laggauss(12)).T.copy()
_MAX_TERMS = 100_000


@kernel
def log_normal_cdf(z: float) -> float:
    if z > 2:  # log1p is slower than log, and only needed here
        return math.log1p(-0.5 * math.erfc(z / ROOT_2))
    if z > -35:
        return math.log(0.5 * math.erfc(-z / ROOT_2))
    r = 1 / (z * z)
    series = r * (-1 + r * (3 + r * (-15 + r * 105)))
    return -0.5 * z * z - math.log(-z) - LOG_ROOT_2PI + math.log1p(series)


@kernel
def _scaled_owen(h: float, a: float) -> float:
    """2 T(h, a) exp(h^2 / 2), for 0 <= a <= 1 and h a <= 3."""
    total = 0.0
    for j in range(len(LEGENDRE)):
        x = a * LEGENDRE[j, 0]
        total += LEGENDRE[j, 1] * math.exp(-0.5 * (h * x) ** 2) / (1 + x * x)
    return a * total / math.pi


@kernel
def _log_short_tail(h: float, a: float) -> float:
    """Log of (1/pi) Int_a^inf exp(-h^2 (1 + x^2) / 2) / (1 + x^2) dx, for h, a >= 0."""
    k = h * a
    if k > 3:
        total = 0.0
        for j in range(len(LAGUERRE)):
            square = k * k + 2 * LAGUERRE[j, 0]
            total += LAGUERRE[j, 1] / (math.sqrt(square) * (h * h + square))
        return math.log(h * total / math.pi) - 0.5 * (h * h + k * k)
    if a <= 1:
        log_normal = log_normal_cdf(-h)
        return log_normal + math.log1p(-_scaled_owen(h, a) * math.exp(-0.5 * h * h - log_normal))
    reflected = _scaled_owen(k, 1 / a) * math.exp(-0.5 * k * k)
    return math.log(reflected - 0.5 * math.erfc(k / ROOT_2) * math.erf(h / ROOT_2))


@kernel
def log_skew_normal_cdf(z: float, shape: float) -> float:
    """Every case is the short tail, combined with a normal tail in a way that cannot cancel."""
    short = _log_short_tail(abs(z), abs(shape))
    if z <= 0:
        if shape >= 0:
            return short
        log_normal = log_normal_cdf(z)
        return log_normal + math.log(2 - math.exp(short - log_normal))
    if shape >= 0:
        return math.log1p(math.exp(short) - math.erfc(z / ROOT_2))
    return math.log1p(-math.exp(short))


@kernel
def log_gamma_survival(shape: float, log_x: float) -> float:
    """Log of the regularised upper incomplete gamma function."""
    x = math.exp(log_x)
    if not (x < math.inf and shape < math.inf):
        return -x if shape < math.inf else math.nan
    log_front = shape * log_x - x - math.lgamma(shape)
    if x < shape + 1:
        term = total = 1 / shape
        for n in range(1, _MAX_TERMS):
            term *= x / (shape + n)
            total += term
            if term < 1e-16 * total:
                return math.log1p(-total * math.exp(log_front))
        return math.nan
    # Lentz's evaluation of the continued fraction.
    b = x + 1 - shape
    c, d = 1e300, 1 / b
    fraction = d
    for n in range(1, _MAX_TERMS):
        a = n * (shape - n)
        b += 2
        c, d = b + a / c, 1 / (b + a * d)
        fraction *= c * d
        if abs(c * d - 1) < 1e-15:
            return log_front + math.log(fraction)
    return math.nan


@ufunc
def log_skew_normal_cdf_ufunc(z: float, shape: float) -> float:
    return log_skew_normal_cdf(z, shape)


@ufunc
def log_gamma_survival_ufunc(shape: float, log_x: float) -> float:
    return log_gamma_survival(shape, log_x)

"""Spline bases that are defined at any point, also beyond their knots."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import BSpline, CubicSpline


def natural_basis(x: ArrayLike, knots: ArrayLike) -> NDArray[np.float64]:
    """Column m is the natural cubic spline that is 1 at knot m and 0 at the others."""
    x, knots = np.asarray(x, float), np.asarray(knots, float)
    if len(knots) == 1:
        return np.ones((len(x), 1))
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = np.clip(x, knots[0], knots[-1])
    return spline(inside) + (x - inside)[:, None] * spline(inside, 1)


def b_spline_basis(x: ArrayLike, knots: ArrayLike, degree: int) -> NDArray[np.float64]:
    """B-splines on a full knot sequence, held constant beyond its boundary knots."""
    knots = np.asarray(knots, float)
    inside = np.clip(np.asarray(x, float), knots[degree], knots[-degree - 1])
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)(inside)


def r_bs(x: ArrayLike, knots: ArrayLike, degree: int) -> NDArray[np.float64]:
    """R's `bs`, whose outer polynomials go on beyond the first and last of the `knots`."""
    return _b_splines(knots, degree)(np.asarray(x, float))[:, 1:]


def r_ns(x: ArrayLike, knots: ArrayLike) -> NDArray[np.float64]:
    """R's `ns`: the cubic B-splines, less the two directions that bend at the boundary."""
    x, ends = np.asarray(x, float), np.asarray(knots, float)[[0, -1]]
    splines, inside = _b_splines(knots, 3), np.clip(x, *ends)
    straight = np.linalg.qr(splines(ends, 2)[:, 1:].T, "complete").Q[:, 2:]
    return (splines(inside) + (x - inside)[:, None] * splines(inside, 1))[:, 1:] @ straight


def _b_splines(knots: ArrayLike, degree: int) -> BSpline:
    padded = np.pad(np.asarray(knots, float), degree, "edge")
    return BSpline(padded, np.eye(len(padded) - degree - 1), degree)

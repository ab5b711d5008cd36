"""Where an expression's default priors are centred, and how wide they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jointdyn.data import coarse
from jointdyn.model.lazy import scipy

if TYPE_CHECKING:
    from jointdyn.model.tensors import Array

# All of the measurements count as this many against a guess, however large the trial is.
_WEIGHT = 50
_GRID = 8  # steps in a parameter's unit


def pooled_fit(
    misfit: Callable[[Array], Array], guesses: Sequence[Array], freedom: Array, has_units: Array
) -> tuple[Array, Array]:
    """One curve through everyone's measurements: its parameters on their links, and their units.

    `misfit` gives residuals over the marker's SD. A parameter may stray about `freedom` units from
    a guess. It ends on a grid of its unit, and so gives back no one's value.
    """
    best = (np.inf, guesses[0])
    usable = np.isfinite([misfit(guess) for guess in guesses]).any(axis=0)
    for guess in guesses:
        unit, free = _units(misfit, guess, has_units), np.flatnonzero(freedom)
        axes = np.diag(unit)[free]

        def residuals(x: Array, guess: Array = guess, axes: Array = axes) -> Array:
            off = np.where(usable, misfit(guess + x @ axes), 0)
            off = np.nan_to_num(off, nan=1e6).clip(-1e6, 1e6)
            return np.r_[off * np.sqrt(min(_WEIGHT / len(off), 1)), x / freedom[freedom > 0]]

        if len(free):
            found = scipy.optimize.least_squares(residuals, np.zeros(len(free)), max_nfev=100)
            if found.cost < best[0]:
                best = (found.cost, guess + np.round(found.x * _GRID) / _GRID @ axes)
    return best[1], _units(misfit, best[1], has_units)


def _units(misfit: Callable[[Array], Array], at: Array, has_units: Array) -> Array:
    """1 on a log or logit link. Otherwise the change that moves the curve by the marker's SD."""
    units = np.ones(len(at))
    for index in np.flatnonzero(has_units):
        step = 1e-6 * (abs(at[index]) or 1) * np.eye(len(at))[index]
        slopes = (misfit(at + step) - misfit(at - step)) / (2 * step[index])
        slopes = np.where(np.isfinite(slopes), slopes, 0)
        size = np.abs(slopes).max()
        size = size and size * np.hypot(*coarse.moments(np.round(slopes / size, 6)))
        units[index] = 1 / size if size else abs(at[index]) or 1
    return units

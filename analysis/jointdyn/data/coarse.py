"""Summaries that are stored and shared, and so must give back no one patient's value.

They are rounded on grids that scale with the data, so that they do not depend on units.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CROWD = 5  # A value that so many subjects hold is no one's own.


def rests_on_few(x: Floats) -> bool:
    """Whether two values make nearly all of the variance, so that a mean and SD give them back."""
    squares = np.sort((x - np.median(x)) ** 2)
    return bool(squares[-2:].sum() > 0.95 * squares.sum())


def moments(x: Floats) -> tuple[float, float]:
    """The SD to about 2%, and the mean to a 30th of that. A few values' SD is to a factor of 2."""
    if not np.ptp(x):
        return float(x[0]), 0.0
    crowd, steps = x, 16
    if rests_on_few(x):
        crowd, steps = x[np.argsort(np.abs(x - np.median(x)))[:-2]], 1
    unit = 1.0
    if steps > 1 or len(np.unique(crowd)) >= CROWD:
        # Unlike a sum, this cannot be subtracted from another group's to leave one subject's part.
        unit = np.sqrt(np.abs(crowd - crowd.mean())).mean() ** 2
    spread = unit * 2 ** (np.round(steps * np.log2(x.std() / unit)) / steps)
    return rounded(x.mean(), spread / 16), float(spread)


def rounded(value: float, step: float) -> float:
    return float(np.floor(value / step + 0.5 + 1e-9) * step)


def quantiles(x: Floats, owners: Floats, shares: Floats) -> Floats:
    """R's quantiles, from share 0 to share 1. One that few subjects hold moves to a grid.

    The extremes single a patient out, so they move outwards, by up to a quarter of the SD.
    """
    exact, (centre, spread) = np.quantile(x, shares), moments(x)
    gaps = np.diff(np.unique(exact))
    # Fine enough to keep the inner ones apart.
    steps = np.full(len(exact), spread / 2 ** max(8, np.ceil(np.log2(4 * spread / gaps.min()))))
    steps[[0, -1]] = spread / 4
    # The grid misses the centre, which may be a round number that a patient holds.
    places = (exact - centre) / steps - 1 / 3
    moved = centre + steps * (np.r_[np.floor(places[0]), np.ceil(places[1:])] + 1 / 3)
    holders = np.array([len(np.unique(owners[x == value])) for value in exact])
    return np.where(holders >= CROWD, exact, moved)

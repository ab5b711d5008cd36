"""From the draws of one quantity to a verdict."""

from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from jointdyn.assessment.wording import BORDERLINE, INCONCLUSIVE, NEGLIGIBLE, SUPPORTED
from jointdyn.inference.diagnostics import bands
from jointdyn.study.findings import Findings

type Floats = NDArray[np.float64]

_ERRORS_TO_THE_LINE = 2


def judge(
    draws: Floats, negligible: float, rule: Findings, weights: Floats | None = None
) -> dict[str, Any]:
    """`draws` are by chain and draw, and so are any importance `weights`."""
    weights = np.full(draws.shape, 1 / draws.size) if weights is None else weights / weights.sum()
    mean = (weights * draws).sum()
    interval = bands(draws.ravel(), weights=weights.ravel())
    side = draws > 0 if interval["q50"] > 0 else draws < 0
    direction, direction_error = _probability(side, weights)
    inside, inside_error = _probability(np.abs(draws) < negligible, weights)

    def verdict(direction: float, inside: float) -> str:
        if inside >= rule.negligible_probability:
            return NEGLIGIBLE
        return SUPPORTED if direction >= rule.direction_probability else INCONCLUSIVE

    reach = (-_ERRORS_TO_THE_LINE, _ERRORS_TO_THE_LINE)
    possible = sorted(
        {
            verdict(direction + a * direction_error, inside + b * inside_error)
            for a in reach
            for b in reach
        },
        reverse=True,
    )
    return {
        "mean": mean,
        "sd": np.sqrt((weights * (draws - mean) ** 2).sum()),
        **interval,
        "p_direction": direction,
        "mcse_p_direction": direction_error,
        "negligible": negligible,
        "p_negligible": inside,
        "mcse_p_negligible": inside_error,
        "verdict": BORDERLINE if possible[1:] else possible[0],
        "between": " or ".join(possible) if possible[1:] else "",
    }


def _probability(holds: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """With its Monte Carlo error, which allows for the weights and for autocorrelation."""
    if holds.all() or not holds.any():
        return float(holds.all()), 0.0
    estimate = float((weights * holds).sum())
    influence = holds.size * weights * (holds - estimate)
    return estimate, float(array_stats.mcse(influence, method="mean"))

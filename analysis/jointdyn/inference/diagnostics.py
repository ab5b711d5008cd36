"""Posterior summaries, and the gate that a fit must pass to count as converged."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from jointdyn.model.tensors import Arrays

MAX_R_HAT, MIN_ESS = 1.01, 400
QUANTILES = {"q2.5": 0.025, "q50": 0.5, "q97.5": 0.975}


def pareto_k_limit(draws: int) -> float:
    """Above this, importance weights of so many draws are not to be trusted."""
    return min(1 - 1 / math.log10(draws), 0.7)


def bands(
    draws: ArrayLike, levels: Mapping[str, float] = QUANTILES, weights: ArrayLike | None = None
) -> "Arrays":
    """The median and the 95% interval, or other `levels`, over the first axis.

    Each is one of the draws. So draws may be infinite or weighted, and the interval of a ratio is
    exactly the exponential of its logarithm's.
    """
    options: Any = {"axis": 0, "method": "inverted_cdf", "weights": weights}
    found = np.quantile(np.asarray(draws), list(levels.values()), **options)
    return dict(zip(levels, found, strict=True))


def summarise(named: "Arrays") -> pd.DataFrame:
    """The rows of summary.csv, from draws shaped (chain, draw)."""
    draws = np.stack(list(named.values()))
    sd = draws.std(axis=(1, 2), ddof=1)
    # ArviZ takes draws that span under 1e-15 for constants, which would depend on the units.
    scaled = draws / np.where(sd > 0, sd, 1)[:, None, None]
    with np.errstate(all="ignore"):
        columns = {
            "parameter": list(named),
            "mean": draws.mean(axis=(1, 2)),
            "sd": sd,
            **bands(draws.reshape(len(draws), -1).T),
            "mcse_mean": sd * array_stats.mcse(scaled, method="mean"),
            "ess_bulk": array_stats.ess(scaled, method="bulk"),
            "ess_tail": array_stats.ess(scaled, method="tail", prob=(0.05, 0.95)),
            "r_hat": array_stats.rhat(scaled),
        }
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Gate:
    divergences: int
    max_r_hat: float
    min_ess_bulk: float
    min_ess_tail: float
    failing: list[str]
    inexact: bool = False  # a quadrature missed its tolerance at the most nodes allowed

    @classmethod
    def of(cls, summary: pd.DataFrame, divergences: int) -> "Gate":
        """A diagnostic that cannot be computed fails, unless the quantity never varies."""
        summary = summary[summary["sd"] != 0]
        ess = summary[["ess_bulk", "ess_tail"]].fillna(0)
        passes = (summary["r_hat"] <= MAX_R_HAT) & (ess >= MIN_ESS).all(axis=1)
        return cls(
            divergences,
            float(summary["r_hat"].max()),
            float(ess["ess_bulk"].min()),
            float(ess["ess_tail"].min()),
            summary["parameter"][~passes].tolist(),
        )

    @property
    def converged(self) -> bool:
        return not (self.divergences or self.failing or self.inexact)

"""Performance over replicates, with Monte Carlo errors (Morris, White and Crowther 2019)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

NOMINAL = 0.95


class Criterion(NamedTuple):
    title: str
    sign: int  # 1 where more is better


CRITERIA = {
    "elpd_loo": Criterion("Leave-one-out", 1),
    "elpd_waic": Criterion("WAIC", 1),
    "dic_marginal": Criterion("DIC", -1),
    "log_evidence": Criterion("Bayes factor", 1),
}


def proportion(name: str, hits: int, trials: int) -> dict[str, float]:
    """With its Monte Carlo error and Clopper and Pearson's 95% interval."""
    share, (lower, upper) = hits / trials, stats.binomtest(hits, trials).proportion_ci()
    found = {"": share, "_mcse": np.sqrt(share * (1 - share) / trials)}
    return {name + end: x for end, x in (found | {"_lower": lower, "_upper": upper}).items()}


def performance(rows: pd.DataFrame) -> dict[str, float]:
    """Of the posterior median and the 95% interval, from a row for each replicate."""
    count, truth = len(rows), rows["truth"]
    errors, widths = rows["q50"] - truth, rows["q97.5"] - rows["q2.5"]
    covered = int(truth.between(rows["q2.5"], rows["q97.5"]).sum())
    centred = (truth + errors.mean()).between(rows["q2.5"], rows["q97.5"])
    spread = errors.std() if count > 1 else np.nan
    return {
        "replicates": count,
        "truth": truth.mean(),
        "bias": errors.mean(),
        "bias_mcse": errors.sem(),
        **_root_mean_square("rmse", errors),
        "empirical_se": spread,
        "empirical_se_mcse": spread / np.sqrt(2 * max(count - 1, 1)),
        **_root_mean_square("posterior_sd", rows["sd"]),
        **proportion("coverage", covered, count),
        "p_shortfall": stats.binom.cdf(covered, count, NOMINAL),
        **proportion("coverage_without_bias", int(centred.sum()), count),
        "width": widths.mean(),
        "width_mcse": widths.sem(),
    }


def _root_mean_square(name: str, values: pd.Series) -> dict[str, float]:
    """Its error is that of the mean square, by the delta method."""
    squares = values**2
    root = np.sqrt(squares.mean())
    return {name: root, f"{name}_mcse": squares.sem() / (2 * root) if root else 0.0}


def clear_shortfalls(p_values: pd.Series) -> pd.Series:
    """Among one fit's many estimands, some fall short by chance. Bonferroni's rule allows 5%."""
    return p_values < 0.05 / len(p_values)


def choices(scores: pd.DataFrame) -> list[dict[str, object]]:
    """How often each fit is best. `scores` has a row a replicate and a column a fit."""
    best = scores.idxmax(axis=1)
    return [
        {"fit": fit, "replicates": len(scores), "picked": (picked := int((best == fit).sum()))}
        | proportion("share", picked, len(scores))
        for fit in scores
    ]

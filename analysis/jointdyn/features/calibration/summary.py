"""From the replicates' ranks to a test of each quantity, and a verdict on each model."""

from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from jointdyn.assessment.tables import stack
from jointdyn.features.calibration.section import DRAWS, INCOMPLETE, LEVEL, PASSED, REJECTED
from jointdyn.features.calibration.validation import is_control
from jointdyn.features.replicates.batches import (
    FAILED,
    NOT_CONVERGED,
    led_by,
    read_batches,
    write_tables,
)
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits


def write_summary(study: Study, batches: Mapping[str, Path], out: Path) -> None:
    tables: dict[str, list[pd.DataFrame]] = {}
    for name, fit in fits(study).items():
        assert fit.calibration is not None
        outcomes = read_batches(batches, fit.calibration, name)
        ranks = pd.DataFrame()
        if (outcomes["status"] != FAILED).any():
            ranks = read_batches(batches, fit.calibration, name, "ranks")
        quantities, ecdf = examine(ranks)
        row = {"control": is_control(fit)} | verdict(outcomes, quantities)
        found = {"calibration": pd.DataFrame([row]), "quantities": quantities, "ecdf": ecdf}
        for title, table in (found | {"outcomes": outcomes, "ranks": ranks}).items():
            tables.setdefault(title, []).append(led_by(table, fit=name))
    write_tables({title: stack(parts) for title, parts in tables.items()}, out, study)


def examine(ranks: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One model's tests by quantity, and each ECDF less the uniform law's, with its band.

    Bonferroni's rule shares the level among the quantities, whatever their dependence.
    """
    if ranks.empty:
        return pd.DataFrame(), pd.DataFrame()
    replicates, tests = ranks["replicate"].nunique(), ranks["quantity"].nunique()
    uniformity = Uniformity(replicates, DRAWS)
    shares = uniformity.shares
    lower, upper = (counts / replicates - shares for counts in uniformity.band(LEVEL / tests))
    rows, curves = [], []
    for quantity, own in ranks.groupby("quantity", sort=False):
        p_value, place = uniformity.p_value(own["rank"]), (own["rank"] + 0.5) / (DRAWS + 1)
        rows.append(
            {
                "quantity": quantity,
                "rejected": p_value <= LEVEL / tests,
                "p_value": p_value,
                "adjusted_p_value": min(tests * p_value, 1),
                "mean_rank_share": place.mean(),
                "coverage_90": place.between(0.05, 0.95).mean(),
                "autocorrelation": own["autocorrelation"].mean(),
            }
        )
        difference = uniformity.counts(own["rank"]) / replicates - shares
        curve = {"share": shares, "difference": difference, "lower": lower, "upper": upper}
        curves.append(pd.DataFrame({"quantity": quantity} | curve))
    return pd.DataFrame(rows), stack(curves)


def verdict(outcomes: pd.DataFrame, quantities: pd.DataFrame) -> dict[str, Any]:
    """Fits that did not converge keep their ranks. A failed one has none, so nothing can pass."""
    failed = int((outcomes["status"] == FAILED).sum())
    rejected = int(quantities["rejected"].sum()) if len(quantities) else 0
    row: dict[str, Any] = {
        "verdict": REJECTED if rejected else INCOMPLETE if failed else PASSED,
        "replicates": len(outcomes),
        "not_converged": int((outcomes["status"] == NOT_CONVERGED).sum()),
        "failed": failed,
        "refused_trials": int(np.nansum(outcomes.get("refused_trials", 0))),
        "quantities": len(quantities),
        "rejected_quantities": rejected,
    }
    if quantities.empty:
        return row | dict.fromkeys(("worst_quantity", "adjusted_p_value", "autocorrelation"))
    worst = quantities.loc[quantities["p_value"].idxmin()]
    return row | {
        "worst_quantity": worst["quantity"],
        "adjusted_p_value": worst["adjusted_p_value"],
        "autocorrelation": quantities["autocorrelation"].max(),
    }


class Uniformity:
    """The ECDF test of Säilynoja, Bürkner and Vehtari (2022), with exact probabilities.

    It is for `replicates` independent ranks, each uniform on 0, ..., `draws`. ArviZ finds its band
    by simulation and for continuous values. A level of 1% shared among twenty quantities is too
    far out for that, and ranks are discrete.
    """

    def __init__(self, replicates: int, draws: int) -> None:
        self.replicates, self.draws = replicates, draws
        # The chance that a rank is at most 0, 1, ..., draws - 1.
        self.shares = np.arange(1, draws + 1) / (draws + 1)
        counts, law = np.arange(replicates + 1), stats.binom(replicates, self.shares[:, None])
        # By share and count: how far out that count is, as the smaller of its two tails.
        self._tails = np.minimum(law.cdf(counts), law.sf(counts - 1))
        # The numbers of each rank are independent Poisson counts, given their total.
        self._step = np.trim_zeros(stats.poisson.pmf(counts, replicates / (draws + 1)), "b")
        rest = stats.poisson.pmf(replicates - counts, replicates * (1 - self.shares[:, None]))
        self._completion = rest / stats.poisson.pmf(replicates, replicates)

    def counts(self, ranks: ArrayLike) -> NDArray[np.int64]:
        """The ECDF at each of `shares`, times the number of replicates."""
        return np.bincount(np.asarray(ranks, np.int64), minlength=self.draws + 1).cumsum()[:-1]

    def p_value(self, ranks: ArrayLike) -> float:
        """The chance that uniform ranks stray as far as these, anywhere along the ECDF."""
        return self._escape(self._tails[np.arange(self.draws), self.counts(ranks)].min())

    def band(self, level: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The least and most `counts`. Ranks leave it just when `p_value` is at most `level`."""
        tails = np.unique(self._tails)
        rejected = bisect_right(tails, level, key=self._escape)
        inside = self._tails >= tails[rejected]
        return inside.argmax(axis=1), self.replicates - inside[:, ::-1].argmax(axis=1)

    def _escape(self, tail: float) -> float:
        """The chance of meeting a count whose tail is at most this, summed over where it is met."""
        paths, escaped = np.ones(1), 0.0
        for outside, completion in zip(self._tails <= tail, self._completion, strict=True):
            paths = np.convolve(np.pad(paths, (0, len(outside) - len(paths))), self._step)
            paths = paths[: len(outside)]
            escaped += paths[outside] @ completion[outside]
            paths[outside] = 0
        return min(float(escaped), 1.0)

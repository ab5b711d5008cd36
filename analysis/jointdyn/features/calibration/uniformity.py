"""The ECDF test of Säilynoja, Bürkner and Vehtari (2022), for ranks, with exact probabilities.

ArviZ finds its band by simulation and for continuous values. A level of 1% shared among twenty
quantities is too far out for that, and ranks are discrete.
"""

from bisect import bisect_right

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats


class Uniformity:
    """For `replicates` independent ranks, each uniform on 0, ..., `draws`."""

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

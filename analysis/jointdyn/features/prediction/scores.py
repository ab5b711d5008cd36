"""How well predicted risks match censored outcomes, by inverse probability of censoring weights.

Where an event and a censoring share a time, the event comes first. So an event at the horizon is
a case, and a subject censored there is known to have been free of the event throughout.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class FollowUp:
    """Of subjects at risk at a landmark. `cause` is 0 for censoring, and `end` is a time from 0."""

    time: Floats
    cause: NDArray[np.int64]
    end: float

    def take(self, subjects: NDArray[np.intp]) -> "FollowUp":
        return FollowUp(self.time[subjects], self.cause[subjects], self.end)

    @property
    def failed(self) -> NDArray[np.bool_]:
        return (self.cause > 0) & (self.time <= self.end)

    @property
    def lost(self) -> NDArray[np.bool_]:
        return (self.cause == 0) & (self.time < self.end)

    def cases(self, cause: int) -> NDArray[np.bool_]:
        return self.failed & (self.cause == cause)

    def weights(self) -> Floats:
        """One over the Kaplan-Meier chance of staying uncensored until just before the outcome."""
        times, censored = np.unique(self.time[self.lost], return_counts=True)
        later = len(self.time) - np.searchsorted(np.sort(self.time), times, side="right")
        staying = np.r_[1, np.cumprod(later / (later + censored))]
        chance = staying[np.searchsorted(times, np.minimum(self.time, self.end))]
        return np.divide(1, chance, out=np.zeros(len(chance)), where=~self.lost)


def auc(
    risk: Floats, case: NDArray[np.bool_], weights: Floats, fold: NDArray[np.int64] | None = None
) -> float:
    """The chance that a case has a higher risk than anyone else. Equal risks count a half.

    Pairs are taken within a fold: a fit is too hopeful for just the fold that took most events.
    """
    fold = np.zeros(len(risk), np.int64) if fold is None else fold
    rank = np.unique(risk, return_inverse=True)[1]
    shape = (fold.max() + 1, rank.max() + 1)
    cases, controls = (
        np.bincount(fold * shape[1] + rank, weights * group, shape[0] * shape[1]).reshape(shape)
        for group in (case, ~case)
    )
    pairs = cases.sum(axis=1) @ controls.sum(axis=1)
    return (
        float(np.vdot(cases, controls.cumsum(axis=1) - controls / 2) / pairs) if pairs else np.nan
    )


def brier(risk: Floats, case: NDArray[np.bool_], weights: Floats) -> float:
    return float(np.mean(weights * (case - risk) ** 2))


def observed_risk(case: NDArray[np.bool_], weights: Floats) -> float:
    """This is the Kaplan-Meier estimate or, where causes compete, the Aalen-Johansen."""
    return float(np.mean(weights * case))

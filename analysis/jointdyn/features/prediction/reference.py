"""The model to beat: a Cox model for each cause on the covariates alone."""

import numpy as np
import pandas as pd
from scipy import optimize

from jointdyn.data.coding import Coding
from jointdyn.data.paths import after, change_times, covariates_at
from jointdyn.data.quadrature import pieces_of
from jointdyn.data.trial import Trial
from jointdyn.model.tensors import Array
from jointdyn.study.formulas import centre_names, covariate_names, formula_names, right_side
from jointdyn.study.schema import Study

# Of a log hazard ratio for one SD. It only keeps a level without events from running to infinity.
_PRIOR_SD = 10.0
# Jumps are merged into this many steps, or the work would grow as subjects times events. With one
# cause that changes nothing.
_MOST_STEPS = 200


def reference_formula(study: Study) -> str:
    """The event's own covariates, and any that only a marker's formula uses."""
    assert study.event is not None
    formulas = [
        right_side(x) for x in study.event.formulas.values() if "time" not in formula_names(x)
    ]
    formulas += [f"C(`{name}`)" for name in study.event.stratum_columns]
    used = {*centre_names(study), *(name for x in formulas for name in formula_names(x))}
    others = [f"`{name}`" for name in covariate_names(study) if name not in used]
    return " + ".join([*formulas, *others]) or "1"


class CoxModel:
    """With Breslow's rule for ties and his baseline, and with delayed entry."""

    def __init__(self, study: Study, trial: Trial) -> None:
        assert trial.stays is not None and study.event is not None
        self.coding = Coding.learn(reference_formula(study), trial.covariates)
        subject, entry, end, cause = (
            trial.stays[key].to_numpy() for key in ("subject", "entry", "lower", "cause")
        )
        row, entry, time = pieces_of(entry, end, change_times(trial.covariates)[subject])
        cause = cause[row] * (time == end[row])
        covariates = covariates_at(trial.covariates, subject[row], time, before=True)
        columns = self.coding.matrix(covariates)
        self.centre, self.spread = columns.mean(axis=0), columns.std(axis=0)
        self.times = np.unique(time[cause > 0])
        first, last = (np.searchsorted(self.times, ends, side="right") for ends in (entry, time))
        x = self._standardised(covariates)
        causes = range(1, len(study.event.causes or [""]) + 1)
        self.causes = [self._fit(x, first, last, cause == number) for number in causes]

    def _standardised(self, covariates: pd.DataFrame) -> Array:
        return (self.coding.matrix(covariates) - self.centre) / np.where(
            self.spread, self.spread, 1
        )

    def _fit(self, x: Array, first: Array, last: Array, failed: Array) -> tuple[Array, Array]:
        """The coefficients, and the baseline's jump at each event time."""
        size = len(self.times)
        events = np.bincount(last[failed] - 1, minlength=size)

        def at_risk(ratio: Array) -> Array:
            change = np.bincount(last, ratio, size + 1) - np.bincount(first, ratio, size + 1)
            return np.cumsum(change[::-1])[-2::-1].clip(1e-300)

        def loss(beta: Array) -> tuple[float, Array]:
            ratio = np.exp((x @ beta).clip(-50, 50))
            totals = at_risk(ratio)
            cumulative = np.r_[0, np.cumsum(events / totals)]
            value = events @ np.log(totals) - (x[failed] @ beta).sum()
            gradient = x.T @ (ratio * (cumulative[last] - cumulative[first]) - failed)
            return value + beta @ beta / _PRIOR_SD**2 / 2, gradient + beta / _PRIOR_SD**2

        beta = optimize.minimize(loss, np.zeros(x.shape[1]), jac=True).x
        return beta, events / at_risk(np.exp(x @ beta))

    def risks(self, covariates: pd.DataFrame, landmark: float, end: float) -> Array:
        """By cause and subject: the chance of it by `end`, if free of the event at the landmark."""
        known = after(covariates, np.full(len(covariates), landmark))
        patterns, subject = np.unique(self._standardised(known), axis=0, return_inverse=True)
        ratios = np.exp([patterns @ beta for beta, _ in self.causes])
        jumps = np.array([jumps for _, jumps in self.causes])
        jumps = jumps.T[(self.times > landmark) & (self.times <= end)]
        starts = np.arange(0, len(jumps), len(jumps) // _MOST_STEPS + 1)
        free, risks = np.ones(len(patterns)), np.zeros_like(ratios)
        for jump in np.add.reduceat(jumps, starts):
            hazards = jump[:, None] * ratios
            lost = -free * np.expm1(-(total := hazards.sum(axis=0)))
            risks += hazards * (lost / total)
            free -= lost
        return risks[:, subject]

"""The event's likelihood under every kind of censoring, and competing risks."""

import numpy as np
import pytensor.tensor as pt

from jointdyn.data.trial import Trial
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Term
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Tensor, Tensors, Tree
from jointdyn.study.parts import Event


class EventModel:
    def __init__(self, context: Context, event: Event, curves: dict[str, Curve]) -> None:
        self.causes = event.parts
        for cause in self.causes:
            cause.declare(context, curves)

    def log_survival(self, p: Tensors, b: Tensors, designs: Tree) -> Tensor:
        """Of being free of every cause."""
        pairs = zip(self.causes, designs, strict=True)
        return pt.add(*(cause.log_survival(p, b, design) for cause, design in pairs))

    def survival_designs(self, rows: Rows, resolution: float) -> Tree:
        return [cause.survival_design(rows, resolution) for cause in self.causes]

    def data(self, trial: Trial, resolution: int) -> Tree:
        """An episode adds its log survival at its end, less that at its start.

        A subject's first start is left to `events.entry`. Kinds of time that the trial lacks are
        left out, and so out of the graph.
        """
        assert trial.episodes is not None
        subject, start, stop, transition, free_until = (
            trial.episodes[column].to_numpy()
            for column in ("subject", "start", "stop", "transition", "free_until")
        )
        episodes = Rows.of(trial.covariates, subject, stop)
        free = free_until.clip(start, stop)
        survived, bounded = np.flatnonzero(free > 0), np.flatnonzero(free < stop)
        resumed = np.flatnonzero(trial.episodes["subject"].duplicated() & (start > 0))
        ends = episodes.at(
            np.r_[survived, bounded, resumed], np.r_[free[survived], stop[bounded], start[resumed]]
        )
        data: Tree = {"ends": self.survival_designs(ends, resolution), "subject": ends.subject}
        if len(ends) > len(survived):
            data["sign"] = np.repeat([1.0, 0.0, -1.0], [len(survived), len(bounded), len(resumed)])
        if len(bounded):
            # The interval that holds a transition may span several episodes.
            closes = transition[bounded] > 0
            data["interval"] = {
                "subject": subject[bounded[closes]],
                "number": np.cumsum(closes) - closes,
                "lower": np.searchsorted(survived, bounded),
                "has_lower": (free[bounded] > 0).astype(float),
                "upper": len(survived) + np.arange(len(bounded)),
            }
        if np.any(is_exact := (transition > 0) & (free_until == stop)):
            data["exact"] = []
            for number, part in enumerate(self.causes, start=1):
                ended = np.flatnonzero(is_exact & (transition == number))
                design = part.hazard_design(episodes.at(ended, stop[ended]))
                data["exact"].append({"subject": subject[ended], "design": design})
        return data

    def cause_terms(self, at: int, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        cause = self.causes[at]
        log_survival = cause.log_survival(p, b, data["ends"][at])
        terms = [
            Term(data["subject"], data["sign"] * log_survival if "sign" in data else log_survival)
        ]
        if interval := data.get("interval"):
            start = interval["has_lower"] * log_survival[interval["lower"]]
            pieces = log_survival[interval["upper"]] - start
            fall = pt.zeros_like(interval["subject"], "float64")[interval["number"]].inc(pieces)
            # Rounding can leave a mixture's survival flat, or rising, far in its left tail.
            terms.append(Term(interval["subject"], pt.log1mexp(pt.minimum(fall, -1e-300))))
        if "exact" in data:
            exact = data["exact"][at]
            terms.append(Term(exact["subject"], cause.log_hazard(p, b, exact["design"])))
        return terms

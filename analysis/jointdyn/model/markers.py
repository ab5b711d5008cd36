"""A marker: a mean and a family around it."""

import numpy as np
import pytensor.tensor as pt

from jointdyn.data.trial import Trial
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Term
from jointdyn.model.regression import Rows
from jointdyn.model.special import log_normal_density
from jointdyn.model.tensors import Tensor, Tensors, Tree
from jointdyn.study.parts import Marker


class MarkerModel:
    def __init__(self, context: Context, marker: Marker, earlier: dict[str, Curve]) -> None:
        self.name, self.curve, self.family = marker.name, marker.curve, marker.family
        self.curve.declare(context, earlier)
        self.family.declare(context, self.curve)
        # The label of the subject's log u, which is handled as one more effect.
        self.tail_effect = f"{self.name}.log_u" if self.family.has_subject_tails else None

    def data(self, trial: Trial) -> Tree:
        table = trial.measurements[self.name]
        rows = Rows.of(trial.covariates, table["subject"].to_numpy(), table["time"].to_numpy())
        outcome = self.family.data(table) | {"subject": rows.subject}
        return {"design": self.curve.design(rows), "outcome": outcome, "all": np.arange(len(trial))}

    def log_u(self, b: Tensors, design: Tree) -> Tensor:
        return b[self.tail_effect][design["subject"]] if self.tail_effect else 0.0

    def terms(self, p: Tensors, b: Tensors, data: Tree) -> list[Term]:
        mean = self.curve.value(p, b, data["design"])
        terms = self.family.terms(p, mean, self.log_u(b, data["design"]), data["outcome"])
        if self.tail_effect:
            # This ratio turns the stand-in into the true law of log u.
            log_u, sd = b[self.tail_effect], self.family.tail_sd(p)
            stand_in = log_normal_density(log_u / sd) - pt.log(sd)
            terms.append(Term(data["all"], self.family.log_u_density(p, log_u) - stand_in))
        return terms

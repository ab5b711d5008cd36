"""A subject's proneness to events, beyond what covariates and markers explain."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jointdyn.model.part import Effect, Maths, Part
from jointdyn.study.priors import law

if TYPE_CHECKING:
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Tensor, Tensors, Tree

FRAILTY = Effect("event", "frailty", 1.0)


class Frailty(Part):
    """What the frailty adds to one transition's log hazard, which is nothing if there is none."""

    def __init__(self, transition: Transition) -> None:
        self.depends_on = [FRAILTY.label] if transition.frailty_loading else []
        self.key = f"{transition.name}.frailty" if transition.frailty_loading == "free" else None

    def terms(self, maths: Maths) -> list[str]:
        loading = maths.coefficient(r"\lambda", self.key) + r"\," if self.key else ""
        return [loading + "v_i" for _ in self.depends_on]

    def write(self, maths: Maths) -> None:
        if self.depends_on and not self.key:
            sd = maths.name(r"\sigma_v", "event.sd(frailty)")
            maths.line(rf"v_i \sim N(0, {sd}^2)")
            maths.note("The frailty <i>v</i> is independent of any other random effect.")

    def declare(self, context: Context) -> None:
        if self.key:
            context.scalar(self.key, law("normal", 0, 2), "coefficient", 0.5)

    def design(self, rows: Rows) -> Tree:
        return {label: rows.subject for label in self.depends_on}

    def loadings(self, p: Tensors) -> Tensors:
        return {label: p[self.key] if self.key else 1.0 for label in self.depends_on}

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return sum(loading * b[x][design[x]] for x, loading in self.loadings(p).items())

"""The linear mixed model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from jointdyn.model.lazy import pt, regression
from jointdyn.model.means.base import Curve
from jointdyn.model.part import Effect, Maths, PartKeys, centre_terms, write_centres
from jointdyn.study.formulas import is_added_slope

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Rows
    from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree

_COURSES = {
    "constant": "1",
    "linear": "time",
    "quadratic": "time + I(time ** 2)",
    "cubic": "time + I(time ** 2) + I(time ** 3)",
}


class Linear(Curve):
    class Keys(PartKeys):
        why_unused = "only a linear mean uses it"

        fixed: str = "time"
        random: str = "time"
        courses: list[Literal["constant", "linear", "quadratic", "cubic"]] | None = None

    is_linear = True
    formula_keys = timed_keys = ("fixed", "random")
    effect_words: ClassVar = {"Intercept": "starting level of {}", "time": "slope of {}"}

    @property
    def centre_keys(self) -> tuple[str, ...]:
        return ("fixed",)

    def courses(self, *, is_covariate: bool) -> dict[str, dict[str, Any]]:
        stated = self.marker.courses
        return {
            course: {"fixed": _COURSES[course], "random": _COURSES[course], "courses": []}
            for course in (_COURSES if stated is None and is_covariate else stated or ())
        }

    def write(self, maths: Maths) -> None:
        fixed = [
            maths.coefficient(r"\beta", f"{self.name}.{column}") + maths.column(column)
            for column in maths.columns(f"{self.name}.fixed")
        ]
        random = [
            f"b_{{i{at}}}{maths.column(column)}"
            for at, column in enumerate(maths.columns(f"{self.name}.random"))
        ]
        maths.line("m_i(t) =", fixed + centre_terms(maths, self.marker.fixed) + random)
        write_centres(maths, self.marker.fixed, f"{self.name}.")

    def declare(self, context: Context, earlier: Mapping[str, Curve]) -> None:
        super().declare(context, earlier)
        name = self.name
        fixed, self.random = (
            regression.Columns(context, f"{name}.{key}", formula, times_of=name, window=self.window)
            for key, formula in (("fixed", self.marker.fixed), ("random", self.marker.random))
        )
        self.breaks = sorted({*fixed.coding.breaks, *self.random.coding.breaks})
        self.intercept = f"{name}.Intercept" if "Intercept" in fixed.names else None
        self.is_centred = self.intercept is not None and regression.declare_intercept(
            context,
            self.intercept,
            self.centre,
            2 * self.scale,
            self.centre,
            "the mean at the start, at average covariates",
        )
        self.fixed = regression.Regression(
            context, f"{name}.fixed", fixed, f"{name}.", 2 * self.scale
        )
        # The intercept's effect is at time 0, where slopes have carried it if visits start later.
        is_intercept = np.array(self.random.names) == "Intercept"
        carried = np.abs(self.random.centre / self.random.spread)[~is_intercept].sum()
        scales = 1.5 * self.scale * np.where(is_intercept, 1 + carried, 1 / self.random.spread)
        self.effects = [Effect(name, *pair) for pair in zip(self.random.names, scales, strict=True)]
        self.depends_on = [effect.label for effect in self.effects]
        carrier = f"{name}.Intercept" if is_intercept.any() else None
        noise = (self.scale / (8 if carrier else 2)) ** 2
        self.fixed.add_centres(
            context, self.scale, noise, [*filter(None, [self.intercept])], carrier
        )

    def settle(self, p: Tensors) -> None:
        if self.intercept and self.is_centred:
            p[self.intercept] = p[self.intercept] - self.fixed.at_centre(p)

    def linearised(self, trial: Trial, rows: Rows, values: Array) -> tuple[Array, Array, Arrays]:
        own = dict(zip(self.depends_on, self.random.matrix(rows).T, strict=True))
        return values, self.fixed.columns.matrix(rows), own

    def design(self, rows: Rows) -> Tree:
        """Every entry that is no index enters the value linearly."""
        columns = dict(zip(self.depends_on, self.random.matrix(rows).T, strict=True))
        constant = {"one": np.ones(len(rows))} | self.fixed.centres_design(rows)
        return {"subject": rows.subject} | constant | self.fixed.design(rows) | columns

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        random = [b[label][design["subject"]] * design[label] for label in self.depends_on]
        level = self.fixed.of_centres(p, b, design) + (p[self.intercept] if self.intercept else 0)
        return pt.add(level * design["one"], self.fixed.value(p, design), *random)

    def shared_design(self, effect: Effect, rows: Rows) -> Tree:
        """The covariate-by-time columns at time 1: what covariates add to a subject's slope."""
        chosen = [is_added_slope(name) for name in self.fixed.names]
        if effect.name != "time" or not any(chosen):
            return {}
        at_one = regression.Rows(rows.covariates, rows.subject, np.ones(len(rows)))
        return {key: x * np.array(chosen)[:, None] for key, x in self.fixed.design(at_one).items()}

    def shared_value(self, effect: Tensor, p: Tensors, design: Tree) -> Tensor:
        return effect + self.fixed.value(p, design) if self.fixed.key in design else effect

"""The mechanism of every nonlinear mean: an expression of parameters that differ by subject."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from jointdyn.errors import InputError
from jointdyn.model.counterfactual import seen_by
from jointdyn.model.lazy import association, pt, regression
from jointdyn.model.means import algebra
from jointdyn.model.means.algebra import INVERSES, Scope
from jointdyn.model.means.base import Curve
from jointdyn.model.part import Effect
from jointdyn.study.association import Link
from jointdyn.study.syntax import Name, literal, variables

if TYPE_CHECKING:
    from jointdyn.model.parameters import Context
    from jointdyn.model.regression import Regression, Rows
    from jointdyn.model.tensors import Arrays, Tensor, Tensors, Tree


class Nonlinear(Curve):
    """A parameter, on its link, is an intercept, plus a regression, plus any random effect."""

    # The expression, in the measurements' units, and the function that gives the modelled scale.
    tree: ast.expr
    outer: str
    # Each parameter's link, by its name in the expression.
    links: dict[str, str]

    @cached_property
    def labels(self) -> dict[str, str]:
        """After the marker's name, as in summary.csv."""
        return {x: x if link == "identity" else f"{link}_{x}" for x, link in self.links.items()}

    @cached_property
    def keys(self) -> dict[str, str]:
        return {name: f"{self.name}.{label}" for name, label in self.labels.items()}

    @cached_property
    def variables(self) -> list[str]:
        return [name for name in variables(self.tree) if name not in (*self.links, "time")]

    @property
    def effect_names(self) -> list[str]:
        return [*self.labels.values()]

    @property
    def has_mean(self) -> bool:
        """It has none if a lognormal rate can make it explode, and no logarithm undoes that."""
        if self.marker.transform in ("log", "log10") or self.marker.family.link == "logit":
            return True
        usual = dict.fromkeys(self.links, np.float64(0.7))
        leaves = (x for x in algebra.inside_out(self.tree) if algebra.is_match(x))
        known = dict.fromkeys([*self.variables, *map(algebra.key_of, leaves)], np.float64(1))
        known["time"] = np.float64(1 + max(algebra.corners(self.tree), default=0))
        lognormal = [x for x, link in self.links.items() if link == "log" and self.is_random(x)]
        with np.errstate(all="ignore"):
            return not any(
                np.isinf(self.scope(usual | {name: np.float64(far)}, known).value(self.tree))
                for name in lognormal
                for far in (-20, 20)
            )

    def is_random(self, name: str) -> bool:
        return self.labels[name] in self.effect_names

    def declare(self, context: Context, earlier: Mapping[str, Curve]) -> None:
        """A subclass goes on to declare each parameter's intercept, and then its variation."""
        super().declare(context, earlier)
        self.drivers = {name: earlier[name] for name in self.marker.inputs if name in earlier}
        self._scalings = context.facts["scalings"]
        kinks = (time for driver in self.drivers.values() for time in driver.breaks)
        self.breaks = sorted({*algebra.corners(self.tree), *kinks})
        driven = (label for driver in self.drivers.values() for label in driver.depends_on)
        self.effects, self.depends_on = [], [*dict.fromkeys(driven)]
        self.typical: dict[str, float] = {}
        self.centred: list[str] = []
        self.regressions: dict[str, Regression] = {}

    def declare_intercept(
        self, context: Context, name: str, mean: float, sd: float, start: float
    ) -> None:
        self.typical[name], meaning = start, "its value at average covariates"
        if regression.declare_intercept(context, self.keys[name], mean, sd, start, meaning):
            self.centred.append(name)

    def declare_variation(
        self, context: Context, name: str, formula: str, between: float, spread: float
    ) -> None:
        """The prior scales of its SD `between` subjects, and of the `spread` by a covariate."""
        key = self.keys[name]
        columns = regression.Columns(context, f"{key}.covariates", formula)
        self.regressions[name] = regression.Regression(
            context, f"{key}.covariates", columns, f"{key}:", spread
        )
        if self.is_random(name):
            self.effects.append(Effect(self.name, self.labels[name], between))
            self.depends_on.append(key)
        carrier = key if self.is_random(name) else None
        self.regressions[name].add_centres(context, between, (between / 8) ** 2, [key], carrier)

    def settle(self, p: Tensors) -> None:
        for name in self.centred:
            p[self.keys[name]] = p[self.keys[name]] - self.regressions[name].at_centre(p)

    def known(self, rows: Rows) -> Arrays:
        """Each covariate, or test of one, that the expression holds."""
        known, covariates = {}, {*self.variables} - {*self.drivers}
        table = seen_by(self.name, rows.covariates)
        for node in algebra.inside_out(self.tree):
            if isinstance(node, ast.Compare) and algebra.is_match(node):
                column, value = table[variables(node)[0]], literal(node.comparators[0])
                holds = column.astype(str) == str(value) if _is_factor(column) else column == value
                known[algebra.key_of(node)] = 1.0 * (holds.to_numpy() == _is_equality(node))
            elif isinstance(node, Name) and node.name in covariates:
                if _is_factor(column := table[node.name]):
                    raise InputError(
                        f"{self.name}.mean: {node.name} is a factor, and no number. Put it in a "
                        f'parameter\'s `fixed`, or test it, as in ({node.name} == "a level").'
                    )
                known[node.name] = column.to_numpy(float)
        return known

    def scaling(self, driver: str) -> tuple[float, float]:
        scaling = self._scalings.get(driver, {})
        return scaling.get("centre", 0.0), scaling.get("scale", 1.0)

    def recorded(self, driver: str, value: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
        """An earlier marker in its measurements' units, from its modelled scale."""
        marker = self.drivers[driver].marker
        return INVERSES[marker.transform](INVERSES[marker.family.link](centre + scale * value))

    def design(self, rows: Rows) -> Tree:
        design = {"subject": rows.subject, "time": rows.time, "known": self.known(rows)}
        for covariates in self.regressions.values():
            design |= covariates.design(rows) | covariates.centres_design(rows)
        design["drivers"] = {name: curve.design(rows) for name, curve in self.drivers.items()}
        design["scalings"] = {
            name: [np.full(len(rows), number) for number in self.scaling(name)]
            for name in self.drivers
            if name in self.variables
        }
        return design

    def own(self, name: str, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """What a row's subject adds to a parameter's intercept."""
        covariates, key = self.regressions[name], self.keys[name]
        value = covariates.value(p, design) + covariates.of_centres(p, b, design)
        return value + b[key][design["subject"]] if self.is_random(name) else value

    def linked(self, name: str, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """A parameter at each row, on its link."""
        return p[self.keys[name]] + self.own(name, p, b, design)

    def whole_value(self, effect: Effect) -> tuple[Regression, float]:
        name = next(name for name, key in self.keys.items() if key == effect.label)
        return self.regressions[name], self.typical[name]

    def scope(self, linked: Tensors, known: Tensors) -> Scope:
        values = {name: INVERSES[self.links[name]](x) for name, x in linked.items()}
        logs = {name: x for name, x in linked.items() if self.links[name] == "log"}
        return Scope(known | values, logs)

    def _moving(self, p: Tensors, b: Tensors, design: Tree) -> Tensors:
        """What the expression holds that changes with time."""
        return {"time": design["time"]} | {
            name: self.drivers[name].value(p, b, design["drivers"][name])
            for name in design["scalings"]
        }

    def _at(self, moving: Tensors, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        known = design["known"] | {"time": moving["time"]}
        for name, scaling in design["scalings"].items():
            known[name] = self.recorded(name, moving[name], *scaling)
        linked = {name: self.linked(name, p, b, design) for name in self.links}
        return self.scope(linked, known).through(self.outer, self.tree)

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return self._at(self._moving(p, b, design), p, b, design)

    @cached_property
    def _slopes(self) -> dict[str, Any]:
        slope = association.course_feature
        return {name: slope(Link("slope", name), x) for name, x in self.drivers.items()}

    def slope_design(self, rows: Rows) -> Tree:
        slopes = {name: feature.design(rows) for name, feature in self._slopes.items()}
        return self.design(rows) | {"slopes": slopes}

    def slope(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        """By the chain rule. A row's value depends on no other row's time."""
        moving = {name: pt.as_tensor(x).copy() for name, x in self._moving(p, b, design).items()}
        total = self._at(moving, p, b, design).sum()
        gradients: Any = pt.grad(total, [*moving.values()], disconnected_inputs="ignore")
        by_time, *by_markers = gradients
        slopes = (self._slopes[x].value(p, b, design["slopes"][x]) for x in design["scalings"])
        return sum((x * slope for x, slope in zip(by_markers, slopes, strict=True)), by_time)


def _is_factor(column: Any) -> bool:
    return column.dtype.kind not in "fi"


def _is_equality(node: ast.Compare) -> bool:
    return isinstance(node.ops[0], ast.Eq)

"""An expression's parameters in their natural units, and what a named curve derives from them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from jointdyn.model.lazy import pd, pt
from jointdyn.model.means import algebra
from jointdyn.study.formulas import formula_names

if TYPE_CHECKING:
    from jointdyn.model.means.expression import Expression
    from jointdyn.model.part import Fitted
    from jointdyn.model.tensors import Tensors, Tree

_MOST_LEVELS = 12


def table(curve: Expression, fitted: Fitted) -> pd.DataFrame:
    """For a subject with no random effects, at each level of each factor that moves the curve.

    The other covariates are at their averages.
    """
    tables, draws = [], len(next(iter(fitted.all_values.values())))
    for factor, level in [*_levels(curve, fitted.trial.covariates)] or [("", "")]:
        design = fitted.average_design(curve.name, np.zeros(1), {factor: level} if factor else {})
        found = fitted.at_average_effects(partial(_quantities, curve), design)
        names = [name for name in (*curve.parameters, *_derived(curve)) if name in found]
        values = np.hstack([np.broadcast_to(found[name], (draws, 1)) for name in names])
        known = curve.shape.parameters if curve.shape else {}
        about = {
            "marker": curve.name,
            "quantity": names,
            "meaning": [known[name].words if name in known else name for name in names],
            "factor": factor,
            "level": level if isinstance(level, str) else f"{level:g}",
        }
        tables.append(pd.DataFrame(about | fitted.bands(values)))
    return pd.concat(tables, ignore_index=True)


def _levels(curve: Expression, covariates: pd.DataFrame) -> Iterator[tuple[str, str | float]]:
    names = [name for formula in curve.formulas.values() for name in formula_names(formula)]
    for name in dict.fromkeys([*names, *curve.variables]):
        if name in curve.drivers:
            continue
        if (column := covariates[name]).dtype == "category":
            levels = column.cat.remove_unused_categories().cat.categories.tolist()
        else:
            levels = [0.0, 1.0] if {*column} == {0, 1} else []
        yield from ((name, level) for level in levels if len(levels) <= _MOST_LEVELS)


def _derived(curve: Expression) -> dict[str, str]:
    """They hold for parameters that are constant, and for the links that keep rates positive."""
    shape = curve.shape
    if not shape or curve.drivers:
        return {}
    usual = (x.link in ("level", curve.links[name]) for name, x in shape.parameters.items())
    return shape.derived if all(usual) else {}


def _quantities(curve: Expression, p: Tensors, b: Tensors, design: Tree) -> Tensors:
    linked = {name: curve.linked(name, p, b, design) + pt.zeros(1) for name in curve.parameters}
    scope = curve.scope(linked, design["known"])
    found = {name: scope.values[name] for name in linked}
    derived: Tensors = {}
    for name, text in _derived(curve).items():
        if text == "turn":
            then = design["known"] | {"time": next(iter(derived.values()))}
            derived[name] = curve.scope(linked, then).value(curve.tree)
        else:
            derived[name] = scope.value(algebra.read(text))
    return found | derived

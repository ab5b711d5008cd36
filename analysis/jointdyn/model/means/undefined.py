"""Which part of an expression fails on a trial, at its parameters' typical values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from jointdyn.model.lazy import regression
from jointdyn.model.means import algebra
from jointdyn.study.association import links_of
from jointdyn.study.messages import listing, nearest
from jointdyn.study.syntax import literal, variables

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.means.expression import Expression
    from jointdyn.model.regression import Rows
    from jointdyn.study.schema import Study

_GRID_POINTS = 24
_MOST_SDS_AWAY = 50


def problems(curve: Expression, trial: Trial, study: Study) -> Iterator[str]:
    table, everyone = trial.measurements[curve.name], np.arange(len(trial))
    visits = regression.Rows.of(trial.covariates, *table[["subject", "time"]].to_numpy().T)
    # Time 0 is left to the visits: a concentration starts at 0, and its logarithm still serves.
    end = max(table["time"].max(), 0 if trial.episodes is None else trial.episodes["stop"].max())
    times = np.linspace(0, 1, _GRID_POINTS + 1)[1:] ** 2 * end
    follow_up = regression.Rows.of(
        trial.covariates, np.repeat(everyone, len(times)), np.tile(times, len(trial))
    )
    with np.errstate(all="ignore"):
        faults = [*_bad_tests(curve, trial, study), *_not_finite(curve, trial, visits, "a visit")]
        if end > 0 and not faults:
            faults += _not_finite(curve, trial, follow_up, "a time in the follow-up")
        yield from (f"mean: {fault}" for fault in faults or _far_off(curve, visits))
    for link in links_of(study.event.terms if study.event else []):
        is_change = link.marker == curve.name and not (link.effect or link.is_level)
        if is_change and "time" not in curve.names and not curve.drivers:
            yield f"mean: it does not change with time, so {link.plain} is 0. Remove that term."


def _bad_tests(curve: Expression, trial: Trial, study: Study) -> Iterator[str]:
    from jointdyn.data.grid import plain_name  # Planning must not import pandas.

    names_ids = "ids would be stored with the fit. Use a covariate."
    if plain_name(study.data.id) in map(plain_name, {*curve.variables} - {*curve.drivers}):
        yield names_ids
        return
    for node in algebra.inside_out(curve.tree):
        if isinstance(node, ast.Compare) and algebra.is_match(node):
            name, value = variables(node)[0], literal(node.comparators[0])
            if (column := trial.covariates[name]).nunique() == len(trial):
                yield names_ids
            elif column.dtype != "category":
                if isinstance(value, str):
                    yield f"{name} is a number, and {value!r} a text. Remove the quotation marks."
            elif str(value) not in column.cat.categories:
                yield f"{name} has no level {value!r}. {nearest(str(value), column.cat.categories)}"


def _typical(curve: Expression) -> str:
    values = (algebra.INVERSES[curve.links[name]](x) for name, x in curve.typical.items())
    return ", ".join(f"{name} = {x:.3g}" for name, x in zip(curve.typical, values, strict=True))


def _scope(curve: Expression, rows: Rows) -> algebra.Scope:
    linked = {name: np.float64(x) for name, x in curve.typical.items()}
    return curve.scope(linked, curve.stand_ins(rows))


def _not_finite(curve: Expression, trial: Trial, rows: Rows, where: str) -> Iterator[str]:
    scope = _scope(curve, rows)
    parts = [(node, "identity") for node in algebra.inside_out(curve.tree)]
    for node, function in [*parts, (curve.tree, curve.outer)]:
        bad = np.broadcast_to(~np.isfinite(scope.through(function, node)), len(rows))
        if bad.any():
            part, remedy = ast.unparse(node), "Is there a 0 under a division or a logarithm?"
            if function != "identity":
                part = f"the {function} of the mean"
                remedy = (
                    "Keep the mean in range with links, remove `transform`, or leave out such "
                    "visits with `where`, as in `where: time > 0`."
                )
            yield (
                f"{part} is not finite at {where}, first at time {rows.time[bad].min():.4g}, for "
                f"subject {listing(trial.ids[np.unique(rows.subject[bad])])}, given "
                f"{_typical(curve)}. {remedy}"
            )
            return


def _far_off(curve: Expression, visits: Rows) -> Iterator[str]:
    mean = _scope(curve, visits).through(curve.outer, curve.tree)
    if np.mean(np.abs(mean - curve.centre)) > _MOST_SDS_AWAY * curve.scale:
        yield (
            f"given {_typical(curve)}, it is nowhere near the measurements. Give each parameter a "
            "`typical` value in the units of the data and their times."
        )

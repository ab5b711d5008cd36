"""Delayed entry: a late entrant is one of those who lasted until then, whatever their effects.

So their likelihood is divided by E[S(entry)], an integral over the effects of one over time. That
is too dear to take for everyone in every gradient. It is smooth in the entry time and the
covariates, so it is taken for a few anchors among the subjects, and interpolated for the rest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product

import numpy as np
import pytensor.tensor as pt
from numpy.polynomial import chebyshev
from scipy import linalg, special
from scipy.stats import qmc

from jointdyn.data.paths import known_at
from jointdyn.inference.backend.jit import vectorized
from jointdyn.model.events.likelihood import EventModel
from jointdyn.model.part import Term
from jointdyn.model.regression import Rows
from jointdyn.model.special import log_sum_exp
from jointdyn.model.tensors import Array, Tensor, Tensors, Tree, leaves

MOST_GRID_AXES, _MOST_HERMITE_NODES = 4, 10
_WIDENING, _STEP = 1.3, 0.01
# Logs are interpolated, being nearly linear in log time and covariates. This keeps them finite.
_FLOOR = 1e-5
_KERNEL_WIDTH, _ROUNDING = 5.0, 1e-11


@dataclass(frozen=True)
class EntryRule:
    """The most anchors, the `resolution` over time, and the nodes along each axis of the effects.

    The log cumulative hazard is far smoother in the effects than survival is. With `probes`, it is
    found at only so many points of each axis. The last of `nodes` serves for any further axes.
    `scattered` points take the grid's place, and are about as good in every direction.
    """

    anchors: int = 64
    resolution: float = 1
    nodes: Sequence[int] = (14, 10, 5)
    probes: int = 0
    scattered: int = 0

    def counts(self, axes: int) -> list[int]:
        return [*self.nodes, *[self.nodes[-1]] * axes][:axes]


# What a fit starts with. The default is for a model that no fit has chosen a rule for.
ROUGH = EntryRule(12, 0.5, scattered=64)


def entry_data(event: EventModel, late: Rows, size: int, group: Array, rule: EntryRule) -> Tree:
    """`late` has the entrants at their entry, and `group` says whose effects share their SDs.

    `size` counts the effects that the event depends on. With none, each entrant is exact.
    """
    if not size:
        designs = event.survival_designs(late, rule.resolution)
        return {"subject": late.subject, "designs": designs, "nodes": np.zeros((0, 1))}
    anchors, interpolation = np.arange(len(late)), np.eye(min(len(late), rule.anchors))
    if len(late) > rule.anchors:
        past = known_at(late.covariates, late.time * (1 - 1e-6))
        points = _coordinates(event, replace(late, covariates=past, subject=group))
        anchors, interpolation = _interpolation(points, rule.anchors)
    rows = replace(late.at(anchors, late.time[anchors]), subject=np.arange(len(anchors)))
    return _normal_rule(size, rule) | {
        "subject": late.subject,
        "group": group[anchors],
        "designs": event.survival_designs(rows, rule.resolution),
        "interpolation": interpolation,
    }


def entry_term(event: EventModel, p: Tensors, root: Tensors, size: int, entry: Tree) -> Term:
    """`root` has each effect's loadings on the `size` standard normals, by normal and anchor."""
    # One design serves every node, so memory does not go as nodes by columns by anchors.
    one: Tensors = {label: pt.dvector() for label in root}
    log_survival = event.log_survival(p, one, entry["designs"])

    def at(nodes: Tensor, shift: Tensor) -> Tensor:
        effects = {one[k]: pt.dot(nodes.T, x) + (shift * x).sum(axis=0) for k, x in root.items()}
        return vectorized(log_survival, effects)

    shift = _survivors(at(pt.constant(_STEP * np.eye(size, size + 1, 1)), 0.0))
    by_node = at(entry["nodes"], shift)
    if "to_grid" in entry:
        by_node = -pt.exp(pt.dot(entry["to_grid"], pt.log(-by_node)))
    tilt = pt.dot(entry.get("grid", entry["nodes"]).T, shift) + (shift * shift).sum(axis=0) / 2
    at_anchors = -log_sum_exp(pt.log(entry["weights"])[:, None] - tilt + by_node)
    interpolated = pt.dot(entry["interpolation"], pt.log(pt.maximum(at_anchors, 0) + _FLOOR))
    return Term(entry["subject"], pt.exp(interpolated) - _FLOOR)


def _survivors(log_survival: Tensor) -> Tensor:
    """Roughly the mode of the survivors' standard normals, from 0 and a step along each axis.

    The nodes follow it. If all of them died, the correction would grow without bound.
    """
    log_hazard = pt.log(1e-8 - log_survival)
    slope = (log_hazard[1:] - log_hazard[0]) / _STEP
    square = (slope * slope).sum(axis=0) + 1e-12
    # With a log hazard that is linear in them, the mode is at Lambert's W of square times hazard.
    x = pt.softplus(log_hazard[0] + pt.log(square))
    return -slope / square * x * (1 - pt.log1p(x) / (2 + x))


def _normal_rule(size: int, rule: EntryRule) -> Tree:
    """For an expectation under N(0, I): the `nodes` (size by count) at which to find the hazard.

    The weights are theirs, or those of the finer `grid` to which `to_grid` interpolates.
    """
    if rule.scattered or size > MOST_GRID_AXES:
        wanted = rule.scattered // 2 or 2 * size * rule.nodes[0]
        count = 2 ** max(size, wanted - 1).bit_length()
        half = special.ndtri(qmc.Sobol(size, seed=0).random(count)).T
        half = np.linalg.solve(np.linalg.cholesky(half @ half.T / count), half)
        # Wider points reach the few who survive a high hazard.
        x = np.hstack([half, -half]) * (_WIDENING if rule.scattered else 1)
        weights = special.softmax((np.hstack([half, half]) ** 2 - x * x).sum(axis=0) / 2)
        return {"nodes": x, "weights": weights}
    counts = rule.counts(size)
    axes = [_axis(count) for count in counts]
    weights = _grid([weight for _, weight in axes]).prod(axis=0)
    matters = weights >= 0.99 * weights.max() * np.exp(-(_reach(max(counts)) ** 2) / 2)
    found = {"weights": weights[matters] / weights[matters].sum()}
    grid = _grid([x for x, _ in axes])[:, matters]
    if not rule.probes:
        return found | {"nodes": grid}
    probes, matrices = zip(*(_probes(x, rule.probes) for x, _ in axes), strict=True)
    to_grid = reduce(np.kron, matrices)[matters]
    return found | {"nodes": _grid(probes), "grid": grid, "to_grid": to_grid}


def _reach(count: int) -> float:
    """A finer rule reaches further, so that refining shows what the far nodes were worth."""
    return math.sqrt(7 * math.log(count + 2))


def _axis(count: int) -> tuple[Array, Array]:
    """Survival falls like a step in an effect that acts strongly, and even nodes suit that best."""
    if count <= _MOST_HERMITE_NODES:
        return np.polynomial.hermite_e.hermegauss(count)
    x = np.linspace(-_reach(count), _reach(count), count)
    return x, np.exp(-x * x / 2)


def _probes(x: Array, count: int) -> tuple[Array, Array]:
    """Chebyshev's points over the span of `x`, and the matrix from values there to those at x."""
    if count >= len(x):
        return x, np.eye(len(x))
    unit, basis = chebyshev.chebpts1(count), partial(chebyshev.chebvander, deg=count - 1)
    return x[-1] * unit, basis(x / x[-1]) @ np.linalg.inv(basis(unit))


def _grid(axes: Sequence[Array]) -> Array:
    return np.array([*product(*axes)]).T


def _coordinates(event: EventModel, rows: Rows) -> Array:
    """By row: its time, and all that tells its hazard from another's at the same times."""
    count, everyone = len(rows), np.arange(len(rows))
    designs = [
        cause.hazard_design(rows.at(everyone, np.full(count, time)))
        for time in np.quantile(rows.time, [0.1, 0.5, 0.9])
        for cause in event.first_exits
    ]
    columns, labels = [], [rows.subject]
    for path, array in leaves(designs).items():
        if ":strata:" in path:
            labels.append(np.isin(everyone, array))
        elif path.endswith(":centre") and array.size % count == 0:
            labels.append(array.ravel()[:count])
        elif array.size % count == 0:
            columns.append(np.asarray(array, float).reshape(-1, count))
    groups = np.vstack([np.unique(x)[:, None] == x for x in np.unique(labels, axis=0)])
    # Most columns repeat one another.
    axes, sizes, _ = linalg.svd(_standardised(np.vstack([*columns, groups])), full_matrices=False)
    times = _standardised(np.stack([rows.time, np.log(rows.time)]))
    return np.hstack([times, 0.5 * np.sqrt(count) * axes[:, sizes > 1e-6]])


def _standardised(columns: Array) -> Array:
    """Transposed, and without those that do not vary."""
    varying = columns[np.ptp(columns, axis=1) > 1e-9 * np.abs(columns).max(axis=1)].T
    return (varying - varying.mean(axis=0)) / varying.std(axis=0)


def _interpolation(points: Array, most: int) -> tuple[Array, Array]:
    """Anchors, and the matrix from their values to all. Each is the worst served by those before.

    This is the pivoted Cholesky factor of a wide Matérn kernel, which acts as a smooth spline.
    """
    factor, unexplained = np.zeros((len(points), most)), np.ones(len(points))
    anchors: list[int] = []
    while (at := len(anchors)) < most and unexplained.max() > _ROUNDING:
        anchors.append(anchor := int(unexplained.argmax()))
        r = np.linalg.norm(points - points[anchor], axis=1) / _KERNEL_WIDTH
        column = (1 + r + r * r / 3) * np.exp(-r) - factor[:, :at] @ factor[anchor, :at]
        factor[:, at] = column / np.sqrt(unexplained[anchor])
        unexplained -= factor[:, at] ** 2
    factor = factor[:, : len(anchors)]
    matrix = linalg.solve_triangular(factor[anchors].T, factor.T).T
    return np.array(anchors), matrix + (1 - matrix.sum(axis=1, keepdims=True)) / len(anchors)

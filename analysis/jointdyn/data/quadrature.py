"""Integrals and slopes over time, as weighted sums of points that keep clear of a curve's kinks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jointdyn.study.association import Link

Floats = NDArray[np.float64]

_NODES, _NODES_A_PIECE, _NODES_BETWEEN = 12, 4, 6


def unit_rule(nodes: int, power: int = 2) -> tuple[Floats, Floats]:
    """Gauss-Legendre on (0, 1) in a root of time, since courses and hazards start fastest."""
    x, weights = np.polynomial.legendre.leggauss(nodes)
    root = (x + 1) / 2
    return root**power, weights / 2 * power * root ** (power - 1)


def piece_rule(cuts: Floats, resolution: float) -> tuple[Floats, Floats]:
    count = round(resolution * (_NODES_A_PIECE if cuts.shape[1] else _NODES))
    return unit_rule(count, 1 + max(int(resolution), 1))


def between_rule(resolution: float) -> tuple[Floats, Floats]:
    """Closer at both ends, where one hazard and then the next may start steeply."""
    x, weights = unit_rule(round(resolution * _NODES_BETWEEN), 1)
    return x * x * (3 - 2 * x), weights * 6 * x * (1 - x)


def integral_points(
    starts: Floats, ends: Floats, cuts: Floats, rule: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Floats]:
    """Nodes for each row's integral, by `rule` between its `cuts`: the row, time and weight."""
    edges = np.sort(np.column_stack([starts, cuts, ends]).clip(starts[:, None], ends[:, None]))
    row, piece = np.nonzero(np.diff(edges) > 0)
    start, width = edges[row, piece, None], np.diff(edges)[row, piece, None]
    nodes, weights = rule
    return np.repeat(row, len(nodes)), (start + width * nodes).ravel(), (width * weights).ravel()


def feature_points(
    link: Link, time: Floats, step: float, breaks: Sequence[float]
) -> tuple[list[Floats], Floats]:
    """The times and weights of the points on a curve whose sum is this feature at each `time`.

    There is a weight for each point, or for each point and time. A curve may not exist before time
    0, so lags and windows stop there.
    """
    time = np.maximum(time - link.lag, 0) if link.lag else time
    start = np.maximum(time - (link.over or np.inf), 0)
    match link.kind:
        case "change":
            return [start, time], np.array([-1.0, 1.0])
        case "slope" if link.over:
            after = np.maximum(time, start + step)
            return [start, after], np.array([[-1], [1]]) / (after - start)
        case "slope":
            # An event at a visit follows the line that led to it.
            after = np.maximum(time if breaks else time + step / 2, step)
            return [after - step, after], np.array([-1, 1]) / step
        case "acceleration":
            middle = np.maximum(time, step := 25 * step)
            return [middle - step, middle, middle + step], np.array([1, -2, 1]) / step**2
        case "area":
            nodes, weights = unit_rule(_NODES_A_PIECE if breaks else _NODES)
            length = np.maximum(time - start, 1e-200)
            if not breaks:
                return [start + length * node for node in nodes], weights
            edges = ((np.array([0, *breaks, np.inf])[:, None] - start) / length).clip(0, 1)
            starts, widths = edges[:-1, None], np.diff(edges, axis=0)[:, None]
            points = start + length * (starts + widths * nodes[:, None])
            return list(np.concatenate(points)), np.concatenate(widths * weights[:, None])
    return [time], np.ones(1)

"""Integrals and slopes over time, as weighted sums of points that keep clear of a curve's kinks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from jointdyn.study.association import Link

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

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


def pieces_of(starts: Floats, ends: Floats, cuts: Floats) -> tuple[Indices, Floats, Floats]:
    """Each row's span between its `cuts`: the row, start and end of every piece."""
    edges = np.sort(np.column_stack([starts, cuts, ends]).clip(starts[:, None], ends[:, None]))
    row, piece = np.nonzero(np.diff(edges) > 0)
    return row, edges[row, piece], edges[row, piece + 1]


def integral_points(
    starts: Floats, ends: Floats, cuts: Floats, rule: tuple[Floats, Floats]
) -> tuple[Indices, Floats, Floats]:
    """Nodes for each row's integral, by `rule` between its `cuts`: the row, time and weight."""
    row, start, end = pieces_of(starts, ends, cuts)
    (nodes, weights), width = rule, (end - start)[:, None]
    times = start[:, None] + width * nodes
    return np.repeat(row, len(nodes)), times.ravel(), (width * weights).ravel()


def later_points(
    starts: Floats, ends: Floats, origins: Floats, cuts: Floats, resolution: float
) -> tuple[Indices, Floats, Floats]:
    """The same for many short pieces, in a root of the time since an earlier origin.

    A piece has nodes by its share of that span, so a subject's changes add few.
    """
    row, start, end = pieces_of(starts, ends, cuts)
    power, origin = 1 + max(int(resolution), 1), origins[row]
    low, high, whole = ((x - origin) ** (1 / power) for x in (start, end, ends[row]))
    counts = np.round(resolution * (2 + np.ceil((_NODES - 2) * (high - low) / whole))).astype(int)
    found = [(row[:0], start[:0], start[:0])]
    for count in np.unique(counts):
        own, rule = np.flatnonzero(counts == count), unit_rule(count, 1)
        at, root, weight = integral_points(low[own], high[own], np.zeros((len(own), 0)), rule)
        time = origin[own[at]] + root**power
        found.append((row[own[at]], time, weight * power * root ** (power - 1)))
    rows, times, weights = map(np.concatenate, zip(*found, strict=True))
    return rows, times, weights


def feature_points(
    link: Link, time: Floats, step: float, breaks: Sequence[float], changes: Floats | None = None
) -> tuple[list[Floats], Floats]:
    """The times and weights of the points on a curve whose sum is this feature at each `time`.

    There is a weight for each point, or for each point and time. A curve may not exist before time
    0, so lags and windows stop there. `changes` has each row's own jumps.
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
            is_cut = bool(breaks) or changes is not None
            nodes, weights = unit_rule(_NODES_A_PIECE if is_cut else _NODES)
            length = np.maximum(time - start, 1e-200)
            if not is_cut:
                return [start + length * node for node in nodes], weights
            edges = ((np.array([0, *breaks, np.inf])[:, None] - start) / length).clip(0, 1)
            if changes is not None:
                # Thirds leave as many nodes to a subject with no change as they would have had.
                own = np.vstack([(changes.T - start) / length, np.outer([1, 2], length > 0) / 3])
                edges = np.vstack([edges, own]).clip(0, 1)
                edges[1:][edges[1:] == 0] = 1
                edges = np.sort(edges, axis=0)
                edges = edges[: (edges < 1).sum(axis=0).max(initial=1) + 1]
            starts, widths = edges[:-1, None], np.diff(edges, axis=0)[:, None]
            points = start + length * (starts + widths * nodes[:, None])
            return list(np.concatenate(points)), np.concatenate(widths * weights[:, None])
    return [time], np.ones(1)

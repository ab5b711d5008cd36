"""Survival and cumulative incidence given the effects, for any event model."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.base import Cause
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Arrays, as_arrays

# Integrals take steps of at most this share of their span, in the square root of time.
_LONGEST_STEP = 1 / 12
_NODES = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
_EARLIEST, _MOST_HAZARD = 1e-200, 1e12


def crossed(covariates: pd.DataFrame, times: Array) -> Rows:
    """Each subject at the times in their row of `times`, subject after subject."""
    subject = np.repeat(np.arange(len(times)), times.shape[1])
    return Rows.of(covariates, subject, times.ravel())


class Incidence:
    """Each subject is free of the event at the first of their `times`, which never decrease.

    Of a model of histories, it takes the causes that are `first_exits`.
    """

    def __init__(self, evaluator: Evaluator, covariates: pd.DataFrame, times: Array) -> None:
        assert evaluator.model.event is not None
        self.evaluator, causes = evaluator, evaluator.model.event.first_exits
        grid, self.wanted = times, np.broadcast_to(np.arange(times.shape[1]), times.shape)
        if len(causes) > 1 or causes[0].needs_quadrature:
            breaks = [time for cause in causes for time in cause.breaks()]
            changes = np.hstack([cause.changes(covariates) for cause in causes])
            grid, self.wanted = _refined(times, breaks, changes)
        self.steps = [self._steps(cause, covariates, grid) for cause in causes]

    def _steps(self, cause: Cause, covariates: pd.DataFrame, grid: Array) -> Callable[..., Array]:
        """A function of a draw: one cause's cumulative hazard over each step of the grid."""
        evaluator, at = self.evaluator, self.evaluator.model.causes.index(cause)
        if not cause.needs_quadrature:
            design = as_arrays(cause.survival_design(crossed(covariates, grid.clip(_EARLIEST)), 1))
            log_survival = evaluator.of(cause.log_survival)
            return lambda p, effects: (
                -np.diff(log_survival(p, effects, design).reshape(grid.shape).clip(-_MOST_HAZARD))
            )
        roots = np.sqrt(grid)
        widths = np.diff(roots)[:, None]
        nodes = roots[:, None, :-1] + widths * _NODES[:, None]
        weights = widths * nodes
        rows = crossed(covariates, (nodes**2).reshape(len(grid), -1).clip(_EARLIEST))
        design = as_arrays(cause.hazard_design(rows))

        def integrate(p: Arrays, effects: Array) -> Array:
            log_hazard = evaluator.log_hazard(at, p, effects, design).reshape(nodes.shape)
            return (np.exp(np.minimum(log_hazard, 600)) * weights).sum(axis=1)

        return integrate

    def _fine_steps(self, p: Arrays, effects: Array) -> Array:
        return np.array([cause(p, effects) for cause in self.steps]).clip(0, _MOST_HAZARD)

    def increments(self, p: Arrays, effects: Array) -> Array:
        """The cumulative hazard between neighbouring times, by cause, subject and step."""
        totals = np.pad(np.cumsum(self._fine_steps(p, effects), axis=2), ((0, 0), (0, 0), (1, 0)))
        return np.diff(np.take_along_axis(totals, self.wanted[None], axis=2))

    def __call__(self, p: Arrays, effects: Array) -> Array:
        """By curve, subject and time: survival, then each competing cause's incidence."""
        steps = self._fine_steps(p, effects)
        total = steps.sum(axis=0)
        curves = np.zeros((1 + len(steps) * (len(steps) > 1), len(total), total.shape[1] + 1))
        np.cumsum(-total, axis=1, out=curves[0, :, 1:])
        np.exp(curves[0], out=curves[0])
        if len(steps) > 1:
            # Those lost in a step are shared out by the causes' hazards in it.
            lost = -np.diff(curves[0]) / total.clip(1e-300)
            np.cumsum(lost * steps, axis=2, out=curves[1:, :, 1:])
        return np.take_along_axis(curves, self.wanted[None], axis=2)


def _refined(times: Array, breaks: list[float], changes: Array) -> tuple[Array, Array]:
    """A finer grid that also holds the hazard's jumps, and where each time is in it."""
    roots = np.sqrt(times)
    shares = np.diff(roots) / (roots[:, -1:] - roots[:, :1]).clip(_EARLIEST)
    between = [
        (roots[:, at] + part / parts * (roots[:, at + 1] - roots[:, at])) ** 2
        for at, parts in enumerate(np.ceil(shares.max(axis=0) / _LONGEST_STEP).astype(int))
        for part in range(1, parts)
    ]
    jumps = [np.full(len(times), time) for time in breaks]
    # Only the changes that fall inside a row's span, and each once.
    own = np.sort(np.where((changes > times[:, :1]) & (changes < times[:, -1:]), changes, np.inf))
    own[:, 1:][own[:, 1:] == own[:, :-1]] = np.inf
    own.sort()
    jumps += list(own.T[np.isfinite(own).any(axis=0)])
    grid = np.column_stack([times, *between, *jumps]).clip(times[:, :1], times[:, -1:])
    order = np.argsort(grid, axis=1, kind="stable")
    return np.take_along_axis(grid, order, axis=1), np.argsort(order, axis=1)[:, : times.shape[1]]

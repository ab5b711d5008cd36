"""Survival, states and expected events given the effects, for any event model."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from jointdyn.data.quadrature import unit_rule
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.base import Cause
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.forward import AGES, GapHazard, Hazard, forward
from jointdyn.model.regression import Rows
from jointdyn.model.standing import standing_in
from jointdyn.model.tensors import Array, Arrays, as_arrays

# Integrals take steps of at most this share of their span, in the square root of time. Where one
# move follows another within a step, the error is of a lower order, so the steps are shorter.
_LONGEST_STEP, _LONGEST_WITH_MOVES = 1 / 12, 1 / 18
_NODES = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
_STEPS_UNSEEN, _HALVINGS = 4, 30
_EARLIEST, _MOST_HAZARD = 1e-200, 1e12


def crossed(covariates: pd.DataFrame, times: Array) -> Rows:
    """Each subject at the times in their row of `times`, subject after subject."""
    subject = np.repeat(np.arange(len(times)), times.shape[1])
    return Rows.of(covariates, subject, times.ravel())


def longest_step(scheme: Scheme) -> float:
    renews = any(map(scheme.renews, range(len(scheme.transitions))))
    return _LONGEST_WITH_MOVES if scheme.has_states or renews else _LONGEST_STEP


class Incidence:
    """Each subject is still followed at the first of their `times`, which never decrease.

    `standing` says where their history has left them. Without it, they have had no event.
    With `first_events`, each cause that repeats also has the incidence of its next event.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        covariates: pd.DataFrame,
        times: Array,
        standing: pd.DataFrame | None = None,
        first_events: bool = False,
    ) -> None:
        self.evaluator, self.covariates, causes = evaluator, covariates, evaluator.model.causes
        self.scheme = scheme = Scheme.of_parts(causes)
        self.stopped = {x: scheme.stopped_at(x) for x in scheme.repeating if first_events}
        self.names = scheme.names + [f"incidence({cause})" for cause in self.stopped]
        if standing is None:
            standing = standing_in(scheme, np.zeros(len(times), int), times[:, 0])
        self.standing, asked = standing, times.shape[1]
        known, seen = (standing[[key]].to_numpy() for key in ("known", "seen"))
        if has_unseen := (known < times[:, :1]).any():
            before = known + (seen - known) * np.arange(_STEPS_UNSEEN) / _STEPS_UNSEEN
            times = np.hstack([before, seen, times])
        self.grid, wanted = times, np.broadcast_to(np.arange(times.shape[1]), times.shape)
        renews = [scheme.renews(at) for at in range(len(causes))]
        if len(causes) > 1 or causes[0].needs_quadrature or any(renews):
            origins = np.where(renews, np.inf, 0)[:, None]  # A gap clock's knots have no one time.
            breaks = {t for x, at in zip(causes, origins, strict=True) for t in x.cuts(at)[0]}
            changes = np.hstack([cause.changes(covariates) for cause in causes])
            longest = longest_step(scheme)
            self.grid, wanted = _refined(times, sorted(breaks - {np.inf}), changes, longest)
        self.wanted, states = wanted[:, -asked:], np.arange(len(scheme.states))[:, None]
        self.start, self.allowed = 1.0 * (states == standing["state"].to_numpy()), None
        if has_unseen:
            found = standing["found"].to_numpy()
            self.allowed = ((found < 0) | (found == states))[:, None] | (self.grid[:, 1:] < seen).T

    @cached_property
    def _hazards(self) -> list[Callable[..., Hazard]]:
        return [
            self._gap_steps(cause) if self.scheme.renews(at) else self._steps(cause)
            for at, cause in enumerate(self.evaluator.model.causes)
        ]

    @cached_property
    def _first_exits(self) -> list[Callable[..., Array]]:
        assert self.evaluator.model.event is not None
        return [self._steps(cause) for cause in self.evaluator.model.event.first_exits]

    def _steps(self, cause: Cause) -> Callable[..., Array]:
        """A function of a draw: the cumulative hazard by step and row, on a clock from time 0."""
        if cause.needs_quadrature:
            return self._integrals(cause)
        rows = crossed(self.covariates, self.grid.clip(_EARLIEST))
        design = as_arrays(cause.survival_design(rows, 1))
        at = self.evaluator.model.causes.index(cause)

        def steps(p: Arrays, effects: Array) -> Array:
            total = self.evaluator.log_survival(at, p, effects, design).reshape(self.grid.shape)
            return np.ascontiguousarray(-np.diff(total.clip(-_MOST_HAZARD)).T).clip(0)

        return steps

    def _integrals(self, cause: Cause, clock: float | None = None) -> Callable[..., Array]:
        """The same by quadrature. With its clock stopped, the hazard's average over each step."""
        roots = np.sqrt(self.grid.T)
        widths = np.diff(roots, axis=0)
        nodes = (roots[:-1] + widths * _NODES[:, None, None]).clip(np.sqrt(_EARLIEST))
        weights = nodes / nodes.sum(axis=0) if clock else widths * nodes
        subject = np.broadcast_to(np.arange(len(self.grid)), nodes.shape)
        rows = Rows.of(self.covariates, subject.ravel(), nodes.ravel() ** 2)
        rows = replace(rows, origin=rows.time - clock) if clock else rows
        design, at = as_arrays(cause.hazard_design(rows)), self.evaluator.model.causes.index(cause)

        def integrate(p: Arrays, effects: Array) -> Array:
            log_hazard = self.evaluator.log_hazard(at, p, effects, design).reshape(nodes.shape)
            total = np.einsum("nkr,nkr->kr", np.exp(np.minimum(log_hazard, 600)), weights)
            return np.minimum(total, _MOST_HAZARD)

        return integrate

    def _gap_steps(self, cause: Cause) -> Callable[..., GapHazard]:
        """In every model, a subject's hazard is a function of the clock times one of the time."""
        model, origin = self.evaluator.model, self.standing[cause.name].to_numpy()
        first = np.arange(len(origin))
        kind: Array | slice = slice(None)
        if not any(x.labels for acts_on, x in cause.predictors().items() if acts_on != "hazard"):
            # Rows then differ by a factor, and most share their baseline.
            strata = [pd.factorize(self.covariates[x])[0] for x in cause.strata.columns]
            keys = np.column_stack([self.grid, origin, *strata])
            _, first, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
            kind = places if len(first) > 1 else kind
        grid, steps = self.grid[first].T, self.grid.shape[1] - 1
        widths, (ages, shares) = np.diff(grid, axis=0), unit_rule(2)
        # Each cohort's clock at each later time: the first's, and two stand-ins for each other's.
        time, cohort = np.tril_indices(steps)
        newest = np.flatnonzero(time == cohort)
        since = grid[time + 1] - grid[cohort + 1] + ages[:, None, None] * widths[cohort]
        clocks = [(grid - origin[first]).clip(0), *since, *(AGES[:, None, None] * widths)]
        reference = model.time_scale / 4
        baseline = _gap_baseline(self.evaluator, cause, self.covariates, first, clocks, reference)
        scale = self._integrals(cause, reference)

        def hazard(p: Arrays, effects: Array) -> GapHazard:
            own, near, far, *young = baseline(p, effects)
            others = np.split(shares[0] * near + shares[1] * far, newest[:-1] + 1)
            slope = (far - near) / (ages[1] - ages[0])
            totals = [own[:1], *(np.vstack(x) for x in zip(own[1:, None], others, strict=True))]
            later = [(after[:-1] - before).clip(0) for before, after in pairwise(totals)]
            ageing = slope[newest[1:] - 1] - slope[newest[:-1]]
            return GapHazard(scale(p, effects), np.diff(young, axis=0), later, ageing, kind)

        return hazard

    def increments(self, p: Arrays, effects: Array) -> Array:
        """The cumulative hazard of each of `first_exits` between times, by subject and step."""
        totals = np.cumsum([steps(p, effects) for steps in self._first_exits], axis=1)
        return np.diff(self._at_times(np.pad(totals, ((0, 0), (1, 0), (0, 0)))))

    def ending(self, p: Arrays, effects: Array) -> Array:
        """The same for the end of follow-up, by whatever path, with no axis of causes."""
        if any(x.state or x.on_gap_clock for x in self.scheme.transitions if not x.recurs):
            return -np.diff(np.log(self(p, effects)[0].clip(1e-300))).clip(None, 0)
        return self.increments(p, effects).sum(axis=0)

    def _at_times(self, curves: Array) -> Array:
        return curves.reshape(len(curves), -1).take(self._cells, axis=1)

    @cached_property
    def _cells(self) -> Array:
        return self.wanted * len(self.wanted) + np.arange(len(self.wanted))[:, None]

    def __call__(self, p: Arrays, effects: Array) -> Array:
        """Each of `names`, by subject and time. Events count from the first time."""
        hazards = [hazard(p, effects) for hazard in self._hazards]
        curves = self.scheme.curves(*forward(self.scheme, hazards, self.start, self.allowed))
        for cause, scheme in self.stopped.items():
            own = scheme.curves(*forward(scheme, hazards, self.start))
            curves = np.concatenate([curves, own[[scheme.names.index(scheme.curve_of(cause))]]])
        curves = self._at_times(curves)
        if self.allowed is not None:
            events = curves[1 + len(self.scheme.states) :]
            events -= events[..., :1].copy()
            curves /= curves[0, :, :1].clip(1e-300)
        return curves


def _gap_baseline(
    evaluator: Evaluator,
    cause: Cause,
    covariates: pd.DataFrame,
    subjects: Array,
    clocks: list[Array],
    reference: float,
) -> Callable[..., list[Array]]:
    """A function of a draw: the hazard's integral up to each clock, over its value at `reference`.

    Each of `clocks` has a column for each of these subjects. So many lie close together that one
    node between neighbours is enough.
    """
    asked = np.vstack(clocks)
    last, ends = asked.max(axis=0), np.cumsum([len(x) for x in clocks])
    early = np.outer(0.5 ** np.arange(1, _HALVINGS), last)
    every = np.vstack([asked, early, np.minimum.outer(np.array(cause.breaks(), float), last)])
    order = np.argsort(every, axis=0)
    roots = np.sqrt(np.take_along_axis(every, order, axis=0))
    widths = np.diff(roots, axis=0, prepend=0)
    nodes = np.vstack([(roots - widths / 2) ** 2, np.full(len(subjects), reference)])
    weights = 2 * widths * np.sqrt(nodes[:-1])
    rows = Rows.of(covariates, np.tile(subjects, len(nodes)), np.full(nodes.size, reference))
    origin = reference - nodes.ravel().clip(1e-14 * reference)
    design = as_arrays(cause.hazard_design(replace(rows, origin=origin)))
    at, places = evaluator.model.causes.index(cause), np.argsort(order, axis=0)[: len(asked)]

    def integrate(p: Arrays, effects: Array) -> list[Array]:
        log_hazard = evaluator.log_hazard(at, p, effects, design).reshape(nodes.shape)
        ratios = np.exp(np.minimum(log_hazard[:-1] - log_hazard[-1], 600))
        totals = np.take_along_axis(np.cumsum(ratios * weights, axis=0), places, axis=0)
        return np.split(totals, ends[:-1])

    return integrate


def _refined(
    times: Array, breaks: list[float], changes: Array, longest: float
) -> tuple[Array, Array]:
    """A finer grid that also holds the hazard's jumps, and where each time is in it."""
    roots = np.sqrt(times)
    shares = np.diff(roots) / (roots[:, -1:] - roots[:, :1]).clip(_EARLIEST)
    between = [
        (roots[:, at] + part / parts * (roots[:, at + 1] - roots[:, at])) ** 2
        for at, parts in enumerate(np.ceil(shares.max(axis=0) / longest - 1e-9).astype(int))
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

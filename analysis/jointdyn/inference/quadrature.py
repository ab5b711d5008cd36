"""Choosing the cheapest rules of integration that leave the posterior as it is."""

from collections.abc import Container
from functools import cache
from typing import Any

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.inference.target import Target
from jointdyn.inference.whitening import Whitening
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.events.entry import ROUGH, EntryRule, axes_of
from jointdyn.model.population import Population, one_draw
from jointdyn.model.tensors import Array, as_arrays, leaves

TOLERANCE = 0.02
# A pilot need only find the posterior, but it would climb any larger error of its rule.
_PILOT_TOLERANCE = 0.5
_MAX_RESOLUTION = 8
# The sizes that each part of an `EntryRule` can take, and its shares of the tolerance in turn.
_ANCHORS = (4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024)
_RESOLUTIONS = (0.25, 0.5, 1, 2, 4)
_NODES = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160)
_PROBES = (2, 3, 5)  # A higher degree would swing wide away from the draws that it is tried at.
_SHARES = (0.7, 0.4, 0.2)
_DRAWS, _PILOT_DRAWS = 24, 8
# Effects' nodes times hazards' nodes, in the dearest rule that is refined further.
_MOST_TERMS = 300_000

type Sizes = tuple[Any, ...]


def settle(target: Target, w: Array, effects: Array) -> tuple[Target, float]:
    """The target with rules that are fine enough at these draws, and the error that they leave."""
    errors = [0.0]
    while any(cause.needs_quadrature for cause in target.model.causes):
        finer = target.on(target.trial, 2 * target.resolution)
        coarse, fine = target.natural(), finer.natural()
        change = np.array([fine(*at)[0] - coarse(*at)[0] for at in zip(w, effects, strict=True)])
        errors = [_error(change, len(target.trial))]
        if errors[0] <= TOLERANCE or target.resolution >= _MAX_RESOLUTION:
            break
        target = finer
    if "entry" in target.data:
        search = EntrySearch(target.population, target.trial, w[:: -(-len(w) // _DRAWS)])
        rule, error = search.cheapest(TOLERANCE)
        target, errors = target.on(target.trial, target.resolution, rule), [*errors, error]
    return target, max(errors)


def for_pilot(target: Target, whitening: Whitening, rng: np.random.Generator) -> Target | None:
    """A finer target, if the rough rule for delayed entry may have misled this approximation."""
    if "entry" not in target.data:
        return None
    w = whitening.coordinates(rng.standard_normal((_PILOT_DRAWS, target.population.size)))
    search = EntrySearch(target.population, target.trial, w)
    if search.error(search.rough, _doubled(search.rough)) <= _PILOT_TOLERANCE:
        return None
    return target.on(target.trial, target.resolution, search.rule(search.sizes(_PILOT_TOLERANCE)))


def _error(change: Array, subjects: int) -> float:
    """From what a finer rule adds to the log likelihood at some draws."""
    if not np.isfinite(change).all():
        return np.inf
    return float(max(change.std(), abs(change.mean()) / np.sqrt(subjects)))


def _doubled(sizes: Sizes, parts: Container[int] | None = None) -> Sizes:
    return tuple(size * (1 + (parts is None or at in parts)) for at, size in enumerate(sizes))


class EntrySearch:
    """At the draws `w`. Sizes are the anchors, the resolution, each axis's nodes and any probes."""

    def __init__(self, population: Population, trial: Trial, w: Array) -> None:
        self.model, self.trial = population.model, trial
        self.evaluator, values = Evaluator(self.model), population.values_at(w)
        self.draws = [one_draw(values, draw) for draw in range(len(w))]
        self.axes = axes_of(self.model.entry_data(trial, ROUGH)["entry"])
        self.rough = (ROUGH.anchors, ROUGH.resolution, *ROUGH.counts(self.axes))
        self._tried = cache(self._try)

    def rule(self, sizes: Sizes) -> EntryRule:
        end = 2 + self.axes
        return EntryRule(sizes[0], sizes[1], sizes[2:end] or (1,), *sizes[end:])

    def _try(self, sizes: Sizes) -> tuple[Array, int]:
        """The whole correction at each draw, and how many terms it takes."""
        data = as_arrays(self.model.entry_data(self.trial, self.rule(sizes)))
        each = [self.evaluator.entry_correction(p, data, len(self.trial)) for p in self.draws]
        rows = max(array.shape[-1] for array in leaves(data["entry"]["designs"]).values())
        return np.sum(each, axis=1), rows * data["entry"]["nodes"].shape[1]

    def _terms(self, sizes: Sizes) -> int:
        return self._tried(sizes)[1]

    def error(self, sizes: Sizes, finer: Sizes) -> float:
        return _error(self._tried(finer)[0] - self._tried(sizes)[0], len(self.trial))

    def sizes(self, tolerance: float) -> Sizes:
        """Each part takes the first size that doubling leaves alone, and then all are doubled."""
        sizes, ladders = self.rough, [_ANCHORS, _RESOLUTIONS, *[_NODES] * self.axes]
        for attempt, share in enumerate(_SHARES):
            # Anchors come last, since a rough rule's errors do not interpolate.
            for at, ladder in [*enumerate(ladders)][::-1]:
                for size in ladder[ladder.index(sizes[at]) if attempt else 0 :]:
                    sizes = (*sizes[:at], size, *sizes[at + 1 :])
                    is_dear = self._terms(sizes) > _MOST_TERMS
                    if is_dear or self.error(sizes, _doubled(sizes, [at])) <= share * tolerance:
                        break
            if is_dear or self.error(sizes, _doubled(sizes)) <= tolerance:
                break
        return sizes

    def cheapest(self, tolerance: float) -> tuple[EntryRule, float]:
        """With its error. Probes are used where they spare most of the integrals over time."""
        best = sizes = self.sizes(tolerance)
        finer = _doubled(sizes)
        if any(cause.needs_quadrature for cause in self.model.causes):
            probed = ((*sizes, probes) for probes in _PROBES)
            cheaper = (one for one in probed if 2 * self._terms(one) <= self._terms(sizes))
            best = next((one for one in cheaper if self.error(one, finer) <= tolerance), sizes)
        return self.rule(best), self.error(best, finer)

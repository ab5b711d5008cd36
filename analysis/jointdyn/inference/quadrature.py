"""Choosing the cheapest rules of integration that leave the posterior as it is."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.inference.target import Target
from jointdyn.model.events.entry import MOST_GRID_AXES, ROUGH, EntryRule
from jointdyn.model.population import Population, one_draw
from jointdyn.model.tensors import Array, as_arrays, leaves

TOLERANCE = 0.02
# A pilot need only find the posterior, but it would climb any larger error of its rule.
_PILOT_TOLERANCE = 1.0
_PILOT_SIZES: dict[str, tuple[Any, ...]] = {
    "anchors": (48, 192, 768),
    "resolution": (1,),  # as in the subjects' own likelihoods, whose errors then offset these
    "scattered": (256,),
}
# At draws that the rule was not chosen on. No mean can move by more than so many of its SDs.
_LATER_TOLERANCE = 0.05
_MAX_RESOLUTION, _SUBJECTS_AT_ONCE = 8, 2000
# The sizes that each part of an `EntryRule` can take, and its shares of the tolerance in turn.
# The shares are small, since the final draws reach further than the pilot's.
_ANCHORS = (4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024)
_RESOLUTIONS = (0.25, 0.5, 1, 2, 4)
_NODES = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160)
_PROBES = (2, 3, 5)  # A higher degree would swing wide away from the draws that it is tried at.
_SHARES = (0.3, 0.15)
_DRAWS = 24
# Effects' nodes times hazards' nodes, in the dearest rule that is refined further.
_MOST_TERMS = 300_000


def settle(target: Target, w: Array, effects: Array) -> tuple[Target, float]:
    """The target with rules that are fine enough at these draws, and the error that they leave."""
    errors = [0.0]
    coarse = _log_densities(target, w, effects) if target.model.needs_quadrature else None
    while coarse is not None:
        finer = target.on(target.trial, 2 * target.resolution)
        fine = _log_densities(finer, w, effects)
        errors = [_error(fine - coarse, len(target.trial))]
        if errors[0] <= TOLERANCE or target.resolution >= _MAX_RESOLUTION:
            break
        target, coarse = finer, fine
    if "entry" in target.data:
        search = EntrySearch(target.population, target.trial, _few(w))
        rule, error = search.cheapest()
        target, errors = target.on(target.trial, target.resolution, rule), [*errors, error]
    return target, max(errors)


def _log_densities(target: Target, w: Array, effects: Array) -> Array:
    """A large trial is compiled in parts, to save memory. Their priors cancel in a difference."""
    size, total = len(target.trial), np.zeros(len(w))
    for own in np.array_split(np.arange(size), -(-size // _SUBJECTS_AT_ONCE)):
        part = target if len(own) == size else target.on(target.trial.take(own), target.resolution)
        density = part.natural()
        total += [density(*at)[0] for at in zip(w, effects[..., own], strict=True)]
    return total


def for_pilot(target: Target, w: Array) -> Target | None:
    """A finer target, if the rule for delayed entry may have misled a pilot to these points."""
    if "entry" not in target.data:
        return None
    search, rule = EntrySearch(target.population, target.trial, _few(w)), target.entry_rule
    finer: dict[str, Any] = {}
    for part, sizes in _PILOT_SIZES.items():
        larger = [{part: size} for size in sizes if size > getattr(rule, part) > 0]
        if larger and search.error(rule, replace(rule, **larger[0])) > _PILOT_TOLERANCE:
            finer |= larger[0]
    return target.on(target.trial, target.resolution, replace(rule, **finer)) if finer else None


def still_holds(target: Target, w: Array) -> bool:
    """Whether the rule for delayed entry is right where the chains went. They seek its errors."""
    if "entry" not in target.data:
        return True
    search, rule = EntrySearch(target.population, target.trial, _few(w)), target.entry_rule
    return search.error(rule, _doubled(rule)) <= _LATER_TOLERANCE


def _few(w: Array) -> Array:
    return w[:: -(-len(w) // _DRAWS)]


def _error(change: Array, subjects: int) -> float:
    """From what a finer rule adds to the log likelihood at some draws."""
    if not np.isfinite(change).all():
        return np.inf
    return float(max(change.std(), abs(change.mean()) / np.sqrt(subjects)))


def _rule(anchors: int, resolution: float, *nodes: int) -> EntryRule:
    return EntryRule(anchors, resolution, nodes or (1,))


def _doubled(rule: EntryRule) -> EntryRule:
    return _rule(2 * rule.anchors, 2 * rule.resolution, *(2 * count for count in rule.nodes))


class EntrySearch:
    """Rules for delayed entry, judged at the draws `w`."""

    def __init__(self, population: Population, trial: Trial, w: Array) -> None:
        self.model, self.trial = population.model, trial
        self.evaluator, values = population.evaluator, population.values_at(w)
        self.draws = [one_draw(values, draw) for draw in range(len(w))]
        self._tried = cache(self._try)

    def _try(self, rule: EntryRule) -> tuple[Array, int]:
        """The whole correction at each draw, and how many terms it takes."""
        data = as_arrays(self.model.entry_data(self.trial, rule))
        each = [self.evaluator.entry_correction(p, data, len(self.trial)) for p in self.draws]
        rows = max(array.shape[-1] for array in leaves(data["entry"]["designs"]).values())
        return np.sum(each, axis=1), rows * data["entry"]["nodes"].shape[1]

    def _terms(self, rule: EntryRule) -> int:
        return self._tried(rule)[1]

    def error(self, rule: EntryRule, finer: EntryRule) -> float:
        return _error(self._tried(finer)[0] - self._tried(rule)[0], len(self.trial))

    def _direct(self) -> EntryRule:
        """Each part takes the first size that doubling leaves alone, and then all are doubled."""
        axes = len(self.model.shared) if len(self.model.shared) <= MOST_GRID_AXES else 1
        ladders: list[tuple[Any, ...]] = [_ANCHORS, _RESOLUTIONS, *[_NODES] * axes]
        sizes: list[Any] = [ROUGH.anchors, ROUGH.resolution, *[3] * axes]
        for attempt, share in enumerate(_SHARES):
            # Anchors come last, since a rough rule's errors do not interpolate.
            for at, ladder in [*enumerate(ladders)][::-1]:
                for size in ladder[ladder.index(sizes[at]) if attempt else 0 :]:
                    sizes[at] = size
                    rule, finer = _rule(*sizes), _rule(*sizes[:at], 2 * size, *sizes[at + 1 :])
                    is_dear = self._terms(rule) > _MOST_TERMS
                    if is_dear or self.error(rule, finer) <= share * TOLERANCE:
                        break
            if is_dear or self.error(rule, _doubled(rule)) <= TOLERANCE:
                break
        return rule

    def cheapest(self) -> tuple[EntryRule, float]:
        """With its error. Probes are used where they spare most of the integrals over time."""
        best = direct = self._direct()
        finer = _doubled(direct)
        if self.model.needs_quadrature:
            most = _SHARES[0] * TOLERANCE
            probed = (replace(direct, probes=probes) for probes in _PROBES)
            cheaper = (rule for rule in probed if 2 * self._terms(rule) <= self._terms(direct))
            best = next((rule for rule in cheaper if self.error(rule, direct) <= most), direct)
        error = self.error(best, finer)
        if error > _PILOT_TOLERANCE and self._terms(best) > _MOST_TERMS:
            # Sampling would take hours, and could not converge.
            raise InputError(
                "event.entry: the chance of lasting until entry cannot be integrated accurately, "
                "since the markers' courses are carried back over a long time before it. This "
                "happens with age as the time scale and a random slope. Count time from entry, "
                "with age as a covariate, or leave the random slope out."
            )
        return best, error

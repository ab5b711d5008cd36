"""The states and transitions of an event model, and the curves that describe them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jointdyn.model.events.base import Cause
    from jointdyn.model.events.transition import Transition
    from jointdyn.model.tensors import Array

SURVIVAL = "survival"


def split(quantity: str) -> tuple[str, str]:
    """`mean(cd4)` is ("mean", "cd4"), and `survival` is ("survival", "")."""
    kind, _, part = quantity.removesuffix(")").partition("(")
    return kind, part


class Scheme:
    """`states` are those in which follow-up goes on. A model without states has one, None.

    Each transition leads from one of `sources` to one of `targets`, which are places in `states`.
    A recurrence leads back to its own state, and a target of None ends follow-up.
    """

    def __init__(self, transitions: Iterable[Transition]) -> None:
        self.transitions = every = list(transitions)
        self.states = list(dict.fromkeys(one.state for one in every))
        self.states += dict.fromkeys(x.to for x in every if x.to and x.to not in self.states)
        self.sources = [self.states.index(one.state) for one in every]
        self.targets = [self.states.index(x.to) if x.to or x.recurs else None for x in every]
        self.has_states, self.can_end = self.states != [None], None in self.targets
        self.causes = list(dict.fromkeys(x.cause for x in sorted(every, key=lambda x: x.number)))
        ending = [x for x in self.causes if all(self.targets[at] is None for at in self.of(x))]
        # The causes that have a curve of their own. The only way to end has `SURVIVAL`.
        is_only = len(ending) == 1 and self.targets.count(None) == len(self.of(ending[0]))
        self.counted = [str(x) for x in self.causes if not (is_only and x in ending)]
        self.repeating = [
            cause
            for cause in self.counted
            if any(self.can_have(cause, self.targets[at]) for at in self.of(cause))
        ]

    @classmethod
    def of_parts(cls, causes: Iterable[Cause]) -> Scheme:
        return cls(cause.transition for cause in causes)

    def of(self, cause: str | None) -> list[int]:
        """The places of a cause's transitions."""
        return [at for at, one in enumerate(self.transitions) if one.cause == cause]

    def can_have(self, cause: str | None, state: int | None) -> bool:
        """Whether it may still come to a subject in this state."""
        reached = {state}
        for _ in self.states:
            reached |= {b for a, b in zip(self.sources, self.targets, strict=True) if a in reached}
        return any(self.sources[at] in reached for at in self.of(cause))

    def renews(self, at: int) -> bool:
        """Whether a transition's clock can start again."""
        return self.transitions[at].on_gap_clock and self.sources[at] in self.targets

    def stopped_at(self, cause: str) -> Scheme:
        """The same, if follow-up ended at a cause's first event."""
        stopped = Scheme(self.transitions)
        for at in self.of(cause):
            stopped.transitions[at] = replace(self.transitions[at], to=None, recurs=False)
            stopped.targets[at] = None
        return stopped

    def curve_of(self, cause: str | None) -> str:
        if cause not in self.counted:
            return SURVIVAL
        return f"{'count' if cause in self.repeating else 'incidence'}({cause})"

    @property
    def state_names(self) -> list[str]:
        return [f"state({state})" for state in self.states if self.has_states]

    @property
    def names(self) -> list[str]:
        """Of `curves`. Survival is first, even where nothing ends follow-up."""
        return [SURVIVAL, *self.state_names, *map(self.curve_of, self.counted)]

    def curves(self, occupied: Array, moved: Array) -> Array:
        """By curve, time and row.

        `occupied` is by state, time and row, and `moved` by transition, step and row.
        """
        found = np.zeros((len(self.names), *occupied.shape[1:]))
        found[0], first = occupied.sum(axis=0), 1 + len(self.state_names)
        found[1:first] = occupied[: first - 1]
        for curve, cause in zip(found[first:], self.counted, strict=True):
            np.cumsum(sum(moved[at] for at in self.of(cause)), axis=0, out=curve[1:])
        return found

"""Whether a trial's transitions can be fitted as the study states them."""

from collections.abc import Iterator

import numpy as np

from jointdyn.data.trial import Trial
from jointdyn.model.events.base import Cause
from jointdyn.model.events.transition import TRANSITIONS, Transition, seen_transitions
from jointdyn.study.messages import listing
from jointdyn.study.parts import Event


def parts_on(event: Event, trial: Trial) -> list[Cause]:
    causes = list(event.causes or ())
    return event.parts_given(
        {TRANSITIONS: seen_transitions(trial, causes)} if event.has_states else {}
    )


def transition_problems(event: Event, trial: Trial) -> Iterator[str]:
    parts = parts_on(event, trial)
    names = [part.name.removeprefix("event.") for part in parts]
    for part, name in zip(parts, names, strict=True):
        times = len(np.unique(part.transition.event_times(trial)))
        yield from part.too_few(times, name if event.causes else "the event")
    for name, key in event.by_transition.items():
        if "." in name and name not in names:
            yield f"{key}: nobody made the transition {name!r}. Those seen are {listing(names)}."
    if event.has_states and event.lower:
        yield from (f"lower: {why}" for why in _unseen([part.transition for part in parts]))


def _unseen(transitions: list[Transition]) -> Iterator[str]:
    entered = {one.to for one in transitions} - {None}
    if not entered:
        yield (
            "it bounds a move to another state, and no subject has a row in one. Add those rows, "
            "or remove event.state to fit competing risks."
        )
    for one in transitions:
        if one.state in entered and one.to is not None:
            yield (
                f"a state that is entered between visits must lead only to the end of follow-up, "
                f"and {one.state!r} leads to {one.to!r}. Remove the key, or merge the two states."
            )

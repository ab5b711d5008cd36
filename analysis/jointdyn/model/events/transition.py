"""One kind of event from one state: its name, its clock, and when a subject is at risk of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from jointdyn.model.lazy import pd

if TYPE_CHECKING:
    from jointdyn.data.trial import Trial
    from jointdyn.model.part import Facts
    from jointdyn.model.tensors import Array
    from jointdyn.study.parts import Event

TRANSITIONS = "event.transitions"


@dataclass(frozen=True)
class Transition:
    """The default is the one event of a plain survival model."""

    cause: str | None = None
    number: int = 1  # the cause's, as `Trial.episodes` has it
    state: str | None = None
    to: str | None = None  # the next state, if there is one
    recurs: bool = False
    # Whether it can come while a subject is not at risk of a recurrence, as death can.
    fills_gaps: bool = False
    on_gap_clock: bool = False
    frailty_loading: Literal["one", "free"] | None = None

    @property
    def name(self) -> str:
        return ".".join(word for word in ("event", self.state, self.cause) if word is not None)

    @property
    def words(self) -> str:
        frailty = f", frailty with loading {self.frailty_loading}" if self.frailty_loading else ""
        return f"{'gap' if self.on_gap_clock else 'calendar'} clock{frailty}"

    def setting[T](self, stated: T | Mapping[str, T], otherwise: T) -> T:
        """Its value of a key that may be a mapping by `cause` or `state.cause`."""
        if not isinstance(stated, Mapping):
            return stated
        return stated.get(f"{self.state}.{self.cause}", stated.get(str(self.cause), otherwise))

    def exposure(self, episodes: pd.DataFrame) -> pd.DataFrame:
        """The episodes at risk of it, with its clock's `origin` and whether it `ended` them."""
        subject, start, stop, number = (
            episodes[key].to_numpy() for key in ("subject", "start", "stop", "transition")
        )
        is_first = np.diff(subject, prepend=-1) != 0
        previous = np.where(is_first, 0, np.roll(stop, 1))
        origin = np.zeros(len(episodes))
        if self.on_gap_clock:
            resets = is_first | (np.roll(number, 1) > 0)
            latest = np.maximum.accumulate(np.arange(len(resets)) * resets)
            # After a recurrence, its own clock waits until the subject is at risk again.
            origin = np.where(is_first | (not self.recurs), previous, start)[latest]
        if self.fills_gaps:
            start = np.where(is_first, start, previous)
        columns = {"subject": subject, "start": start, "stop": stop, "origin": origin}
        table = pd.DataFrame(columns | {"ended": number == self.number})
        return table if self.state is None else table[episodes["state"].to_numpy() == self.state]

    def event_times(self, trial: Trial) -> Array:
        """On its own clock. An event in an interval counts at the interval's end."""
        assert trial.episodes is not None
        rows = self.exposure(trial.episodes)
        return (rows["stop"] - rows["origin"])[rows["ended"]].to_numpy()


def joined(spans: pd.DataFrame, *alike: str) -> pd.DataFrame:
    """Those that have a length. Spans that touch are one, so splitting changes no integral."""
    spans = spans[spans["stop"] > spans["start"]]
    keys = spans[["subject", *alike]]
    is_new = (keys != keys.shift()).any(axis=1) | (spans["start"] != spans["stop"].shift())
    return spans[is_new].assign(stop=spans["stop"].to_numpy()[np.roll(is_new, -1)])


def seen_transitions(trial: Trial, causes: list[str]) -> list[list[str | None]]:
    """The state, the cause and the next state of each, from the usual starting state on."""
    assert trial.episodes is not None
    states = trial.episodes.drop_duplicates("subject")["state"]
    order = [states.mode().iloc[0], *states.cat.categories]
    pairs = sorted(trial.next_states, key=lambda pair: (order.index(pair[0]), pair[1]))
    return [[state, causes[at - 1], trial.next_states[state, at]] for state, at in pairs]


def transitions_of(event: Event, facts: Facts) -> list[Transition]:
    """Until the facts say which there are, a multi-state model has those that its keys name."""
    causes = list(event.causes or ())
    if not causes:
        return [Transition()]
    named = [key.rpartition(".") for key in event.by_transition if "." in key]
    stated: list[tuple[str | None, str, None]] = [(None, cause, None) for cause in causes]
    stated += [(state, cause, None) for state, _, cause in named if cause in causes]
    found = []
    for state, cause, to in facts.get(TRANSITIONS, stated):
        recurs = cause in event.recurrent
        one = Transition(cause, causes.index(cause) + 1, state, to, recurs)
        fills_gaps = bool(event.recurrent) and not recurs
        # A terminal event keeps to the calendar, unless it is given a clock by name.
        clock = "calendar" if fills_gaps and event.clock == "gap" else event.clock
        on_gap_clock = one.setting(clock, "calendar") == "gap"
        found.append(replace(one, fills_gaps=fills_gaps, on_gap_clock=on_gap_clock))
    if not event.frailty:
        return found
    first = next((one for one in found if [one.cause] == event.recurrent[:1]), found[0])
    return [replace(one, frailty_loading="one" if one is first else "free") for one in found]

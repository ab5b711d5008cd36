"""A simulated trial's table of episodes, and the transitions that its design states."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointdyn.model.tensors import Array
from jointdyn.study.messages import nearest
from jointdyn.study.parts import Event
from jointdyn.study.simulation import Simulation


def stated_transitions(
    design: Simulation, event: Event, levels: list[str] | None
) -> list[list[str | None]]:
    """In the form and the order of `seen_transitions`. `levels` orders the states."""
    first, *others = states = list(design.transitions)
    others.sort(key=levels.index if levels else str.casefold)
    found = []
    for state in (first, *others):
        exits = design.transitions[state]
        for cause in (cause for cause in event.causes or () if cause in exits):
            to = exits[cause] if isinstance(exits, dict) else cause
            found.append([state, cause, to if to in states else None])
    return found


def history_problems(design: Simulation, event: Event | None) -> Iterator[str]:
    causes = list(event.causes or ()) if event else []
    has_states = bool(event and event.has_states)
    if has_states and not (design.transitions and all(design.transitions.values())):
        yield (
            "transitions: give the causes that can end each state, the starting state first, as in "
            "{well: [ill, death], ill: [death]}."
        )
    if design.transitions and not has_states:
        yield "transitions: the event has no `state`. Remove the key."
    for state, exits in design.transitions.items() if has_states else ():
        for cause in (cause for cause in exits if cause not in causes):
            yield f"transitions.{state}: there is no cause {cause!r}. {nearest(cause, causes)}"
    if design.not_at_risk and not (event and event.recurrent):
        yield "not_at_risk: it follows a recurrence, and no cause is `recurrent`. Remove the key."
    if event and event.lower and design.visits is None:
        yield "visits: event.lower is the last visit before an event, so give their schedule."


def terminal_times(event: Event, episodes: pd.DataFrame) -> Array:
    """When an event ended each subject's follow-up, or infinity."""
    last = episodes.drop_duplicates("subject", keep="last")
    recurs = [at for at, name in enumerate(event.causes or (), 1) if name in event.recurrent]
    ended = ~last["transition"].isin([0, *recurs])
    if event.has_states:
        ended &= last["next_state"].isna()
    return np.where(ended, last["stop"], np.inf)


def as_seen(episodes: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """A first event is noticed at the next visit, if one comes. A state's end is still exact."""
    is_first = ~episodes["subject"].duplicated()
    first, own = episodes[is_first].set_index("subject"), visits["subject"]
    later = episodes[~is_first].set_index("subject").reindex(first.index)
    has_states = "state" in episodes
    is_hidden = first["next_state"].notna() if has_states else first["transition"] > 0
    when, end = first["stop"].to_numpy()[own], later["stop"].fillna(np.inf).to_numpy()[own]
    is_clear = (visits["time"] < when) | ((visits["time"] == when) & ~is_hidden.to_numpy()[own])
    clear = visits["time"].where(is_clear).groupby(own).max()
    noticed = visits["time"].where(~is_clear & (visits["time"] <= end)).groupby(own).min()
    is_seen, is_missed = is_hidden & noticed.notna(), is_hidden & noticed.isna()
    first["stop"] = first["stop"].mask(is_seen, noticed)
    first["stop"] = first["stop"].mask(is_missed, later["stop"].fillna(first["stop"]))
    first["transition"] = first["transition"].mask(is_missed, later["transition"].fillna(0))
    first["free_until"] = clear
    later = later.assign(start=noticed)[is_seen & (later["stop"] > noticed)]
    return pd.concat([first, later]).sort_index(kind="stable").reset_index()


def episode_columns(event: Event, episodes: pd.DataFrame) -> dict[str, Array]:
    named = {"start": event.start, "stop": event.time, "free_until": event.lower}
    named["state"] = event.state
    columns = {name: episodes[key].to_numpy() for key, name in named.items() if name}
    statuses = enumerate((event.causes or {"": str(event.status)}).values(), start=1)
    return columns | {name: (episodes["transition"] == at).to_numpy(int) for at, name in statuses}

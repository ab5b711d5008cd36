"""A transition that is only known to lie between visits, as a sum over the times it may have had.

Each time gives a path: a history in which every time is exact. Only a subject's first transition
can be unseen, which covers competing risks and illness-death models.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jointdyn.data.quadrature import between_rule, integral_points
from jointdyn.model.events.base import Cause
from jointdyn.model.events.transition import joined
from jointdyn.model.tensors import Array


@dataclass(frozen=True)
class Paths:
    """Sorted by the `subject` that each belongs to. In `episodes`, a subject stands for a path."""

    subject: Array
    weight: Array
    episodes: pd.DataFrame


def with_last_clear(episodes: pd.DataFrame) -> pd.DataFrame:
    """`free_until` within each episode, and `stop` wherever a later visit showed no change."""
    start, stop, free, subject = (episodes[x] for x in ("start", "stop", "free_until", "subject"))
    is_clear = free.where(_in_first_stay(episodes) & (free > start), 0)
    last = is_clear.groupby(subject).transform("max").where(_in_first_stay(episodes), stop)
    return episodes.assign(free_until=last.clip(start, stop))


def _in_first_stay(episodes: pd.DataFrame) -> pd.Series:
    ended = episodes["transition"] > 0
    return ended.groupby(episodes["subject"]).cumsum() == ended


def paths_of(
    episodes: pd.DataFrame, causes: list[Cause], covariates: pd.DataFrame, resolution: float
) -> Paths:
    """Of the subjects whose history is in doubt. Episodes are as `with_last_clear` gives them."""
    every, has_states = [cause.transition for cause in causes], "state" in episodes
    rows = episodes.assign(in_first=_in_first_stay(episodes), state=episodes.get("state", ""))
    rows["end"] = rows.groupby("subject")["stop"].transform("last")
    rows["seen"] = (rows["transition"] * rows["in_first"]).groupby(rows["subject"]).transform("max")
    open_rows = joined(rows.assign(start=rows["free_until"]))
    nodes = []
    for one in (one for one in every if one.to is not None or not has_states):
        own = open_rows[open_rows["state"] == (one.state or "")]
        # With no sign of it, follow-up ended in a way that it could have from either state.
        ends = [0, *(x.number for x in every if x.state == one.state and x.to is None)]
        after = [0, *(x.number for x in every if x.state == one.to)]
        unnoticed = own["seen"].isin(set(ends) & set(after)) & has_states
        nodes.append(own.loc[unnoticed, ["subject"]].assign(at=np.inf, weight=1.0, cause=0, to=""))
        own = own[unnoticed | (own["seen"] == one.number)]
        start, stop, end = (own[key].to_numpy() for key in ("start", "stop", "end"))
        cuts = np.hstack([_cuts(cause, one.to, end) for cause in causes])
        theirs = covariates.iloc[own["subject"]]
        cuts = np.hstack([cuts, *(cause.changes(theirs) for cause in causes)])
        row, time, weight = integral_points(start, stop, cuts, between_rule(resolution))
        columns = {"subject": own["subject"].to_numpy()[row], "at": time, "weight": weight}
        nodes.append(pd.DataFrame(columns).assign(cause=one.number, to=one.to or ""))
    table = pd.concat(nodes)
    table = table[np.isfinite(table["at"]) | ~table.duplicated(["subject", "at"])]
    table = table.sort_values("subject", kind="stable", ignore_index=True)
    return Paths(table["subject"].to_numpy(), table["weight"].to_numpy(), _followed(table, rows))


def _cuts(cause: Cause, entered: str | None, end: Array) -> Array:
    """The times of the transition at which the likelihood jumps or bends."""
    cuts = cause.cuts(np.zeros(len(end)))
    restarts = entered is not None and cause.transition.state == entered
    return end[:, None] - cuts if restarts and cause.transition.on_gap_clock else cuts


def _followed(nodes: pd.DataFrame, episodes: pd.DataFrame) -> pd.DataFrame:
    rows = nodes.assign(path=np.arange(len(nodes))).merge(episodes, on="subject")
    at, number = rows["at"], rows["transition"]
    before = rows.assign(
        stop=np.minimum(rows["stop"], at), transition=number.mask(rows["stop"] >= at, rows["cause"])
    )
    was_noticed = rows["in_first"] & (number == rows["cause"])
    after = rows.assign(
        start=np.maximum(rows["start"], at),
        transition=number.mask(was_noticed, 0),
        state=rows["to"],
    )
    both = pd.concat([before[rows["start"] < at], after[(rows["stop"] > at) & (rows["to"] != "")]])
    return both.assign(subject=both["path"]).sort_values(["subject", "start"], ignore_index=True)

"""Where subjects stand at the end of their histories, which is all that their futures depend on."""

import numpy as np
import pandas as pd

from jointdyn.data.trial import Trial
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.events.unseen import with_last_clear
from jointdyn.model.tensors import Array


def standing_in(scheme: Scheme, state: Array, time: Array) -> pd.DataFrame:
    """A row a subject, who is in `state` at the time `known`. States are places in the scheme's.

    Each transition's name holds the origin of its clock. A subject who was found in another state
    at a later visit has it as `found`, and the visit as `seen`. Otherwise `found` is -1.
    """
    origins = {one.name: 0.0 for one in scheme.transitions}
    return pd.DataFrame({"state": state, "known": time, "seen": time, "found": -1} | origins)


def places(scheme: Scheme, episodes: pd.DataFrame) -> Array:
    """Each episode's state."""
    if not scheme.has_states:
        return np.zeros(len(episodes), int)
    return pd.Index(scheme.states).get_indexer(pd.Index(episodes["state"].astype(object)))


def first_states(scheme: Scheme, episodes: pd.DataFrame) -> Array:
    """Each subject's at time 0. A late entrant's is taken to have been the starting state."""
    first = episodes.drop_duplicates("subject")
    return places(scheme, first) * (first["start"] == 0).to_numpy()


def standing_after(scheme: Scheme, episodes: pd.DataFrame) -> pd.DataFrame:
    """For subjects whose last episodes no event ended, as `history_until` leaves them."""
    episodes = episodes.reset_index(drop=True)
    last = episodes.drop_duplicates("subject", keep="last")
    standing = standing_in(scheme, places(scheme, last), last["stop"].to_numpy())
    for one in scheme.transitions:
        standing[one.name] = one.exposure(episodes)["origin"].reindex(last.index).fillna(0).array
    rows = with_last_clear(episodes)
    # Only a first move can be unseen. The solution then starts at the last clear visit.
    rows = rows[rows["free_until"] < rows["stop"]]
    if scheme.has_states and len(rows):
        first, moves = rows.drop_duplicates("subject"), rows[rows["transition"] > 0]
        standing.loc[moves["subject"], "found"] = standing["state"].to_numpy()[moves["subject"]]
        standing.loc[moves["subject"], "seen"] = moves["stop"].to_numpy()
        standing.loc[first["subject"], "state"] = places(scheme, first)
        standing.loc[first["subject"], "known"] = first["free_until"].to_numpy()
        standing.loc[first["subject"], [one.name for one in scheme.transitions]] = 0.0
    return standing


def made(scheme: Scheme, episodes: pd.DataFrame) -> Array:
    """The place of the transition that ended each episode, or -1 if none of the scheme's did."""
    found, state = np.full(len(episodes), -1), places(scheme, episodes)
    for at, (one, source) in enumerate(zip(scheme.transitions, scheme.sources, strict=True)):
        found[(state == source) & (episodes["transition"] == one.number).to_numpy()] = at
    return found


def last_events(scheme: Scheme, trial: Trial) -> pd.DataFrame | None:
    """`Trial.events`. Of a history, it is the end: `cause` is 0 unless an event ended follow-up."""
    if (episodes := trial.episodes) is None or not trial.has_histories:
        return trial.events
    last = episodes.drop_duplicates("subject", keep="last")
    is_final = np.array([*(to is None for to in scheme.targets), False])[made(scheme, last)]
    stop = last["stop"].to_numpy()
    return pd.DataFrame(
        {
            "entry": episodes.drop_duplicates("subject")["start"].to_numpy(),
            "lower": stop,
            "upper": np.where(is_final, stop, np.inf),
            "cause": last["transition"].to_numpy() * is_final,
        }
    )


def history_until(
    scheme: Scheme, episodes: pd.DataFrame, landmarks: Array, has_unseen: bool
) -> pd.DataFrame:
    """The episodes up to each landmark, of subjects whose follow-up no event had ended by then.

    A history that stops earlier goes on with no event, but for any move that may be unseen.
    The last episode has no event, and has no length if the subject was not at risk.
    """
    last = episodes.drop_duplicates("subject", keep="last")
    more = last.assign(start=last["stop"], stop=np.inf, transition=0)
    more["free_until"] = last["stop"] if has_unseen else np.inf
    if scheme.has_states:
        more["state"] = last["next_state"].where(last["transition"] > 0, last["state"])
    rows = pd.concat([episodes, more]).sort_values("subject", kind="stable", ignore_index=True)
    end = pd.Series(landmarks[rows["subject"]])
    is_past = rows["stop"] <= end * (1 + 1e-9)
    times = {key: np.minimum(rows[key], end) for key in ("start", "stop", "free_until")}
    rows = rows.assign(**times, transition=rows["transition"] * is_past)
    return rows[is_past.groupby(rows["subject"]).shift(fill_value=True)].reset_index(drop=True)

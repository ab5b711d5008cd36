"""Subjects' recurrences and states, as a prediction starts from them and is judged by them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from jointdyn.data.trial import Count, Trial
from jointdyn.errors import InputError
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.standing import last_events, made, places
from jointdyn.model.tensors import Array
from jointdyn.study.messages import listing, refuse

ENDED = "left out, as an event had ended follow-up by the landmark"


def as_fitted(scheme: Scheme, trial: Trial, causes: list[str]) -> Trial:
    """With the fit's states. A few subjects cannot show where a cause leads, so the fit says."""
    rows = trial.episodes
    assert rows is not None
    if not scheme.has_states:
        return trial
    state, move, number = places(scheme, rows), made(scheme, rows), rows["transition"].to_numpy()
    after = np.array([*(-1 if to is None else to for to in scheme.targets), -1])[move]
    is_followed = rows["subject"].duplicated(keep="last").to_numpy()
    names = rows["state"].astype(str) + "." + np.array(["", *causes])[number]
    known = listing([one.name.removeprefix("event.") for one in scheme.transitions], 30)
    unseen = (state >= 0) & (number > 0) & (move < 0)
    astray = (move >= 0) & is_followed & (np.roll(state, -1) != after) & (np.roll(state, -1) >= 0)
    faults = (
        (state < 0, f"are in the states {listing(rows['state'][state < 0].unique().tolist())}"),
        (unseen, f"make the transitions {listing(names[unseen].unique().tolist())}"),
        (astray, f"have a state after {listing(names[astray].unique().tolist())}"),
    )
    refuse(
        f"The subjects {listing(trial.ids[rows['subject'][bad].unique()].tolist())} {what}, which "
        f"the fitted trial did not have. Its transitions are {known}. Correct or remove them."
        for bad, what in faults
        if bad.any()
    )
    states = {"state": state, "next_state": after}
    coded = {
        key: pd.Categorical.from_codes(x, pd.Index(scheme.states)) for key, x in states.items()
    }
    return replace(trial, episodes=rows.assign(**coded))


def still_followed(scheme: Scheme, trial: Trial, landmarks: Array) -> tuple[Trial, Array]:
    """Without those whose follow-up an event had ended by their landmark, who are counted."""
    ends = last_events(scheme, trial)
    assert ends is not None
    if not (ended := ends["upper"].to_numpy() <= landmarks * (1 + 1e-9)).any():
        return trial, landmarks
    ids = tuple(trial.ids[ended].tolist())
    if ended.all():
        raise InputError(
            f"landmark: an event had ended the follow-up of {listing(ids)} by then, so there is "
            "nothing to predict. Give an earlier landmark."
        )
    count = Count("event", ENDED, "subjects", len(ids), ids)
    kept = trial.take(np.flatnonzero(~ended))
    return replace(kept, counts=(*trial.counts, count)), landmarks[~ended]


def next_events(scheme: Scheme, trial: Trial, landmark: float, cause: str) -> pd.DataFrame:
    """Like `Trial.events`: from the landmark to the next event of a cause, or the end of follow-up.

    It has a row for each `subject` who is then followed, and can still have such an event.
    """
    rows, ends = trial.episodes, last_events(scheme, trial)
    assert rows is not None and ends is not None
    rows, number = rows[rows["stop"] > landmark], scheme.transitions[scheme.of(cause)[0]].number
    now = rows.drop_duplicates("subject")
    can = np.array([scheme.can_have(cause, at) for at in range(len(scheme.states))])
    events = ends.assign(subject=ends.index).iloc[now["subject"][can[places(scheme, now)]]]
    first = rows[rows["transition"] == number].groupby("subject")["stop"].first()
    when = first.reindex(events.index)
    events.loc[when.notna(), "cause"] = number
    events = events.assign(lower=when.fillna(events["lower"]), upper=when.fillna(events["upper"]))
    return events[events["entry"] <= landmark].assign(entry=landmark)

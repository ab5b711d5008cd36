import io

import numpy as np
import pandas as pd
import pytest
from small_trial import counted

import jointdyn
from jointdyn.data.store import data_digest, load_trial, save_trial
from jointdyn.errors import InputError

STAYS = """\
id,arm,from,to,relapse,dead
a,A,0,10,1,0
a,A,15,30,0,0
a,A,30,42,0,1
b,B,5,20,0,0
c,B,0,8,1,0
c,B,8,19,1,0
c,B,19,50,0,0
d,A,0,33,0,1
"""
MOVES = """\
id,arm,from,to,state,next
a,A,0,10,1,2
a,A,10,30,2,1
a,A,30,42,1,3
b,B,0,20,1,0
c,B,0,8,1,2
c,B,8,19,2,0
c,B,19,50,2,3
d,A,0,33,1,3
"""
RECURRENT = {"causes": {"relapse": "relapse", "death": "dead"}, "recurrent": ["relapse"]}
STATES = {"causes": {"ill": "next == 2", "well": "next == 1", "death": "next == 3"}}
STATES |= {"state": "state"}
VISITS = pd.DataFrame(
    {"id": list("aabbccdd"), "day": [0, 12, 0, 9, 0, 30, 0, 20], "y": [1, 2, 4, 3, 1, 5, 2, 2.5]}
)


def table(text, *cells):
    frame = pd.read_csv(io.StringIO(text), dtype=str)
    for position, column, cell in cells:
        frame.loc[position, column] = cell
    return frame


def checked(episodes, event, data=(), visits=VISITS, subjects=None, **marker):
    study = {
        "name": "episodes",
        "data": {"id": "id", "time": "day", "time_unit": "day", **dict(data)},
        "markers": [{"name": "y", "value": "y", **marker}],
        "event": {"start": "from", "time": "to", "model": "proportional_hazards"}
        | {"covariates": "arm", **event},
    }
    return jointdyn.check(study, visits, subjects, episodes)


def refusal(*given, **named):
    with pytest.raises(InputError) as caught:
        checked(*given, **named)
    return str(caught.value)


def spans(trial):
    return trial.episodes[["subject", "start", "stop", "transition"]].to_numpy().tolist()


def test_rows_become_episodes_that_end_in_an_event_a_gap_or_the_end():
    found = checked(table(STAYS), RECURRENT)
    assert spans(found.trial) == [
        *([0, 0, 10, 1], [0, 15, 42, 2], [1, 5, 20, 0]),
        *([2, 0, 8, 1], [2, 8, 19, 1], [2, 19, 50, 0], [3, 0, 33, 2]),
    ]
    assert list(found.trial.covariates["arm"]) == list("ABBA") and found.trial.events is None
    assert counted(found.trial, "event", "delayed entry") == 1
    assert counted(found.trial, "event", "not at risk") == 1
    assert "a total time of 135; recurrent: relapse" in repr(found)
    assert spans(found.trial.take(np.array([3, 0]))) == [
        [0, 0, 33, 2],
        [1, 0, 10, 1],
        [1, 15, 42, 2],
    ]


@pytest.mark.parametrize(("text", "event"), [(STAYS, RECURRENT), (MOVES, STATES)])
def test_order_dates_and_storing_change_nothing(text, event, tmp_path):
    found, rows = checked(table(text), event), table(text).sample(frac=1, random_state=0)
    assert checked(rows, event).digest == found.digest
    origin = pd.Timestamp("2020-02-20")
    for key in ("from", "to"):
        rows[key] = (origin + pd.to_timedelta(rows[key].astype(int), "D")).dt.strftime("%d%b%Y")
    subjects = pd.DataFrame({"id": list("dcba"), "began": "2020-02-20"})
    assert checked(rows, event, {"start": "began"}, subjects=subjects).digest == found.digest
    save_trial(found.trial, tmp_path)
    pd.testing.assert_frame_equal(load_trial(tmp_path).episodes, found.trial.episodes)
    assert data_digest(load_trial(tmp_path)) == found.digest


def test_states_and_where_each_cause_leads():
    found = checked(table(MOVES), STATES)
    assert list(found.trial.episodes["state"]) == list("1211121")
    leads = {("1", 1): "2", ("1", 3): None, ("2", 2): "1", ("2", 3): None}
    assert found.trial.next_states == leads
    assert "from '1', death ends follow-up: 2 times" in repr(found)


def test_a_row_for_each_possible_transition_gives_the_same_trial():
    possible = pd.DataFrame({"state": list("1122"), "target": list("2313")})
    long = table(MOVES).merge(possible).assign(status=lambda x: x["next"] == x["target"])
    causes = {name: f"status & target == {x[-1]}" for name, x in STATES["causes"].items()}
    event = {"causes": causes, "state": "state"}
    assert checked(long, event).digest == checked(table(MOVES), STATES).digest
    assert "name the state at risk in event.state" in refusal(long, {"causes": causes})
    assert "several events" in refusal(long.assign(status=True), event)


def test_follow_up_may_end_while_no_recurrence_can_happen():
    found = checked(table(STAYS, (1, "from", "10"), (2, "from", "42")), RECURRENT)
    assert spans(found.trial)[:3] == [[0, 0, 10, 1], [0, 10, 30, 0], [0, 42, 42, 2]]


def test_only_an_event_that_ends_follow_up_ends_the_visits():
    for text, event in ((STAYS, RECURRENT), (MOVES, STATES)):
        late = VISITS.assign(day=[0, 43, 0, 60, 0, 30, 0, 20])
        assert "row 2 (subject 'a'): a visit is after" in refusal(table(text), event, visits=late)


@pytest.mark.parametrize(
    ("text", "cells", "words"),
    [
        (STAYS, [(1, "from", "9")], "row 1, 2 (subject 'a'): the episodes overlap"),
        (STAYS, [(3, "to", "2")], "row 4 (subject 'b'): the episode ends before it starts"),
        (STAYS, [(3, "to", "5")], "row 4 (subject 'b'): an episode has no length"),
        (STAYS, [(1, "to", "15")], "row 2 (subject 'a'): an episode has no length"),
        (STAYS, [(6, "to", "19"), (6, "relapse", "1")], "row 7 (subject 'c'): an episode has no"),
        (STAYS, [(3, "from", "-1")], "row 4 (subject 'b'): it is before time 0"),
        (STAYS, [(5, "to", "")], "row 6 (subject 'c'): an episode's time is missing"),
        (STAYS, [(5, "dead", "")], "row 6 (subject 'c'): an episode's status is missing"),
        (STAYS, [(1, "dead", "1")], "row 3 (subject 'a'): the episode comes after death"),
        (STAYS, [(2, "relapse", "1")], "row 3 (subject 'a'): more than one cause holds"),
        (STAYS, [(7, "id", "e")], "row 7, 8: 'd' is not an id in the episodes table"),
        (MOVES, [(6, "state", "1")], "row 7 (subject 'c'): the state does not follow"),
        (MOVES, [(4, "next", "3")], "row 6 (subject 'c'): the episode comes after an event"),
        (MOVES, [(5, "next", "2")], "row 6 (subject 'c'): the event leaves the subject in the"),
        (MOVES, [(5, "state", "")], "row 6 (subject 'c'): the state is missing"),
    ],
)
def test_impossible_episodes_are_refused_by_subject_and_row(text, cells, words):
    assert words in refusal(table(text, *cells), RECURRENT if text == STAYS else STATES)


def test_a_subject_with_an_unusable_row_can_be_left_out():
    rules = {"rules": {"missing_event": "drop"}}
    trial = checked(table(STAYS, (1, "to", "")), RECURRENT, rules).trial
    assert list(trial.ids) == list("bcd") and spans(trial)[0] == [0, 5, 20, 0]


def test_episodes_that_skip_a_day_get_a_caution():
    rows = table(STAYS, (1, "from", "11"), (2, "from", "31"), (5, "from", "9"), (6, "from", "20"))
    assert "starts one day after" in checked(rows, RECURRENT).cautions[0]


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (RECURRENT | {"start": None}, "name the column of their starts"),
        (RECURRENT | {"entry": "from"}, "enters at their first `start`"),
        (RECURRENT | {"recurrent": ["relaps"]}, "there is no cause 'relaps'"),
        (RECURRENT | {"state": "arm"}, "Remove one of the keys"),
        ({"status": "relapse"}, "name it in event.causes, and list it in event.recurrent"),
    ],
)
def test_keys_that_do_not_go_together(event, words):
    assert words in refusal(table(STAYS), event)

import numpy as np
import pandas as pd
import pytest

import jointdyn
from jointdyn.errors import InputError

NAN = np.nan
WIDE = pd.DataFrame(
    {
        "id": list("abcd"),
        "arm": list("ABBA"),
        "y0": [1, 4, 1, 2],
        "y1": [2.5, NAN, 5, 2.25],
        "y2": [NAN, 3, 4, NAN],
        "day1": [6, NAN, 8, 7],
        "day2": [NAN, 15, 13, NAN],
        "ill_at": [10, 20, 50, 33],
        "ill": [1, 0, 1, 0],
        "again_at": [25, NAN, NAN, NAN],
        "again": [1, NAN, NAN, NAN],
        "end": [42, 20, 50, 33],
        "dead": [1, 0, 0, 1],
    }
)
COLUMNS = {"y": ["y0", "y1", "y2"], "day": [0, "day1", "day2"]}
MOVES = {"status": None, "causes": {"ill": "ill", "death": "dead"}, "times": {"ill": "ill_at"}}
REPEATS = MOVES | {"recurrent": ["ill"], "times": {"ill": ["again_at", "ill_at"]}}


def checked(table=WIDE, wide=COLUMNS, event=(), episodes=None, **data):
    study = {
        "name": "wide",
        "data": {"id": "id", "time": "day", "time_unit": "day", "wide": wide, **data},
        "markers": [{"name": "y", "value": "y"}],
        "event": {"time": "end", "status": "dead", "model": "proportional_hazards", **dict(event)},
    }
    return jointdyn.check(study, table, None, episodes)


def refusal(*given, **named):
    with pytest.raises(InputError) as caught:
        checked(*given, **named)
    return str(caught.value)


def spans(found):
    return found.trial.episodes[["subject", "start", "stop", "transition"]].to_numpy().tolist()


def test_a_column_for_each_visit_gives_the_trial_of_the_long_table(tmp_path):
    long = pd.wide_to_long(WIDE.assign(day0=0), ["y", "day"], "id", "visit").reset_index()
    WIDE.to_csv(tmp_path / "wide.csv", index=False, sep=";", decimal=",")
    for table in (WIDE, tmp_path / "wide.csv", WIDE.astype({"y1": "str"})):
        assert checked(table).digest == checked(long, {}).digest
    planned = checked(wide={"y": ["y0", None, "y2"], "day": [0, 7, 14]}).trial.measurements["y"]
    assert planned["time"].tolist() == [0, 0, 14, 0, 14, 0]
    assert planned["value"].tolist() == [1, 4, 3, 1, 4, 2]


def test_the_visits_may_have_dates():
    def dated(days):
        return pd.Timestamp("2021-03-01") + pd.to_timedelta(days, "D")

    table = WIDE.assign(day0=dated(0), day1=dated(WIDE["day1"]), day2=dated(WIDE["day2"]))
    wide = COLUMNS | {"day": ["day0", "day1", "day2"]}
    assert checked(table, wide, start="day0").digest == checked().digest


def test_faults_in_wide_visits_name_the_row_of_the_file():
    assert "row 3: 'high' is not a number" in refusal(WIDE.assign(y2=["1", "3", "high", ""]))
    assert "row 3 (subject 'c'): a measurement has no time" in refusal(
        WIDE.assign(day1=[6, 7, NAN, 7])
    )
    assert "no column 'y3' (data.wide.y)" in refusal(wide=COLUMNS | {"y": ["y0", "y1", "y3"]})
    assert "the same number of visits" in refusal(wide=COLUMNS | {"y": ["y0", "y1"]})


def test_times_in_columns_give_the_trial_of_their_start_stop_rows():
    rows = pd.DataFrame(
        {"id": list("aabcd"), "from": [0, 10, 0, 0, 0], "end": [10, 42, 20, 50, 33]}
    ).assign(state=["start", "ill", "start", "start", "start"], to=[1, 2, 0, 1, 2])
    event = {"causes": {"ill": "to == 1", "death": "to == 2"}, "start": "from", "state": "state"}
    levels = {"state": ["start", "ill"]}
    long = checked(WIDE.drop(columns="end"), COLUMNS, event | {"status": None}, rows, levels=levels)
    found = checked(event=MOVES)
    assert found.digest == long.digest
    assert found.trial.next_states == {("start", 1): "ill", ("start", 2): None, ("ill", 2): None}


def test_recurrences_in_columns():
    expected = [[0, 0, 10, 1], [0, 10, 25, 1], [0, 25, 42, 2], [1, 0, 20, 0], [2, 0, 50, 1]]
    flagged = {"causes": {"ill": "true", "death": "dead"}}
    flagged |= {"times": {"ill": {"ill_at": "ill", "again_at": "again"}}}
    for event in (REPEATS, REPEATS | flagged):
        assert spans(checked(event=event)) == [*expected, [3, 0, 33, 2]]
    same_day = checked(WIDE.assign(again_at=[42, NAN, NAN, NAN]), event=REPEATS)
    assert spans(same_day)[1:3] == [[0, 10, 42, 1], [0, 42, 42, 2]]


def test_an_event_before_entry_sets_the_state_of_entry():
    table = WIDE.assign(entered=[12, 0, 3, 0])
    found = checked(table, event=MOVES | {"entry": "entered"})
    assert spans(found)[0] == [0, 12, 42, 2] and found.trial.episodes["state"][0] == "ill"


@pytest.mark.parametrize(
    ("time", "words"),
    [
        (43, "'ill_at', row 1 (subject 'a'): ill comes after follow-up has ended"),
        (42, "row 1 (subject 'a'): two events are at the same time"),
        (0, "row 1 (subject 'a'): the time of ill is zero or negative"),
        (NAN, "row 1 (subject 'a'): ill happened, and its time is missing"),
    ],
)
def test_impossible_times_in_columns_are_refused(time, words):
    assert words in refusal(WIDE.assign(ill_at=[time, 20, 50, 33]), event=MOVES)


def test_the_last_clear_visit_bounds_the_first_event():
    table = WIDE.assign(clear=[6, 15, NAN, 7])
    found = checked(table, event=MOVES | {"lower": "clear"}).trial.episodes
    assert found["free_until"].tolist() == [6, 42, 15, 50, 7]
    competing = {"status": None, "causes": {"a": "dead", "b": "end == 50"}, "lower": "clear"}
    found = checked(table, event=competing).trial.episodes
    assert found[["free_until", "stop"]].to_numpy().tolist() == [
        [6, 42],
        [15, 20],
        [50, 50],
        [7, 33],
    ]
    late = table.assign(clear=[11, 15, NAN, 7])
    assert "row 1 (subject 'a'): the interval ends" in refusal(
        late, event=MOVES | {"lower": "clear"}
    )


def test_a_cause_that_is_censored_before_the_end_gets_a_caution():
    found = checked(WIDE.assign(ill_at=[10, 15, 50, 33]), event=MOVES)
    assert any("ill is censored before follow-up ends" in text for text in found.cautions)
    assert not any("censored before" in text for text in checked(event=MOVES).cautions)

import numpy as np
import pandas as pd
import pytest
from small_trial import counted

import jointdyn
from jointdyn.data import paths
from jointdyn.data.store import data_digest, load_trial, save_trial
from jointdyn.errors import InputError

NAN = np.nan
VISITS = pd.DataFrame(
    {
        "id": list("aaabbccc"),
        "day": [0, 10, 20, 0, 10, -3, 0, 15],
        "y": [1, 2, 4, 3, 1, 5, 2, 2.5],
        "load": [5, 7, NAN, 1, 1, 2, NAN, 3],
    }
)
STAYS = pd.DataFrame(
    {
        "id": list("aaabcc"),
        "from": [0, 10, 25, 0, 0, 4],
        "to": [10, 20, 30, 12, 4, 18],
        "died": [0, 0, 1, 1, 0, 0],
        "ward": ["home", "icu", "day", "home", "home", "icu"],
    }
)


def checked(visits=VISITS, stays=STAYS, rules=(), marker=(), varying=("load",), **event):
    study = {
        "name": "changes",
        "data": {"id": "id", "time": "day", "time_unit": "day", "varying": list(varying)}
        | {"rules": dict(rules)},
        "markers": [{"name": "y", "value": "y", **dict(marker)}],
        "event": {"start": "from", "time": "to", "status": "died", "covariates": "ward + load"}
        | {"model": "proportional_hazards", **event},
    }
    return jointdyn.check(study, visits, None, stays)


def refusal(*given, **named):
    with pytest.raises(InputError) as caught:
        checked(*given, **named)
    return str(caught.value)


def at(covariates, name, subject, times, **side):
    subjects = np.full(len(times), subject)
    return list(paths.covariates_at(covariates, subjects, np.array(times, float), **side)[name])


def test_which_value_holds_at_a_change_in_a_gap_and_beyond_the_rows():
    table = checked().trial.covariates
    times = [-1, 0, 10, 10.1, 22, 25, 26, 99]
    wards = ["home", "home", "home", "icu", "icu", "icu", "day", "day"]
    assert at(table, "ward", 0, times) == at(table, "ward", 0, times, before=True) == wards
    assert at(table, "load", 0, [0, 9, 10, 20]) == [5, 5, 7, 7]
    assert at(table, "load", 0, [10, 10 + 1e-12, 10.1], before=True) == [5, 5, 7]
    assert at(table.iloc[[2, 2, 1]], "load", 1, [-3, 0, 15]) == [2, 2, 3]
    assert paths.change_times(table).tolist() == [[10, 25], [np.inf] * 2, [4, 15]]
    assert at(paths.held(table), "ward", 0, [99]) == ["home"]
    assert at(paths.known_at(table, np.full(3, 10.0)), "ward", 0, [5, 99]) == ["home", "icu"]


def test_changes_are_counted_stored_and_in_the_digest(tmp_path):
    found = checked()
    assert counted(found.trial, "covariate ward", "changes") == 2
    assert counted(found.trial, "covariate load", "the last value holds") == 2
    assert "it changes 2 times, carried forward from visits, and runs from 1 to 7" in repr(found)
    assert checked(VISITS[::-1], STAYS[::-1]).digest == found.digest
    assert checked(VISITS.replace({"load": {7: 8}})).digest != found.digest
    save_trial(found.trial, tmp_path)
    assert data_digest(loaded := load_trial(tmp_path)) == found.digest
    assert at(loaded.take(np.array([2, 0])).covariates, "ward", 1, [5, 26]) == ["home", "day"]


def test_a_value_that_is_first_known_after_entry_is_not_carried_back_unasked():
    late = VISITS.assign(load=[NAN, 7, 8, 1, 1, 2, NAN, 3])
    assert "row 1 (subject 'a'): load has no value at entry" in refusal(late)
    carried = checked(late, rules={"late_covariate": "first"}).trial
    assert at(carried.covariates, "load", 0, [0, 20]) == [7, 8]
    left = checked(late, rules={"late_covariate": "drop"}).trial
    assert list(left.ids) == ["b", "c"] and list(left.covariates["ward"].cat.categories) == [
        "home",
        "icu",
    ]
    assert at(left.covariates, "ward", 1, [1, 5]) == ["home", "icu"]
    assert checked(late, STAYS[1:]).trial.covariates["load"][0] == 7


def test_faulty_changes_are_refused():
    twice = pd.concat([VISITS, VISITS[1:2].assign(y=NAN, load=9)])
    assert "row 2, 9 (subject 'a'): the covariate has two values at one time" in refusal(twice)
    assert "(subject 'b'): load is missing" in refusal(VISITS.replace({"load": {1: NAN}}))
    unread = refusal(VISITS.assign(load=["high", "7", "", "1", "1", "2", "", "3"]))
    assert "'high' is not a number" in unread and "at entry" not in unread
    assert "list it in data.varying" in refusal(varying=[])
    assert "data.varying: there is no column 'lod'" in refusal(varying=["load", "lod"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"model": "accelerated_failure_time"}, "event.covariates: 'ward', 'load' changes"),
        ({"model": "general_hazard", "tie_scales": True}, "event.covariates: 'ward', 'load'"),
        (
            {"model": "general_hazard", "covariates": "1", "time_scale_covariates": "load"},
            "event.time_scale_covariates: 'load' changes",
        ),
        (
            {"model": "general_hazard", "covariates": "1", "time_scale_association": ["y.time"]}
            | {"marker": {"fixed": "time * load"}},
            "(y.time): 'load' changes",
        ),
        ({"marker": {"sd_by": "ward"}}, "y.sd_by: 'ward' changes"),
        ({"strata": "ward", "covariates": "load"}, "event.strata: 'ward' changes"),
    ],
)
def test_what_must_be_constant_refuses_a_covariate_that_changes(keys, words):
    assert words in refusal(**keys)

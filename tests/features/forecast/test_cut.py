"""A whole file, cut by the study, is the file that was cut at the time."""

import numpy as np
import pandas as pd
import pytest
from running_trial import cut_at, study_of, whole_trial

import jointdyn
from jointdyn.data.store import load_trial, save_trial
from jointdyn.study.shareable import shareable

VISITS, SUBJECTS = whole_trial(1, size=60)
CUT_VISITS, CUT_SUBJECTS = cut_at(VISITS, SUBJECTS, 18)


def assert_same(one, other):
    assert one.digest == other.digest
    assert one.trial.scalings == other.trial.scalings
    pd.testing.assert_frame_equal(one.trial.calendar, other.trial.calendar)


def set_aside(checked):
    counts = checked.counts[checked.counts["what"].str.startswith("set aside")]
    return counts.groupby("part")["number"].sum().to_dict()


def test_nothing_later_is_learnt_from_or_refused(tmp_path):
    study = study_of()
    study["markers"][0]["standardise"] = True
    is_late = ~VISITS.index.isin(CUT_VISITS.index)
    visits = VISITS.assign(y=VISITS["y"].astype(str).mask(is_late, "pending"))
    subjects = SUBJECTS.assign(arm=SUBJECTS["arm"].mask(SUBJECTS["randomised"] > 18, "third"))
    whole = jointdyn.check(study, visits, subjects)
    assert_same(whole, jointdyn.check(study, CUT_VISITS, CUT_SUBJECTS))
    assert list(whole.trial.covariates["arm"].cat.categories) == ["control", "new"]
    entered = SUBJECTS[SUBJECTS["randomised"] < 18]
    assert set_aside(whole) == {
        "subjects": len(SUBJECTS) - len(entered),
        "visits": is_late.sum(),
        "event": entered["died"].sum() - CUT_SUBJECTS["died"].sum(),
    }
    assert whole.trial.calendar["ongoing"].tolist() == (CUT_SUBJECTS["on_study"] == 1).tolist()
    save_trial(whole.trial, tmp_path)
    pd.testing.assert_frame_equal(load_trial(tmp_path).calendar, whole.trial.calendar)


def test_one_long_table_may_hold_the_event_on_its_last_row_and_be_rounded():
    long = VISITS.merge(SUBJECTS)
    long.loc[long["id"].duplicated(keep="last"), ["end", "died"]] = np.nan
    cut = CUT_VISITS.merge(CUT_SUBJECTS)
    whole, cut = (table.round({"end": 2}) for table in (long, cut))
    assert_same(jointdyn.check(study_of(), whole), jointdyn.check(study_of(), cut))


def test_dates_are_cut_by_the_day():
    subjects = pd.DataFrame(
        {
            "id": range(5),
            "randomised": ["01JAN2020", "01JAN2020", "11JAN2020", "21JAN2020", "31JAN2020"],
            "end": [30, 31, 5, 10, 9],
            "died": [1, 1, 0, 0, 1],
        }
    )
    study = study_of(cutoff="2020-01-31", times=["2020-03-01"])
    study |= {"markers": [], "data": {"id": "id", "time_unit": "day"}}
    study["event"]["association"] = []
    trial = jointdyn.check(study, subjects=subjects).trial
    assert trial.events["cause"].tolist() == [1, 0, 0, 0]
    assert trial.events["lower"].tolist() == [30, 30, 5, 10]
    assert trial.calendar["ongoing"].tolist() == [False, True, False, True]


def test_subjects_censored_at_their_last_contact_need_a_flag():
    last = CUT_SUBJECTS["id"].map(CUT_VISITS.groupby("id")["month"].max()) + 0.01
    lagged = CUT_SUBJECTS.assign(end=CUT_SUBJECTS["end"].mask(CUT_SUBJECTS["on_study"] == 1, last))
    with pytest.raises(jointdyn.InputError, match="say who is on study"):
        jointdyn.check(study_of(), CUT_VISITS, lagged)
    flagged = study_of(ongoing="on_study == 1")
    ongoing = jointdyn.check(flagged, CUT_VISITS, lagged).trial.calendar["ongoing"]
    assert ongoing.tolist() == (lagged["on_study"] == 1).tolist()
    # At the end of the whole file, nobody is on study.
    whole = jointdyn.check(flagged, VISITS, SUBJECTS.assign(on_study=0))
    assert_same(whole, jointdyn.check(flagged, CUT_VISITS, CUT_SUBJECTS))


def test_a_flag_that_names_subjects_stays_out_of_shared_files():
    checked = jointdyn.check(study_of(ongoing="id != 7"), CUT_VISITS, CUT_SUBJECTS)
    cleared = [text for text, safe in checked.trial.conditions.items() if safe]
    assert shareable(checked.study, cleared)["forecast"]["ongoing"] == "withheld"


@pytest.mark.parametrize(
    ("forecast", "words"),
    [
        ({"times": [12]}, "before the cutoff"),
        ({"times": ["2021-01-01"]}, "must be a number too"),
        ({"times": []}, "nothing is asked"),
        ({"cutoff": "31/01/2020"}, "a date like 2020-01-31"),
        ({"cutoff": "2020-01-31", "times": ["2021-01-01"]}, "is a date, and these are numbers"),
        ({"cutoff": 0}, "nobody entered"),
        ({"entered": "randomized"}, "Did you mean 'randomised'"),
        ({"enrol": {"subjects": 10}}, "have entered already"),
        ({"events": [300]}, "cannot have 300 events"),
        ({"cause": "death"}, "has no 'death'"),
        ({"success": {"alpha": 0.025}}, "when the final analysis is"),
        ({"cutoff": 200, "times": [210]}, "0 subjects are still followed"),
    ],
)
def test_what_cannot_be_forecast_is_refused(forecast, words):
    with pytest.raises(jointdyn.InputError, match=words):
        jointdyn.check(study_of(**forecast), VISITS, SUBJECTS)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"entry": "randomised"}, "Remove event.entry"),
        ({"time": None, "status": None, "lower": "end", "upper": "end"}, "exact or right-censored"),
    ],
)
def test_other_kinds_of_event_are_refused_in_any_variant(event, words):
    changes = {f"event.{key}": value for key, value in event.items()}
    with pytest.raises(jointdyn.InputError, match=words):
        jointdyn.check(study_of() | {"variants": {"x": {"a": {}, "b": changes}}}, VISITS, SUBJECTS)


def test_blinded_data_have_counts_but_no_test():
    study = study_of()
    study["markers"][0]["fixed"] = "time"
    blinded = SUBJECTS.drop(columns="arm")
    assert "ongoing" in repr(jointdyn.check(study, VISITS, blinded))
    study["forecast"]["success"] = {"events": 30}
    with pytest.raises(jointdyn.InputError, match="blinded"):
        jointdyn.check(study, VISITS, blinded)


def test_the_control_is_the_reference_unless_another_is_stated():
    study = study_of(success={"events": 30})
    subjects = SUBJECTS.replace({"arm": {"control": "placebo", "new": "active"}})
    assert "'active' has fewer events than 'placebo'" in repr(
        jointdyn.check(study, VISITS, subjects)
    )
    study["treatment"] = {"column": "arm", "reference": "active", "times": [12]}
    assert "'placebo' has fewer events" in repr(jointdyn.check(study, VISITS, subjects))

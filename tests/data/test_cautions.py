import numpy as np
import pandas as pd
import pytest

import jointdyn
from jointdyn.data.store import load_trial, save_trial
from jointdyn.errors import InputError

SUBJECT = np.repeat(np.arange(24), 3)
VISITS = pd.DataFrame(
    {
        "id": [f"ZQX{subject}" for subject in SUBJECT],
        "month": np.tile([0, 3, 6], 24),
        "y": np.random.default_rng(0).normal(size=72),
        "site": np.array(["north", "south", "west"])[SUBJECT % 3],
        "grade": SUBJECT % 3,
        "male": (SUBJECT % 3 == 2).astype(int),
        "end": 7 + SUBJECT / 4,
        "died": 1 + SUBJECT % 2,
    }
)
NONE_IN_THE_WEST = VISITS["died"].where(VISITS["site"] != "west", 0)


def checked(marker=(), event=(), **columns):
    study = {
        "name": "odd",
        "data": {"id": "id", "time": "month", "time_unit": "month"},
        "markers": [{"name": "y", "value": "y", **dict(marker)}],
        "event": {"time": "end", "status": "died > 0", "model": "proportional_hazards"},
    }
    study["event"] |= dict(event)
    return jointdyn.check(study, VISITS.assign(**columns))


def test_an_ordinary_trial_has_no_caution():
    assert not checked(event={"covariates": "site"}).cautions
    assert not checked(
        {"fixed": "time + site"}, {"covariates": "grade"}, died=NONE_IN_THE_WEST
    ).cautions


def test_a_marker_that_is_constant_within_every_subject():
    with pytest.raises(InputError, match=r"column 'y'.*constant within every subject"):
        checked(y=SUBJECT * 0.37)
    assert "constant within" in checked({"outcome": "bernoulli"}, y=SUBJECT % 2).cautions[0]
    once = VISITS["y"].where(VISITS["month"] == 3 * (SUBJECT % 3))
    assert "measured once" in checked(y=once).cautions[0]


def test_event_times_that_are_all_equal():
    with pytest.raises(InputError, match=r"column 'end'.*all event times are equal"):
        checked(end=12, died=SUBJECT % 2)
    [caution] = checked(end=13 - SUBJECT % 2, died=SUBJECT % 2).cautions
    assert "All 12 event times are equal" in caution
    interval = {"time": None, "status": None, "lower": "a", "upper": "end"}
    assert "All 24 event times" in checked(event=interval, a=7, end=12).cautions[0]


@pytest.mark.parametrize(
    ("formula", "level"), [("site", "'west'"), ("C(grade)", "2"), ("male", "1")]
)
def test_a_level_with_no_events_is_named(formula, level):
    [caution] = checked(event={"covariates": formula}, died=NONE_IN_THE_WEST).cautions
    assert f"has no events at level {level}" in caution


def test_a_level_with_no_events_of_one_cause_is_named():
    event = {"status": None, "causes": {"a": "died == 1", "b": "died == 2"}, "covariates": "site"}
    [caution] = checked(event=event, died=NONE_IN_THE_WEST.replace(0, 1)).cautions
    assert "site has no events of the cause b at level 'west'" in caution


def test_follow_up_in_days_beside_visits_in_months_is_named():
    found = checked(end=(7 + SUBJECT / 4) * 14)
    assert "caution: Follow-up runs about 30 times past the last visit" in str(found)


def test_stored_cautions_tell_of_no_one_patient(tmp_path):
    alone = SUBJECT == 5
    site, died = VISITS["site"].mask(alone, "Tromsø"), VISITS["died"].mask(alone, 0)
    end = VISITS["end"].mask(alone, 4321)
    trial = checked(event={"covariates": "site"}, site=site, died=died, end=end).trial
    save_trial(trial, tmp_path)
    assert load_trial(tmp_path).cautions == trial.cautions and len(trial.cautions) == 2
    text = (tmp_path / "cautions.json").read_text()
    assert "1 level of under 3 subjects" in text
    assert not any(planted in text for planted in ("ZQX", "Troms", "4321", "720"))


def test_a_fit_warns_of_each_caution(monkeypatch):
    monkeypatch.setattr("jointdyn.inference.fit.fit_model", lambda *_, **__: None)
    with pytest.warns(UserWarning, match="Follow-up runs about 20 times"):
        jointdyn.fit(checked().study, VISITS.assign(end=VISITS["end"] * 10))

import numpy as np
import pandas as pd
import pytest
from designs import two_arm_study
from workspace import jobs_of

import jointdyn
from jointdyn.data.coding import Coding
from jointdyn.features.treatment.arms import baseline_table, follow_up_table

VISITS = pd.DataFrame(
    [
        ("a", 0, 1.0, "control", 50, 0.5, 1),
        ("b", 0, 2.0, "control", 60, 0.8, 0),
        ("c", 0, 6.0, "control", 70, 4.0, 0),
        ("c", 2, 9.0, "control", 70, 4.0, 0),
        ("d", 0, 3.0, "new", 41, 3.0, 1),
        ("d", 1, 4.0, "new", 41, 3.0, 1),
        ("e", 0, np.nan, "new", 47, 3.0, 0),
    ],
    columns=["patient", "year", "y", "arm", "age", "followed", "died"],
)


def checked(**section):
    study = two_arm_study()
    return jointdyn.check(study | {"treatment": study["treatment"] | section}, VISITS)


def test_the_baseline_table():
    found = checked(reference="new")
    table = baseline_table(found.study, found.trial).set_index(["term", "arm"])
    assert list(table.loc["Subjects", "count"].items()) == [("new", 2), ("control", 3)]
    assert table.loc["age", "control"][["mean", "sd"]].to_list() == [60, 10]
    assert table.loc["First y", "control"]["mean"] == 3
    assert table.loc["First y", "new"]["count"] == 1
    assert table.xs("new", level="arm")[["mean", "sd"]].isna().all(axis=None), "too few to show"


def test_the_follow_up_table():
    found = checked()
    table = follow_up_table(found.study, found.trial).pivot(index="term", columns="arm")
    expected = {
        "Event": [1, 1],
        "Event by year 1": [1, 0],
        "Censored before year 1": [1, 0],
        "Last visit before year 1, with no event by then": [1, 1],
        "Event by year 3": [1, 1],
        "Censored before year 3": [1, 0],
        "Last visit before year 3, with no event by then": [2, 1],
    }
    assert table["count"].loc[list(expected)].to_numpy().tolist() == list(expected.values())
    assert table["mean", "control"]["Follow-up (years)"] == pytest.approx(5.3 / 3)


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"reference": "placebo"}, "nobody has 'placebo'.*'control', 'new'"),
        ({"column": "site"}, "no formula uses 'site'"),
        ({"margin": {"survivl": 0.1}}, "Did you mean 'survival'"),
        ({"margin": -1}, "treatment.margin"),
        ({"times": [0]}, "treatment.times"),
    ],
)
def test_check_names_the_fault(section, message):
    with pytest.raises(jointdyn.InputError, match=message):
        checked(**section)


def test_other_times_of_interest_refit_nothing():
    study = two_arm_study()
    before, after = (
        jobs_of(jointdyn.load_study(study | {"treatment": study["treatment"] | x}))
        for x in ({}, {"times": [2]})
    )
    changed = {job.step for id_, job in before.items() if job.key != after[id_].key}
    assert {"arms", "contrasts", "contrast_figures", "report"} <= changed
    assert not changed & {"simulate", "data", "fit"}


def test_a_continuous_column_is_no_arm():
    study = two_arm_study()
    with pytest.raises(jointdyn.InputError, match="200 different values"):
        jointdyn.check(study | {"treatment": study["treatment"] | {"column": "age"}})


@pytest.mark.parametrize(
    ("values", "levels", "fixed", "column"),
    [
        (["a", "b"], {}, "time * arm", "time:arm[a]"),
        (["a", "b"], {"arm": ["a", "b"]}, "time * arm", "time:arm[a]"),
        ([0, 1], {}, "time + time:arm", "time:arm[0]"),
        ([1, 2, 3], {}, "time * C(arm)", "time:arm[1]"),
        # As a factor, these would be other models.
        ([0, 1], {}, "time:arm", "time:arm"),
        ([1, 2, 3], {}, "time * arm", "time:arm"),
    ],
)
def test_coefficients_are_against_the_reference(values, levels, fixed, column):
    visits = pd.DataFrame({"id": np.arange(60) // 2, "t": np.arange(60) % 2})
    visits = visits.assign(y=np.sin(np.arange(60)), arm=np.resize(values, 30).repeat(2))
    study = {
        "name": "referred",
        "data": {"id": "id", "time": "t", "time_unit": "year", "levels": levels},
        "markers": [{"name": "y", "value": "y", "fixed": fixed, "random": "1"}],
        "treatment": {"column": "arm", "reference": str(values[-1]), "times": [1]},
    }
    covariates = jointdyn.check(study, visits).trial.covariates
    names = Coding.learn(fixed, covariates, np.arange(30.0)).names
    assert column in names
    assert f"time:arm[{values[-1]}]" not in names


def test_a_simulation_states_its_coefficients_against_the_reference():
    study = two_arm_study(-0.7)
    study["treatment"]["reference"] = "new"
    stated = study["simulation"]["parameters"]
    study["simulation"]["parameters"] = {
        k.replace("[new]", "[control]"): x for k, x in stated.items()
    }
    truth = jointdyn.simulate(study).truth
    assert dict(truth.to_numpy())["event.arm[control]"] == -0.7

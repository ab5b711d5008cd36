import numpy as np
import pandas as pd
import pytest

from jointdyn.errors import InputError
from jointdyn.preflight import check_study
from jointdyn.study.load import load_study

TREATMENT = {"column": "arm", "reference": "A", "times": [8]}


def table():
    rng = np.random.default_rng(0)
    subjects = pd.DataFrame(
        {
            "id": range(40),
            "arm": ["A", "B"] * 20,
            "age": rng.normal(60, 9, 40).round(1),
            "end": rng.uniform(17, 30, 40).round(1),
            "died": rng.integers(0, 2, 40),
        }
    )
    visits = subjects.merge(pd.DataFrame({"week": [0, 4, 8, 12, 16]}), how="cross")
    return visits.assign(y=rng.normal(size=len(visits)))


def check(fixed, association, random="1", covariates="arm", **more):
    event = {"time": "end", "status": "died", "model": "proportional_hazards"}
    study = {
        "name": "courses",
        "data": {"visits": "visits.csv", "id": "id", "time": "week", "time_unit": "week"},
        "markers": [{"name": "y", "value": "y", "fixed": fixed, "random": random}],
        "event": event | {"covariates": covariates, "association": association},
    }
    return check_study(load_study(study | more), {"visits": table()})


@pytest.mark.parametrize(
    "fixed",
    [
        "I(time == 8)",
        "I(time == 16) * arm",
        "I(time != 8)",
        "I(8 == time):age",
        "I(time / 4 == 2)",
        "I(time >= 8):I(time <= 8)",
        "I((time > 7.99) * (time < 8.01))",
        "I(time > 6 & time < 10)",
        "I((time - 8) ** 2 < 1)",
        "I((time >= 8) - (time > 8))",
    ],
)
def test_a_spike_is_refused_where_the_curve_is_read_between_visits(fixed):
    with pytest.raises(InputError, match=r"value\(y\) reads the curve between visits. Write C\("):
        check(fixed, ["value(y)"])


def test_a_spike_stands_only_while_nothing_reads_between_visits():
    assert len(check("I(time == 8) * arm", ["y.Intercept"]).trial) == 40
    with pytest.raises(InputError, match="`treatment` reads"):
        check("I(time == 8) * arm", ["y.Intercept"], treatment=TREATMENT)


@pytest.mark.parametrize(
    ("fixed", "association", "random", "words"),
    [
        ("time * arm", ["slope(y)"], "1", r"slope\(y\) is collinear with 'arm\[B\]'"),
        ("time + I(time ** 2) + time:arm", ["slope(y)"], "1", "collinear with 'arm"),
        ("time * arm", ["slope(y)", "y.time"], "time", r"y.time is collinear with 'slope\(y\)'"),
        ("time + arm", ["y.Intercept", "value(y)"], "1", "collinear with 'arm.B.', 'y.Intercept'"),
        ("time", ["value(y)", "area(y)"], "1", r"area\(y\) is collinear with 'value\(y\)'"),
        ("C(time)", ["value(y)", "area(y)"], "1", "collinear"),
        ("time", ["value(y)", "area(y)", "y.Intercept"], "time", "collinear"),
        ("C(time) + arm", ["slope(y)"], "1", "same for every subject"),
        ("log(time)", ["value(y)"], "1", "undefined, at time 0"),
        ("sqrt(time)", ["slope(y)"], "time", r"not finite where 'sqrt\(time\)'"),
        ("time", ["slope(y)"], "I(time ** 0.8)", "not finite where"),
        ("I(time > 6)", ["slope(y)"], "time", "not finite where"),
        ("I(time > 0)", ["slope(y)"], "time", "not finite where"),
        ("log(20 - time)", ["value(y)"], "1", "not finite over the whole follow-up"),
        ("sqrt(age / 2.5 - time + 3)", ["area(y)"], "1", "not finite over the whole"),
        ("I(1 / (3 * time - 7))", ["value(y)"], "1", "not finite over the whole"),
        ("I((time - 5.3) ** -2)", ["value(y)"], "1", "not finite over the whole"),
    ],
)
def test_an_association_that_cannot_be_estimated_is_refused(fixed, association, random, words):
    with pytest.raises(InputError, match=words):
        check(fixed, association, random)


@pytest.mark.parametrize(
    ("fixed", "association", "random"),
    [
        ("~ C(time) * arm", ["value(y)", "slope(y)", "area(y)"], "~time"),
        ("C(time) * arm", ["slope(y)"], "1"),
        ("time * arm", ["value(y)", "slope(y)"], "time"),
        ("time * age", ["slope(y)"], "1"),
        ("time + I((time > 6) * (time - 6))", ["slope(y)"], "time"),
        ("I(time > 0) + I(time >= 8) * arm", ["value(y)", "area(y)"], "time"),
        ("I(time == 0)", ["value(y)"], "time"),
        ("sqrt(time)", ["value(y)", "area(y)"], "sqrt(time)"),
        ("log(time + 0.01) + I(time ** 3) + I(1 / (time + 1))", ["slope(y)"], "time"),
        ("bs(time, df=4) + as.numeric(age > 60):time", ["value(y)", "slope(y)"], "ns(time, 2)"),
    ],
)
def test_sound_associations_pass(fixed, association, random):
    assert len(check(fixed, association, random).trial) == 40


def test_the_id_is_no_covariate():
    with pytest.raises(InputError, match="ids would be stored"):
        check("time", [], covariates="I(id == 7)")

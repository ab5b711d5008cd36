import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jointdyn.data.coding import Coding
from jointdyn.errors import InputError

OLD = json.loads((Path(__file__).parents[1] / "reference" / "codings-0.2.0.json").read_text())


def knots(formula, x):
    [state] = Coding.learn(formula, pd.DataFrame({"age": x})).state.values()
    return np.array(state["knots"])


@pytest.mark.parametrize("formula", ["ns(age, df=4)", "bs(age, df=6)"])
@pytest.mark.parametrize("spread", [0.2, 4])
def test_knots_span_the_data_and_are_no_patients_value(formula, spread):
    ages = np.random.default_rng(1).lognormal(3, spread, 41)
    found = knots(formula, ages)
    assert not np.isin(found, ages).any()
    assert found[0] < ages.min() and ages.max() < found[-1] and (np.diff(found) > 0).all()
    exact = np.quantile(ages, np.linspace(0, 1, 5))
    assert found[1:-1] == pytest.approx(exact[1:-1], abs=ages.std() / 128)
    assert found == pytest.approx(exact, abs=ages.std() / 2)
    assert knots(formula, 12 * ages) == pytest.approx(12 * found)


def test_shared_and_stated_knots_stay():
    assert list(knots("ns(age, knots=[2])", [0.0] * 5 + [1.3, 7.7]))[:2] == [0, 2]


@pytest.mark.parametrize("stored", OLD["fits"], ids=lambda stored: stored["coding"]["formula"])
def test_a_coding_of_0_2_0_gives_the_columns_that_were_fitted_or_refuses(stored):
    coding, new = Coding(**stored["coding"]), pd.DataFrame(OLD["new"])
    if coding.formula in ("I((age > 60) + (ecog > 0))", "I(-(age > 60))"):
        with pytest.raises(InputError, match=r"for logic and not for arithmetic.*Fit it again"):
            coding.matrix(new)
    else:
        np.testing.assert_allclose(coding.matrix(new), stored["matrix"], atol=1e-8)


def test_boundary_knots_do_not_give_back_the_oldest_patients_age():
    ages = np.random.default_rng(2).integers(30, 80, 200).astype(float)
    lasts = [knots("ns(age, 2)", np.r_[ages, oldest])[-1] for oldest in np.arange(81, 95)]
    assert (np.round(lasts) == np.arange(81, 95)).mean() < 0.3


def test_the_visit_as_a_factor_is_joined_by_straight_lines():
    subjects = pd.DataFrame({"arm": ["A", "B"] * 3})
    coding = Coding.learn("C(time) * arm", subjects, np.repeat([0, 4, 12.0], 6))
    assert coding.names == [
        *("Intercept", "time[4]", "time[12]", "arm[B]", "time[4]:arm[B]", "time[12]:arm[B]")
    ]
    assert coding.breaks == [4, 12]
    times = np.array([-1, 0, 1, 4, 6, 12, 50])
    matrix = coding.matrix(pd.DataFrame({"arm": "B", "time": times}))
    assert matrix @ [1, 2, 3, 10, 20, 40] == pytest.approx([11, 11, 16.5, 33, 38.25, 54, 54])


def test_irregular_visits_need_the_planned_times():
    subjects, rng = pd.DataFrame(index=range(6)), np.random.default_rng(0)
    times = np.repeat([0, 4, 12.0], 6) + rng.uniform(0, 0.5, 18)
    with pytest.raises(InputError, match=r"C\(time, visits=") as caught:
        Coding.learn("C(time)", subjects, times)
    assert not re.search(r"\d\.\d", str(caught.value))
    coding = Coding.learn("0 + C(time, visits=c(12, 0, 4))", subjects, times)
    assert list(coding.state.values()) == [{"visits": [0, 4, 12]}]
    assert coding.matrix(pd.DataFrame({"time": [5.0]}))[0] == pytest.approx([0, 7 / 8, 1 / 8])


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("C(n)", "5,000 levels, and the limit is 200"),
        ("bs(n, df=50):bs(x, df=50):ns(n, df=50)", "125,001 columns"),
        ("C(x * (n < 20))", "one subject's own value"),
        ("ns(x, knots=[9])", "at or beyond the end"),
        ("ns(I(x * (n > 4000)), df=3)", "at or beyond the end"),
        ("I(arm > 1)", "compare a factor with a level"),
        ('I(n == "1")', "a number with a number"),
        ("log(ns(x, 2))", "cannot stand inside a function"),
        ("Intercept", "two columns would be named"),
    ],
)
def test_what_has_no_safe_columns_is_refused(formula, words):
    x = np.random.default_rng(0).random(5000)
    table = pd.DataFrame({"n": np.arange(5000.0), "x": x, "Intercept": x, "arm": ["A", "B"] * 2500})
    with pytest.raises(InputError, match=words):
        Coding.learn(formula, table)

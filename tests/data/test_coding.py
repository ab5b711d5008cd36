import numpy as np
import pandas as pd
import pytest

from jointdyn.data.coding import Coding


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

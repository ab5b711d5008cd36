import numpy as np
import pandas as pd
import pytest
from designs import CURRENT_VALUE, WEIBULL, simulated, stated_fit

import jointdyn
from jointdyn.cli.app import main
from jointdyn.data.ranges import CROWD, shareable_facts
from jointdyn.data.trial import Trial

USUAL = pd.DataFrame({"patient": "new", "year": [0, 1], "y": [1, 1.3], "age": 50, "sex": 1})


@pytest.fixture(scope="module")
def fit():
    covariates = {"age": "uniform(23, 89)", "sex": "bernoulli(0.5)"}
    event = CURRENT_VALUE | {"covariates": "age + sex"}
    parameters = WEIBULL | {"event.age": -0.01, "event.sex": 0.1}
    return stated_fit(simulated(event, parameters, covariates=covariates), draws=40)


@pytest.mark.filterwarnings("error")
def test_a_usual_subject_is_not_marked_and_default_curves_end_with_follow_up(fit):
    found = jointdyn.predict(fit, USUAL)
    assert found.event["time"].max() == pytest.approx(4)
    for table in (found.subjects, found.event, found.markers):
        assert not table["unusual"].any() and (table["reason"] == "").all()


@pytest.mark.parametrize(
    ("cells", "options", "reason"),
    [
        ({"age": 7}, {}, "age is outside the trial's range, about 20 to 90"),
        ({"age": 120}, {}, "age is outside"),
        ({"sex": 2}, {}, "sex is not 0 or 1"),
        ({"sex": 0.5}, {}, "sex is not 0 or 1"),
        ({}, {"landmark": 8}, "the landmark is outside the trial's follow-up, about year 0 to 4"),
        ({}, {"horizon": 4}, "times after year 4 are past"),
        ({}, {"times": [9], "event_free": False}, "times after year 4 are past"),
    ],
)
def test_the_reason_is_in_the_tables_the_warning_and_the_plot(fit, cells, options, reason):
    with pytest.warns(UserWarning) as cautions:
        found = jointdyn.predict(fit, USUAL.assign(**cells), **options)
    assert any(reason in str(caution.message) for caution in cautions)
    for table in (found.subjects, found.markers):
        assert table["unusual"].iloc[-1] and reason in table["reason"].iloc[-1]
    marker, event = (found.plot().axes[at] for at in (0, -1))
    assert "UNUSUAL" in marker.get_title("left")
    assert reason in event.get_title("right").replace("\n", " ")


def test_the_command_marks_only_the_rows_outside(fit, tmp_path, capfd):
    fit.save(tmp_path / "fit")
    pd.concat([USUAL, USUAL.assign(patient="child", age=7)]).to_csv(tmp_path / "new.csv")
    arguments = ["predict", tmp_path / "fit", tmp_path / "new.csv", "--time", 4, "--time", 5]
    with pytest.raises(SystemExit):
        main([*map(str, arguments), "--out", str(tmp_path / "out")])
    marks = pd.read_csv(tmp_path / "out" / "event.csv").groupby("id")["unusual"].agg(list)
    assert marks.to_dict() == {"child": [True] * 3, "new": [False, False, True]}
    assert "UNUSUAL: age is outside" in capfd.readouterr().out


@pytest.mark.parametrize("seed", range(40))
def test_a_range_holds_everyone_closely_and_no_one_patients_value(seed):
    rng = np.random.default_rng(seed)
    size, scale = rng.integers(8, 200), 10.0 ** rng.integers(0, 5)
    values = (scale * (rng.normal(0, 8) + 9 * rng.lognormal(size=size))).round(rng.integers(3))
    trial = Trial(np.arange(size).astype(str), pd.DataFrame({"x": values}), {}, None)
    low, high = shareable_facts(trial, ["x"])["ranges"]["covariates"]["x"]["ends"]
    assert low <= values.min() and values.max() <= high
    assert high - low <= 1.4 * np.ptp(values) + 4
    assert all(not 0 < (values == end).sum() < CROWD for end in (low, high) if end)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from designs import CURRENT_VALUE, WEIBULL, simulated, stated_fit

import jointdyn
from jointdyn.cli.app import main
from jointdyn.features.prediction import effects
from jointdyn.model.joint import JointModel
from jointdyn.study.variants import override

VISITS = pd.DataFrame(
    {
        "patient": ["007", "007", "7", "=x$^$"],
        "year": [0, 1, 0.5, 0],
        "y": [1, 2, 0.4, None],
        "arm": "b",
    }
)


@pytest.fixture(scope="module")
def fit():
    event, arms = CURRENT_VALUE | {"covariates": "arm"}, {"arm": {"levels": {"a": 1, "b": 1}}}
    return stated_fit(simulated(event, WEIBULL | {"event.arm[b]": 1}, covariates=arms), draws=40)


def test_a_prediction_does_not_depend_on_who_else_is_in_the_table(fit):
    together, alone = (jointdyn.predict(fit, x, horizon=2) for x in (VISITS[::-1], VISITS[2:3]))
    subjects = together.subjects.set_index("id").loc[["007", "7", "=x$^$"]]
    assert subjects["landmark"].to_list() == [1, 0.5, 0]
    assert subjects["measurements"].to_list() == [2, 1, 0]
    own = together.event[together.event["id"] == "7"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own, alone.event, rtol=1e-5)
    assert own["time"].iloc[[0, -1]].to_list() == [0.5, 2.5]
    assert own["mean"].iloc[0] == 1
    assert (np.diff(own["mean"]) < 0).all()


def test_one_level_is_coded_as_in_the_fit_and_an_unseen_one_is_named(fit):
    a, b = (jointdyn.predict(fit, VISITS[3:].assign(arm=x), times=[0.1]).event for x in "ab")
    assert np.log(b["mean"].iloc[1]) / np.log(a["mean"].iloc[1]) == pytest.approx(np.e, rel=0.02)
    with pytest.raises(jointdyn.InputError, match=r"'placebo'.*known levels, 'a', 'b'"):
        jointdyn.predict(fit, VISITS.assign(arm="placebo"))


def test_visits_after_the_landmark_are_counted_and_not_used(fit):
    cut, whole = (
        jointdyn.predict(fit, x, landmark=0.5, times=[2]) for x in (VISITS[:1], VISITS[:2])
    )
    pd.testing.assert_frame_equal(cut.event, whole.event)
    assert whole.subjects["later_measurements_unused"].to_list() == [1]


def test_having_lasted_is_informative_unless_it_is_not_assumed(fit):
    lasted, unknown = (
        jointdyn.predict(fit, VISITS[3:], landmark=3, times=[0, 4], event_free=free)
        for free in (True, False)
    )
    assert unknown.event.empty
    assert unknown.markers["mean"][:2].to_list() == pytest.approx([1, 2.2], abs=0.1)
    assert lasted.markers["mean"][1] < 1.5


def test_doubtful_results_are_marked(fit, monkeypatch):
    monkeypatch.setattr(effects, "ROUNDS", ((8, 8.5),))
    with pytest.warns(UserWarning, match="did not converge|'7' rest on few") as cautions:
        found = jointdyn.predict(replace(fit, diagnostics={"converged": False}), VISITS[2:3])
    assert len(cautions) == 2
    assert found.plot().axes[0].get_title("left") == "patient 7, NOT CONVERGED, NOT RELIABLE"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"landmark": -1}, "landmark: give a time"),
        ({"horizon": np.nan}, "horizon: give a positive"),
        ({"horizon": 1, "times": [2]}, "not both"),
        ({"landmark": 3, "times": [2]}, "none is after the landmark"),
    ],
)
def test_faults_are_named(fit, options, message):
    with pytest.raises(jointdyn.InputError, match=message):
        jointdyn.predict(fit, **{"visits": VISITS} | options)


def test_a_history_in_other_units_is_marked(fit):
    for wrong in (VISITS.assign(year=365 * VISITS["year"]), VISITS.assign(y=30 * VISITS["y"])):
        with pytest.warns(UserWarning, match="far outside the fitted trial|few effective"):
            subjects = jointdyn.predict(fit, wrong).subjects
        assert set(subjects["id"][subjects["unusual"]]) == {"007", "7"}


def test_an_impossible_history_is_named():
    fit = stated_fit(
        simulated({"model": "proportional_hazards"}, WEIBULL | {"event.value(y)": None})
    )
    with pytest.raises(jointdyn.InputError, match="histories of subjects '7'"):
        jointdyn.predict(fit, VISITS[2:3], landmark=1e300, draws=40)


def test_the_command_needs_no_subjects_file(fit, tmp_path, capfd):
    fit.save(tmp_path / "fit")
    assert not (tmp_path / "fit" / "subjects.nc").exists()
    VISITS.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["predict", tmp_path / "fit", tmp_path / "new.csv", "--horizon", 2]
    for code in (0, 1):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--out", str(tmp_path / "out")])
        assert stop.value.code == code
    written, expected = (
        pd.read_csv(tmp_path / "out" / "event.csv"),
        jointdyn.predict(fit, VISITS, horizon=2),
    )
    assert written["mean"].to_list() == pytest.approx(expected.event["mean"].to_list())
    assert set(written["id"]) == {"007", "7", "'=x$^$"}
    assert (tmp_path / "out" / "predictions.png").is_file()
    printed, last = capfd.readouterr(), written.groupby("id")["mean"].last()
    assert f"007: survival from year 1 to 3: {last['007']:.3f}" in printed.out
    assert "is not empty" in printed.err


def test_a_measurements_band_is_smooth_and_as_wide_as_its_errors_make_it(fit):
    found = jointdyn.predict(fit, VISITS[:2], horizon=2)
    ahead = found.markers[found.markers["time"] >= 1].set_index("quantity")
    mean, seen = (ahead.loc[f"{kind}(y)"] for kind in ("mean", "measurement"))
    width = (seen["q97.5"] - seen["q2.5"]).to_numpy()
    # Errors that are drawn anew at each time make this about 0.1.
    assert np.abs(np.diff(width, 2)).mean() < 0.02 * width.mean()
    errors = 2 * 1.96 * np.median(fit.draws("y.sigma"))
    np.testing.assert_allclose(width, np.hypot(mean["q97.5"] - mean["q2.5"], errors), rtol=0.2)


def test_a_logged_marker_is_also_predicted_as_it_is_recorded(fit):
    study = override(fit.model.study, {"y.transform": "log"})
    logged = replace(fit, model=JointModel(study, fit.model.facts))
    found = jointdyn.predict(logged, VISITS[:2].assign(y=np.exp([1, 2])), times=[2])
    plain = jointdyn.predict(fit, VISITS[:2], times=[2]).markers
    np.testing.assert_allclose(found.markers["recorded_q50"], np.exp(plain["q50"]), rtol=1e-4)
    shown = repr(found)
    assert len(shown) < 800 and f"{found.markers['recorded_q50'].iloc[0]:.1f}"[:-1] in shown

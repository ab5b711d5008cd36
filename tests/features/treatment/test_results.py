"""Hazard ratios, medians, subgroups, mediation and tipping points, against independent answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from designs import linear_study, stated_fit, two_arm_study
from scipy import integrate, optimize

import jointdyn
from jointdyn.assessment.tables import write_table
from jointdyn.data.store import save_trial
from jointdyn.features.treatment import contrasts
from jointdyn.features.treatment.arms import arms_of, write_arms
from jointdyn.features.treatment.event_curves import EventCurves
from jointdyn.features.treatment.figures import write_figures
from jointdyn.features.treatment.observed import event_check
from jointdyn.features.treatment.report import treatment_sections
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.events.transition import Transition
from jointdyn.report.page import Report

ARMS = {"arm": {"levels": {"control": 1, "new": 1}}}


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(contrasts, "_POINTS", (512,))
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 4)
    monkeypatch.setattr(contrasts, "_CURVE_DRAWS", 4)


def fit_of(made, *others):
    """With each subject's true effects."""
    effects = np.stack([made.effects.loc[made.trial.ids].to_numpy().T] * 4)
    coords = {"chain": ("sample", np.arange(4)), "draw": ("sample", np.zeros(4, int))}
    coords["subject"] = made.trial.ids
    subjects = xr.Dataset({"effects": (("sample", "effect", "subject"), effects)}, coords)
    return replace(stated_fit(made, *others, draws=16), subjects=subjects)


def contrast(made, *others, **section):
    section = {"column": "arm", "reference": "control", "times": [3]} | section
    return jointdyn.contrasts(fit_of(made, *others), made.trial, **section)


def test_the_hazard_ratio_is_the_root_of_coxs_expected_score():
    """Three unequal arms, whose Weibull hazards cross."""
    shapes, shares = np.array([1.0, 0.6, 1.8]), np.array([0.5, 0.3, 0.2])
    summary = EventCurves(Scheme([Transition()]), shares, np.array([0.5, 2.0]), 3)
    found = summary(np.exp(-(summary.grid ** shapes[:, None]))[None, None, :, None])

    def score(logs, end):
        def integrand(t):
            at_risk = shares * np.exp(-(t**shapes))
            events, risks = at_risk * shapes * t ** (shapes - 1), at_risk * np.exp([0, *logs])
            return (events - events.sum() * risks / risks.sum())[1:]

        return integrate.quad_vec(integrand, 0, end, epsabs=1e-6)[0]

    for at, end in enumerate(summary.times):
        exact = optimize.fsolve(score, [0, 0], end)
        assert found["hazard_ratio"][0, 0, 1:, at] == pytest.approx(exact, abs=0.01)
    assert found["median_time"].ravel() == pytest.approx(np.log(2) ** (1 / shapes), rel=1e-3)


def exponential(**changes):
    """A hazard of 0.3 exp(0.5 y), with y nearly level at 0, and halved by the arm."""
    event = {"model": "proportional_hazards", "association": ["value(y)"], "covariates": "arm"}
    parameters = {"event.Intercept": np.log(0.3), "event.baseline.log_shape": 0, "y.time": 0}
    parameters |= {"event.value(y)": 0.5, "event.arm[new]": np.log(0.5), "y.Intercept": 0}
    parameters |= {"y.sd(Intercept)": 1e-4, "y.sd(time)": 1e-4}
    return jointdyn.simulate(linear_study(event, parameters, covariates=ARMS, **changes))


def test_a_median_that_is_not_reached_is_bounded_and_not_extrapolated():
    found = contrast(exponential())
    row = found.table.set_index("quantity").loc["median_time"]
    assert row["horizon"] == 4
    assert row["reference_q50"] == pytest.approx(np.log(2) / 0.3, rel=1e-3)
    assert row[["arm_q2.5", "arm_q50", "q97.5", "p_reached"]].to_list() == [np.inf] * 3 + [0]
    assert row["q2.5"] == pytest.approx(4 - np.log(2) / 0.3, rel=1e-3)
    assert row[["mean", "q50", "time"]].isna().all()


def test_a_shift_after_dropout_has_its_closed_form():
    made = exponential(dropout_rate=0.3)
    tipping = {"shift": "y", "by": [1, 2]}
    found = contrast(made, primary_quantity="survival", tipping=tipping)
    table = found.tipping.set_index(["quantity", "shift"])
    assert table.loc["survival", 0]["q50"] == found.table.query("primary")["q50"].item()
    new = (made.trial.covariates["arm"] == "new").to_numpy()
    events = made.trial.events[new]
    left = (3 - events["lower"]).clip(0) * (events["cause"] == 0)
    last = made.trial.measurements["y"].groupby("subject")["time"].max()[new]
    for shift in (1, 2):
        change = (np.exp(-0.15 * np.exp(0.5 * shift) * left) - np.exp(-0.15 * left)).mean()
        expected = np.exp(-0.45) - np.exp(-0.9) + change
        assert table.loc["survival", shift]["mean"] == pytest.approx(expected, abs=2e-4)
        assert table.loc["mean(y)", shift]["mean"] == pytest.approx(shift * (last < 2.75).mean())


def test_each_path_is_the_effect_of_a_model_that_has_only_it():
    """The arm moves two markers, the spread of one, and the association of the other."""
    study = two_arm_study(-0.5, -0.3)
    study["markers"].append(
        {"name": "z", "value": "z", "fixed": "arm", "random": "1", "sd_by": "arm"}
    )
    study["event"]["association"] = ["value(y)", "value(y):arm", "value(z)"]
    study["simulation"]["parameters"]["event.value(y):arm[new]"] = 0.2
    study["simulation"]["parameters"] |= {
        **{"z.Intercept": 0, "z.arm[new]": 0.6, "z.sigma": 1, "event.value(z)": 0.7},
        **{"z.sd(Intercept | arm[control])": 0.3, "z.sd(Intercept | arm[new])": 1.5},
    }
    parts = contrast(jointdyn.simulate(study), mediation=True).mediation
    assert parts["marker"].fillna("").to_list() == ["", "y", "z"] * 3
    without_z = {"z.arm[new]": 0, "z.sd(Intercept | arm[new])": 0.3}
    for count, changes in enumerate((without_z | {"y.time:arm[new]": 0}, without_z, {}), start=1):
        total = contrast(jointdyn.simulate(study, parameters=changes)).table.set_index("quantity")
        own = parts.groupby("quantity")["mean"].agg(list)
        assert sum(own["survival"][:count]) == pytest.approx(total["mean"]["survival"], abs=3e-3)
        assert np.prod(own["hazard_ratio"][:count]) == pytest.approx(
            total["mean"]["hazard_ratio"], rel=0.01
        )


def test_a_subgroups_effect_is_that_of_a_trial_of_its_subjects():
    study = two_arm_study(-0.5, -0.3)
    study["event"]["covariates"] = "arm * age"
    study["simulation"]["parameters"]["event.arm[new]:age"] = 0.4
    made = jointdyn.simulate(study)
    table = contrast(made, subgroups=["age > 0.3"]).subgroups.set_index("level")
    older = made.trial.covariates["age"].to_numpy() > 0.3
    for level, members in (("FALSE", ~older), ("TRUE", older)):
        trial = made.trial.take(np.flatnonzero(members))
        alone = jointdyn.contrasts(fit_of(made), trial, **study["treatment"]).table
        assert table["mean"][level] == pytest.approx(
            alone.query("primary")["mean"].item(), rel=0.02
        )
        assert table["subjects"][level] == members.sum()
    ratio = table["mean"]["TRUE"] / table["mean"]["FALSE"]
    assert table["interaction_mean"]["TRUE"] == pytest.approx(ratio, rel=0.01)
    assert ratio > 1.3


def test_the_observed_values_are_the_trials_and_no_ones_own():
    made = exponential(subjects=60)
    found, new = contrast(made), (made.trial.covariates["arm"] == "new").to_numpy()
    curve = found.curves.query("quantity == 'survival' and arm == 'new'").set_index("time")
    assert curve["at_risk"][2] == (made.trial.events["lower"][new] >= 2).sum()
    assert (curve.index == curve.index.round(2)).all()
    rows = made.trial.measurements["y"].query("time == 2")
    values = rows["value"][new[rows["subject"]]]
    seen = found.observed.set_index(["arm", "time"]).loc["new", 2]
    assert seen[["subjects", "observed", "se"]].to_list() == pytest.approx(
        [len(values), values.mean(), values.sem()], abs=values.sem() / 6
    )
    assert seen["observed"] != pytest.approx(values.mean(), abs=1e-6)
    assert seen["fitted"] == pytest.approx(0, abs=1e-3), "the true course"
    few = contrast(exponential(subjects=10), times=[4])
    assert 0 < len(few.observed) < 18
    assert few.observed["subjects"].min() >= 5


def test_the_events_check_passes_the_true_curves_and_fails_crossed_ones():
    made = exponential(subjects=400, dropout_rate=0.2)
    arms = arms_of(jointdyn.load_study(two_arm_study()).treatment, made.trial)
    grid = np.linspace(0, 2, 13) ** 2
    for hazards, passes in (
        ([0.3 * grid, 0.15 * grid], True),
        ([0.3 * grid, 0.06 * grid**2], False),
    ):
        curves = np.exp(-np.array(hazards))[None, :, None]
        assert (event_check(made.trial.events, arms, grid, curves) > 0.01) == passes


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"primary_quantity": "hazard"}, "Did you mean 'hazard_ratio'"),
        ({"primary_quantity": "median_time"}, "may not be reached"),
        ({"subgroups": ["sex"]}, "no formula uses"),
        ({"subgroups": ["arm"]}, "other than the arm"),
        ({"subgroups": ["age"]}, "Give a condition"),
        ({"subgroups": ["age > 2.5"]}, "under 5 subjects|everyone is alike"),
        ({"subgroups": ["age >"]}, "treatment.subgroups: the formula"),
        ({"tipping": {"shift": "x", "by": [1]}}, "no marker 'x'"),
        ({"tipping": {"shift": "y.slope", "by": [1]}}, "Use one of .*y.time"),
        ({"tipping": {"shift": "y", "by": [1], "arms": ["old"]}}, "nobody has 'old'"),
    ],
)
def test_what_cannot_be_given_is_refused_before_any_fit(keys, words):
    study = two_arm_study(subjects=40)
    with pytest.raises(jointdyn.InputError, match=words):
        jointdyn.check(study | {"treatment": study["treatment"] | keys})


def test_the_tables_figures_and_report(tmp_path):
    odd = "<i>$x^$"
    study = two_arm_study(-0.7, dropout_rate=0.3)
    study["simulation"]["covariates"]["arm"]["levels"] = {"control": 1, "new": 1, odd: 1}
    study["simulation"]["parameters"] |= {f"event.arm[{odd}]": 0.2, f"y.time:arm[{odd}]": 0}
    study["data"]["levels"] = {"arm": ["control", "new", odd]}
    study["treatment"] |= {"margin": {"hazard_ratio": 0.8}, "primary_time": 2, "mediation": True}
    study["treatment"] |= {"subgroups": ["age > 0"], "tipping": {"shift": "y", "by": [1, 8]}}
    made = jointdyn.simulate(study | {"labels": {"event": "death"}})
    fit_of(made).save(tmp_path / "fits" / "main")
    save_trial(made.trial, tmp_path / "data")
    write_arms(made.study, tmp_path / "data", tmp_path)
    contrasts.write_contrasts(
        made.study, "main", tmp_path / "fits" / "main", tmp_path / "data", tmp_path
    )
    assert set(write_figures(made.study, tmp_path, tmp_path).values()) == {"aggregate"}

    def sections():
        names = (path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*"))
        made_by = {
            name: {"job": "step/all", "record": "r"} for name in names if "summary" not in name
        }
        return treatment_sections(Report(made.study, tmp_path, made_by))

    treatment = sections()
    page = treatment.headline() + treatment.section() + treatment.arms() + treatment.methods()
    assert page.count("<img") == 6
    assert "<i>" not in page
    assert "support no conclusion" in treatment.headline()
    assert "No term of the model crosses the arm with age &gt; 0" in page
    assert "§ By assumption" in page

    table = pd.read_csv(path := tmp_path / "tables" / "treatment.csv")
    assert len(table) == len(table.drop_duplicates(["quantity", "time", "contrast"])) == 32
    table.assign(converged=True).to_csv(path, index=False)
    failing = {"fit": "main", "marker": "y", "statistic": "share beyond a limit", "p_value": 0.001}
    write_table(pd.DataFrame([failing]), tmp_path / "tables" / "statistics.csv", made.study)
    words = sections().headline()
    assert "The hazard ratio of death up to year 2, for new against control, is 0.5" in words
    assert "beyond the margin of 0.800 it is &gt; 0.999" in words
    assert "comes to include 1 if y is shifted after dropout by about" in words
    assert "under the limit" not in words, "nobody asked for it"
    assert "‡" not in words
    assert "Probability of y under the limit ‡" in sections().section()

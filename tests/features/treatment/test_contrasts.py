import numpy as np
import pytest
from designs import large_trial_truth, shipped_study, simulated, stated_fit, two_arm_study
from scipy import integrate, optimize
from toy_model import Toy, toy_study

import jointdyn
from jointdyn.assessment.draws import Fitted
from jointdyn.features.treatment import contrasts
from jointdyn.features.treatment.arms import arms_of
from jointdyn.features.treatment.section import EVENT, Treatment
from jointdyn.features.treatment.standardise import Standardiser, Views
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.tensors import numeric
from jointdyn.simulation.stated import stated_values

KEYS = ["quantity", "time"]


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    """Draws that repeat have no posterior spread, so no integration would seem fine enough."""
    monkeypatch.setattr(contrasts, "_POINTS", (512,))
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 8)


def contrast(trial, *others, **section):
    section = {"column": "arm", "reference": "control", "times": [1, 3]} | section
    return jointdyn.contrasts(stated_fit(trial, *others, draws=40), trial.trial, **section)


@pytest.mark.parametrize(("direct", "on_marker"), [(0, 0), (-0.7, 0), (0, -0.4)])
def test_contrasts_are_those_of_a_large_trial(direct, on_marker):
    """validation/test_treatment.py does the same with real fits."""
    study = two_arm_study(direct, on_marker, subjects=1500)
    truth, error = large_trial_truth(study, 20_000)
    found = contrast(jointdyn.simulate(study))
    differences = found.table.set_index(KEYS)["mean"][truth.index]
    tolerance = 3.5 * np.hypot(error["new"], error["control"])
    assert (abs(differences - (truth["new"] - truth["control"])) < tolerance).all()
    levels = found.arms.pivot(index=KEYS, columns="arm", values="mean").loc[truth.index]
    assert np.allclose(levels, truth, atol=0.05)
    assert (differences["survival", 3] > 0.1) == bool(direct or on_marker)
    assert (differences["mean(y)"] == 0).all() == (not on_marker)


def test_three_numbered_arms_competing_risks_and_a_count():
    event = {"model": "proportional_hazards", "covariates": "dose"}
    event |= {"causes": {"a": "by_a", "b": "by_b"}}
    parameters = {"event.a.Intercept": -1, "event.a.baseline.log_shape": np.log(0.6)}
    parameters |= {"event.b.Intercept": -2, "event.b.baseline.log_shape": np.log(1.5)}
    parameters |= {"event.a.dose": -0.5, "event.b.dose": 0.3, "y.dose": 0.2, "y.sigma": None}
    marker = {"outcome": "poisson", "fixed": "time + dose"}
    trial = simulated(event, parameters, marker, covariates={"dose": "poisson(1)"})
    trial.trial.covariates["dose"] = trial.trial.covariates["dose"].clip(upper=2)
    found = contrast(trial, column="dose", reference="1", times=[2])
    assert found.table["contrast"].unique().tolist() == ["0 / 1", "2 / 1", "0 - 1", "2 - 1"]
    ratios = found.table.query("quantity in ('hazard_ratio(a)', 'hazard_ratio(b)')")["mean"]
    assert np.log(ratios).to_list() == pytest.approx([0.5, -0.5, -0.3, 0.3], abs=2e-3)

    def survival(t, dose):
        return np.exp(-np.exp(-1 - 0.5 * dose) * t**0.6 - np.exp(-2 + 0.3 * dose) * t**1.5)

    def second_cause(t, dose):
        return survival(t, dose) * np.exp(-2 + 0.3 * dose) * 1.5 * t**0.5

    for dose in range(3):
        means = found.arms[found.arms["arm"] == str(dose)].set_index("quantity")["mean"]
        second, area = (integrate.quad(f, 0, 2, (dose,))[0] for f in (second_cause, survival))
        expected = [survival(2, dose), 1 - survival(2, dose) - second, second, area]
        median = optimize.brentq(lambda t, x: survival(t, x) - 0.5, 0, 9, dose)
        assert means["median_time"] == pytest.approx(median, rel=1e-3)
        assert means["survival":"restricted_mean"].to_list() == pytest.approx(expected, abs=3e-4)
        variance = 0.8**2 + 2 * 2 * 0.3 * 0.8 * 0.3 + 4 * 0.3**2
        assert means["mean(y)"] == pytest.approx(np.exp(1.6 + 0.2 * dose + variance / 2), rel=0.01)


def test_each_of_the_biexponentials_parameters_takes_the_arm():
    study = shipped_study("default")
    formulas = dict.fromkeys(("first_level", "second_level", "second_rate"), "arm")
    study["markers"][1] |= formulas | {"first_rate": "cd4 + arm"}
    effects = {"log_level1": 1, "log_rate1": 0.5, "log_level2": -1, "rate2": 0.02}
    design = {
        "parameters": {f"viral.{name}:arm[new]": x for name, x in effects.items()},
        "covariates": {"arm": {"levels": {"control": 1, "new": 1}}},
        "visits": {"times": [7, 84]},
        "knots": {"viral": [0, 56, 168]},
    }
    large = jointdyn.simulate(study, subjects=20_000, **design)
    under = (
        (large.visits["rna"] == "<50").groupby([large.visits["day"], large.visits["arm"]]).mean()
    )
    small = jointdyn.simulate(study, **design)
    found = contrasts.contrast_arms(
        stated_fit(small, draws=40),
        small.trial,
        Treatment(column="arm", reference="control", times=[7, 84]),
    )
    rows = found.arms.query("quantity == 'below_limit(viral)'").set_index(["time", "arm"])["mean"]
    assert rows.to_list() == pytest.approx(under[rows.index].to_list(), abs=0.017)
    assert rows[84, "new"] - rows[84, "control"] > 0.15
    cd4 = found.arms.query("quantity == 'mean(cd4)' and time == 84")["mean"]
    assert cd4.to_list() == pytest.approx(
        [large.visits.query("day == 84")["cd4"].mean()] * 2, abs=3
    )


def test_the_margin_and_the_interval_come_from_the_draws():
    """A quarter of the draws has each of four effects on the slope."""
    trial = jointdyn.simulate(two_arm_study(on_marker=-0.4))
    others = [{"y.time:arm[new]": x} for x in (-0.2, -0.1, 0.3)]
    table = contrast(trial, *others, margin={"mean(y)": 0.5}, times=[3, 5]).table.set_index(KEYS)
    row = table.loc["mean(y)", 3]
    assert row[["mean", "q2.5", "q97.5"]].to_list() == pytest.approx([-0.3, -1.2, 0.9])
    assert row[["p_above_margin", "p_below_margin", "p_beyond_margin"]].to_list() == [
        0.25,
        0.5,
        0.5,
    ]
    assert table.loc["survival", 3][["margin", "p_above_margin"]].to_list() == [0, 0.75]
    assert (table["extrapolated"] == (table.index.get_level_values("time") == 5)).all()
    assert not table["converged"].any(), "forty draws cannot pass the gate"


def test_rough_integration_gets_more_points(monkeypatch):
    trial = jointdyn.simulate(two_arm_study(-0.7, subjects=20))
    other = {"event.arm[new]": -0.69, "event.Intercept": -2.49, "y.Intercept": 1.01}
    found = []
    for points in ((16,), (16, 1024), (16, 1024, 2048)):
        monkeypatch.setattr(contrasts, "_POINTS", points)
        found.append(contrast(trial, other).arms)
    assert found[0]["integration_noise"].max() > 1
    assert (found[1]["integration_error"] < found[0]["integration_error"] / 4).all()
    assert found[2].equals(found[1]), "twenty subjects are allowed no more"


def test_the_stated_error_is_the_real_one_and_the_curves_meet_the_table(monkeypatch):
    """Where every draw is the same, all of their spread is the integration's."""
    monkeypatch.setattr(contrasts, "_POINTS", (32,))
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 40)
    monkeypatch.setattr(contrasts, "_CURVE_DRAWS", 12)
    found = contrast(jointdyn.simulate(two_arm_study(-0.7, subjects=20)))
    assert found.arms["integration_error"].to_list() == pytest.approx(found.arms["sd"], rel=0.5)
    assert (found.arms["integration_noise"] > 1).all()
    own = found.arms[["quantity", "arm", "time", "q2.5", "q97.5"]]
    on_curves = own.round(9).merge(found.curves.round(9))
    assert len(on_curves) == found.arms["time"].count()
    assert found.curves.query("quantity == 'survival' and not is_contrast")["q97.5"].max() <= 1


def test_a_negligible_probability_is_not_refined(monkeypatch):
    trial = jointdyn.simulate(two_arm_study(subjects=20))
    fitted = Fitted(stated_fit(trial, draws=40), trial.trial)
    averages = contrasts.Averages(fitted, trial.study.treatment, 0)

    def rare(size):
        return averages._enough_points(
            lambda points: {"below_limit(y)": size * rng.exponential(1, (8, 1, 3, 2))}
        )[0]

    rng = np.random.default_rng(0)
    monkeypatch.setattr(contrasts, "_POINTS", (128, 512))
    assert (rare(2e-5), rare(0.02)) == (128, 512)


@pytest.mark.parametrize("tails", ["subject", "visit"])
def test_the_table_of_an_errors_law_is_close_to_its_cdf(tails):
    toy = Toy(toy_study(marker={"error": "skew_t", "tails": tails}))
    family, p = toy.model.markers["y"].family, toy.p | {"y.delta": 6 * toy.p["y.sigma"]}
    mean = np.r_[-1e12, np.linspace(-30, 30, 2001), 1e12]
    arguments = (p, np.array(0.3), mean, np.array(0.2 * (tails == "subject")))
    exact = np.exp(numeric(family.log_cdf)(*arguments))
    assert numeric(family.rough_cdf)(*arguments) == pytest.approx(exact, abs=2e-4)


def test_a_large_trials_groups_average_to_the_whole():
    found = jointdyn.simulate(two_arm_study(-0.7, -0.4, subjects=1601))
    p = stated_values(found.model, found.study.simulation.parameters)
    arms, rng = arms_of(found.study.treatment, found.trial), np.random.default_rng(0)
    views = Views([found.trial.covariates["age"].to_numpy() > 1])
    about = (Evaluator(found.model), found.trial, "arm", arms)
    for part, name, times in (("y", "mean(y)", [3.0]), (EVENT, EVENT, [0, 3.0])):
        whole, dealt = (
            Standardiser(*about, part, np.array(times), 128, kept, views) for kept in (True, False)
        )
        assert [group.weights.shape[1] for group in dealt.groups] == [534, 534, 533]
        truth, each = [whole(p, rng) for _ in range(10)], [dealt(p, rng) for _ in range(60)]
        means = [np.mean([draw[name] for draw in draws], axis=0) for draws in (truth, each)]
        assert np.allclose(means[0][:2], means[1][:2], atol=0.002)
        assert np.allclose(*means, atol=0.015), "the subgroup"

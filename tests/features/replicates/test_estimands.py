from pathlib import Path

import numpy as np
import pytest
from known_fit import known_fit
from scipy import stats
from scipy.interpolate import CubicSpline

from jointdyn.assessment.draws import Fitted
from jointdyn.features.replicates.design import settle
from jointdyn.features.replicates.fitting import estimates
from jointdyn.features.replicates.validation import designs
from jointdyn.model.joint import JointModel
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.simulation.truth import restated
from jointdyn.study.generating import has_other_meaning
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits, override

STUDY = load_study(shipped("config/simulation_hiv.yaml"))


@pytest.fixture(scope="module")
def design():
    return settle(designs(STUDY)["n44"].source)


@pytest.fixture(scope="module")
def judged(design):
    """A lognormal fit with scalings and knots of its own, against the bimodal truth."""
    default = load_study(Path(__file__).parents[2] / "default_of_0.2.0.yaml")
    other = simulate_trial(override(default, {"simulation.follow_up": 120}))
    fit = known_fit(other, noise=0.1)
    table = estimates(Fitted(fit, other.trial), simulate_trial(design.source), design)
    return fit, table.set_index("estimand")


def test_every_replicate_has_the_same_knots(design):
    trials = [simulate_trial(design.source, "replicate", number) for number in (1, 2)]
    assert not trials[0].visits.equals(trials[1].visits)
    assert trials[0].model.facts["viral.knots"] == trials[1].model.facts["viral.knots"]


def test_the_truths_are_those_stated_and_a_laws_own_parameters_are_left_out(judged):
    truth = judged[1]["truth"]
    stated = {name: x for name, x in STUDY.simulation.parameters.items() if name in truth}
    assert truth[list(stated)].to_dict() == pytest.approx(stated)
    assert STUDY.simulation.parameters.keys() - stated.keys() == {
        "event.sigma",
        *(f"event.{key}[{k}]" for key in ("weight", "location") for k in (0, 1)),
    }


def test_draws_keep_their_meaning_in_recorded_units(judged, design):
    fit, table = judged
    own = fit.model.scalings["cd4"]
    assert abs(own.centre - 400) > 1 and abs(own.scale - 120) > 1
    cells = own.centre + own.scale * fit.draws("cd4.Intercept")
    a_cell = fit.draws("viral.log_rate1:cd4") / own.scale
    expected = {
        "cd4.Intercept": (cells - 400) / 120,
        "cd4.sd(time)": fit.draws("cd4.sd(time)") * own.scale / 120,
        "viral.log_rate1:cd4": 120 * a_cell,
        "viral.log_rate1": fit.draws("viral.log_rate1") + (400 - own.centre) * a_cell,
        "event.cd4.time": fit.draws("event.cd4.time"),
    }
    knots, wanted = fit.model.facts["viral.knots"], design.source.simulation.knots["viral"][1]
    assert abs(knots[1] - wanted) > 1
    rates = [fit.draws(f"viral.rate2[{at}]") for at in range(3)]
    expected["viral.rate2[1]"] = CubicSpline(knots, rates, bc_type="natural")(wanted)
    for name, draws in expected.items():
        found = table.loc[name, ["q2.5", "q50", "q97.5"]].to_numpy(float)
        wanted = np.quantile(draws, [0.025, 0.5, 0.975], method="inverted_cdf")
        assert found == pytest.approx(wanted), name


def test_survival_compares_a_lognormal_fit_with_a_mixture(judged):
    fit, table = judged
    for time in (10, 28, 70):
        true = stats.norm.sf(np.log(time), [2.3, 4.25], 0.3).mean()
        drawn = stats.norm.sf(np.log(time), fit.draws("event.Intercept"), fit.draws("event.sigma"))
        found = table.loc[f"survival[{time}]"]
        assert (found["truth"], found["mean"]) == pytest.approx((true, drawn.mean()))


def test_a_naive_fits_coefficient_is_restated_though_it_models_no_cd4(design):
    simulated = simulate_trial(design.source)
    naive = JointModel.for_trial(fits(STUDY)["naive"], simulated.trial)
    named = {label: 1.0 for item in naive.parameters for label in item.labels}
    found = restated(named, naive, simulated.model)["viral.log_rate1:cd4"]
    assert found == pytest.approx(120 / naive.scalings["cd4"].scale)


@pytest.mark.parametrize(
    ("changes", "other", "same"),
    [
        ({"viral.error": "normal"}, "viral.sigma", "cd4.sigma"),
        ({"event.model": "general_hazard"}, "event.cd4.time", "cd4.time"),
        ({"cd4.transform": "log"}, "viral.log_rate1:cd4", "viral.log_level1"),
    ],
)
def test_a_name_is_not_enough_to_share_an_estimand(design, changes, other, same):
    fit = override(design.source, changes)
    assert has_other_meaning(other, fit, design.source)
    assert not has_other_meaning(same, fit, design.source)

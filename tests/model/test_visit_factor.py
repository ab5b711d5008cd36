"""A hazard that follows `C(time)`, against straight lines drawn and integrated apart."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate
from toy_model import HAZARD, Toy, toy_study, toy_trial

from jointdyn.errors import InputError
from jointdyn.model.incidence import Incidence
from jointdyn.model.joint import JointModel
from jointdyn.model.regression import Rows
from jointdyn.model.validation import check_between_visits

VISITS = [0, 0.5, 1, 2]


@pytest.mark.parametrize("kind", ["value", "slope", "area"])
def test_the_hazard_and_its_integrals_follow_the_lines_between_visits(kind):
    trial = toy_trial()
    trial = replace(trial, measurements={"y": trial.measurements["y"].assign(time=VISITS * 30)})
    marker = {"fixed": "C(time) * arm", "random": "1"}
    toy = Toy(toy_study(HAZARD | {"association": [f"{kind}(y)"]}, marker), trial)
    p = toy.p | {f"event.{kind}(y)": np.array(0.4), "event.baseline.log_shape": np.array(0.0)}
    p["y.fixed"] = np.array([1, -1, 0.5, 0.2, 0.4, -0.3, 1])
    means = p["y.Intercept"] + toy.effects[0, 1] + 0.2 + np.array([0, 1.4, -1.3, 1.5])

    def hazard(time):
        def line(t):
            return np.interp(t, VISITS, means)

        feature = {
            "value": line(time),
            "slope": (line(time) - line(time - 1e-7)) / 1e-7,
            "area": integrate.quad(line, 0, time, points=VISITS)[0] / time,
        }[kind]
        return np.exp(p["event.Intercept"] + p["event.covariates"][0] + 0.4 * feature)

    times = np.array([0.3, 0.5, 1, 1.3, 2, 3.5])
    rows = Rows.of(trial.covariates, np.ones(len(times)), times)
    design = toy.model.causes[0].hazard_design(rows)
    found = np.exp(toy.evaluator.log_hazard(0, p, toy.effects, design))
    assert found == pytest.approx(list(map(hazard, times)), rel=1e-6)

    expected = [integrate.quad(hazard, 0, time, points=VISITS)[0] for time in times]
    designs = toy.model.event.survival_designs(rows, 1)
    assert -toy.evaluator.log_survivals(p, toy.effects, designs)[0] == pytest.approx(expected, 1e-3)
    incidence = Incidence(toy.evaluator, trial.covariates[1:2], np.r_[0, times][None])
    survival = incidence(p, toy.effects[:, 1:2])[0, 0, 1:]
    assert -np.log(survival) == pytest.approx(expected, rel=1e-3)


def test_a_fit_that_marks_one_visit_cannot_be_read_between_visits():
    trial = toy_trial()
    trial = replace(trial, measurements={"y": trial.measurements["y"].assign(time=VISITS * 30)})
    spiky, joined = (
        JointModel.for_trial(toy_study(HAZARD, {"fixed": fixed}), trial)
        for fixed in ("I(time == 1) * arm", "C(time) * arm")
    )
    check_between_visits(joined, trial, "prediction")
    with pytest.raises(InputError, match=r"y\.fixed: .* prediction reads the curve between"):
        check_between_visits(spiky, trial, "prediction")

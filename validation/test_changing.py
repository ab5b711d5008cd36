"""Covariates that change: a published fit, JMbayes2's, and trials drawn without jointdyn."""

import numpy as np
import pandas as pd
import pytest
from agreement import assert_agrees, distances

import jointdyn
from jointdyn.data.sources import DATASETS, locate
from jointdyn.errors import InputError

# Estimate and SE of the Cox model sfit.1, in tests/jasa.Rout.save of the R package survival.
HEART = {
    "age": (0.0139, 0.0181),
    "surgery": (-0.547, 0.611),
    "transplant": (0.116, 0.327),
    "age:transplant": (0.0347, 0.0273),
    "surgery:transplant": (-0.290, 0.758),
}
TRUTH = {"y.Intercept": 1.0, "y.time": 0.3, "y.sigma": 0.4}
TRUTH |= {"event.age": 0.4, "event.switched": -0.7, "event.value(y)": 0.6}
STUDY = {
    "name": "changing",
    "data": {"id": "id", "time": "year", "time_unit": "year"},
    "markers": [{"name": "y", "value": "y"}],
    "event": {"start": "start", "time": "stop", "status": "died", "model": "proportional_hazards"}
    | {"covariates": "age + switched", "association": ["value(y)"]},
}


def summary_of(study, visits=None, stays=None):
    fit = jointdyn.fit(study, visits, None, stays, compare=False, cores=1)
    assert fit.converged
    return fit.summary.set_index("parameter")


def trial(size, seed, on_marker=0.0, of_dose=0.0):
    """In steps of a thousandth of a year. The dose at a visit follows the last measurement."""
    rng, step = np.random.default_rng(seed), 0.001
    age, switch = rng.normal(size=size), rng.exponential(2.5, size)
    level, slope = rng.normal([1.0, 0.3], [0.8, 0.25], (size, 2)).T
    end, died, dose, y = rng.uniform(2, 5, size), np.zeros(size, bool), *np.zeros((2, size))
    visits = []
    for tick in range(5000):
        time, is_visit = tick * step, tick % 500 == 0
        dose = rng.normal(0.4 * y, 0.7) if is_visit else dose
        mean = level + slope * time + on_marker * ((time > switch) + dose / 2)
        if is_visit:
            y = rng.normal(mean, 0.4)
            visits.append(
                pd.DataFrame({"id": range(size), "year": time, "y": y, "dose": dose})[end > time]
            )
        log_ratio = 0.4 * age - 0.7 * (time > switch) + of_dose * dose + 0.6 * mean
        hazard = 1.3 * (time + step / 2) ** 0.3 * np.exp(log_ratio - 2.8)
        now = (end > time + step) & (rng.random(size) < -np.expm1(-hazard * step))
        end[now], died[now] = time + step / 2, True
    before = pd.DataFrame({"id": range(size), "age": age, "start": 0.0, "stop": end, "died": died})
    after = before.assign(start=switch, switched=1)[switch < end]
    before = before.assign(stop=np.minimum(switch, end), died=died & (end <= switch), switched=0)
    stays = pd.concat([before, after]).astype({"died": int}).sort_values(["id", "start"])
    return pd.concat(visits).sort_values(["id", "year"]), stays


def test_the_stanford_heart_transplants():
    """Under the default baseline. A spline smooths over the steep start, when few have a heart."""
    try:
        locate(DATASETS["stanford_heart"])
    except InputError as error:
        pytest.skip(f"public data are unavailable: {error}")
    data = {"episodes": "dataset:stanford_heart", "episodes_table": "jasa1"}
    event = {"start": "start", "time": "stop", "status": "event", "model": "proportional_hazards"}
    event |= {"covariates": "(age + surgery) * transplant"}
    ours = summary_of(
        {"name": "heart", "data": data | {"id": "id", "time_unit": "day"}, "event": event}
    )
    theirs = pd.DataFrame(HEART, ["estimate", "se"]).T.add_prefix("event.", axis=0)
    found = theirs.join(ours[["mean", "sd"]]).eval("apart = abs(mean - estimate) / se")
    print(found)
    assert (found["apart"] < 0.5).all()


def test_a_switch_and_a_dose_are_recovered_in_the_marker_and_the_hazard():
    study = STUDY | {"data": STUDY["data"] | {"varying": ["dose"]}}
    study["markers"] = [{"name": "y", "value": "y", "fixed": "time + switched + dose"}]
    study["event"] = STUDY["event"] | {"covariates": "age + switched + dose"}
    truth = TRUTH | {"y.switched": -0.6, "y.dose": -0.3, "event.dose": 0.3, "event.Intercept": -2.8}
    truth = pd.Series(truth | {"event.baseline.log_shape": np.log(1.3)}, name="truth")
    ours = summary_of(study, *trial(1000, 1, on_marker=-0.6, of_dose=0.3))
    found = ours[["mean", "sd"]].join(truth, how="right").eval("apart = abs(mean - truth) / sd")
    print(found)
    assert (found["apart"] < 3).all()


def test_jmbayes2_agrees():
    ours = summary_of(STUDY | {"event": STUDY["event"] | {"baseline": "spline"}}, *trial(300, 2))
    print(distances(ours.reset_index(), "changing"))
    assert_agrees(ours.reset_index(), "changing")


def recurrences(size, seed):
    """Relapses on a gap clock and death, which share a frailty. A dose changes at random times."""
    rng, step = np.random.default_rng(seed), 0.002
    level, slope, frailty, dose = rng.normal([1, 0.3, 0, 0], [0.8, 0.25, 0.6, 1], (size, 4)).T
    end, (start, last), alive = rng.uniform(2, 4, size), np.zeros((2, size)), np.ones(size, bool)
    visits, stays, subjects = [], [], pd.DataFrame({"id": range(size)})
    for tick in range(2001):
        time, mean = tick * step, level + slope * (tick + 0.5) * step
        if tick % 250 == 0:
            visits.append(
                subjects.assign(year=time, y=rng.normal(level + slope * time, 0.4))[alive]
            )
        gap = time + step / 2 - last
        relapse = 1.2 * gap**0.2 * np.exp(-0.8 - 0.4 * dose + 0.3 * mean + frailty)
        death = np.exp(-3 + 0.3 * dose + 0.6 * mean + 0.8 * frailty)
        luck = rng.random(size) / step
        relapsed, died = luck < relapse, luck > 1 / step - death
        changes, leaves = rng.random(size) < step, died | (end < time + step)
        closes = alive & (relapsed | changes | leaves)
        row = {
            "start": start,
            "stop": time + step,
            "dose": dose,
            "relapsed": relapsed,
            "died": died,
        }
        stays.append(subjects.assign(**row)[closes])
        start, last = np.where(closes, time + step, start), np.where(relapsed, time + step, last)
        dose, alive = np.where(changes, rng.normal(size=size), dose), alive & ~leaves
    return pd.concat(visits), pd.concat(stays)


def test_recurrences_with_a_frailty_a_changing_dose_and_death_are_recovered():
    event = {"start": "start", "time": "stop", "causes": {"relapse": "relapsed", "death": "died"}}
    event |= {"recurrent": ["relapse"], "clock": {"relapse": "gap"}, "frailty": True}
    event |= {"model": "proportional_hazards", "covariates": "dose", "association": ["value(y)"]}
    truth = {"relapse.dose": -0.4, "relapse.value(y)": 0.3, "relapse.Intercept": -0.8}
    truth |= {"death.dose": 0.3, "death.value(y)": 0.6, "death.Intercept": -3, "death.frailty": 0.8}
    truth |= {"relapse.baseline.log_shape": np.log(1.2), "sd(frailty)": 0.6}
    ours = summary_of(STUDY | {"event": event}, *recurrences(400, 3))
    truth = pd.Series(truth, name="truth").add_prefix("event.")
    found = ours[["mean", "sd"]].join(truth, how="right").eval("apart = abs(mean - truth) / sd")
    print(found)
    assert (found["apart"] < 3).all()

import numpy as np
import pandas as pd
import pytest
from brute_force import hiv_prediction, linear_course, linear_prediction, quantiles
from designs import (
    CURRENT_VALUE,
    MARKER,
    WEIBULL,
    by_subject,
    shipped_study,
    simulated,
    stated_fit,
)
from scipy import stats

import jointdyn

TIMES, VALUES = np.array([0, 0.6, 1.4]), np.array([1.2, 2.1, 2.0])
HISTORY = pd.DataFrame({"patient": "new", "year": TIMES, "y": VALUES})
LIMITS = ["q2.5", "q50", "q97.5"]


def weibull(p, prefix, predictor, t):
    shape = np.exp(p[f"{prefix}.baseline.log_shape"])
    return shape * t ** (shape - 1) * np.exp(p[f"{prefix}.Intercept"] + predictor)


def current_value(p, b0, b1, t):
    return [weibull(p, "event", p["event.value(y)"] * linear_course(p, b0, b1, t), t)]


def hazard_of(law, t):
    return np.exp(law.logpdf(t) - law.logsf(t))


def general(p, b0, b1, t):
    stretched = t * np.exp(1.5 * b1)[:, None]
    return [hazard_of(stats.lognorm(0.8, scale=np.e), stretched) * np.exp(0.7 * b0)[:, None]]


def mixture(p, b0, b1, t):
    error = np.log(t) + 0.5 * b1[:, None] / p["y.sd(time)"]
    laws = stats.norm(0.3, 0.4), stats.norm(1.6, 0.4)
    return [sum(law.pdf(error) for law in laws) / sum(law.sf(error) for law in laws) / t]


def steps(p, b0, b1, t):
    area = linear_course(p, b0, b1, t / 2)
    return [np.exp(np.where(t < 2.2, -3, -1.5) + 0.5 * area + (p["y.time"] + b1)[:, None])]


def competing(p, b0, b1, t):
    course = linear_course(p, b0, b1, t)
    return [weibull(p, f"event.{c}", p[f"event.{c}.value(y)"] * course, t) for c in "ab"]


MODELS = {
    current_value: (CURRENT_VALUE, WEIBULL),
    general: (
        {"model": "general_hazard", "baseline": "lognormal"}
        | {"association": ["y.Intercept"], "time_scale_association": ["y.time"]},
        {"event.baseline.mu": 1, "event.baseline.eta": 0.8}
        | {"event.y.Intercept": 0.7, "event.time_scale.y.time": 1.5},
    ),
    mixture: (
        {
            "model": "accelerated_failure_time",
            "law": "dirichlet_process",
            "association": ["y.time"],
        },
        {"event.weight[0]": 1, "event.location[0]": 0.3, "event.sigma": 0.4}
        | {"event.weight[1]": 1, "event.location[1]": 1.6, "event.y.time": -0.5},
    ),
    steps: (
        CURRENT_VALUE | {"baseline": "piecewise", "association": ["area(y)", "slope(y)"]},
        {"event.baseline.log_hazard[0]": -3, "event.baseline.log_hazard[2.2]": -1.5}
        | {"event.area(y)": 0.5, "event.slope(y)": 1},
    ),
    competing: (
        CURRENT_VALUE | {"causes": {"a": "by_a", "b": "by_b"}},
        {"event.a.Intercept": -3, "event.a.baseline.log_shape": 0.3, "event.a.value(y)": 0.8}
        | {"event.b.Intercept": -0.5, "event.b.baseline.log_shape": -0.5, "event.b.value(y)": -0.3},
    ),
}


def last_rows(table):
    return table.groupby("quantity", sort=False).last()


@pytest.mark.parametrize(
    ("hazards", "landmark"), [*((hazards, 1.5) for hazards in MODELS), (competing, 0)]
)
def test_predictions_match_brute_force(hazards, landmark):
    """Half of the population draws differ, so that the proposal has to follow them."""
    event, parameters = MODELS[hazards]
    other = {"y.Intercept": 0.2, "y.time": 0.5, "y.sigma": 0.3, "y.sd(time)": 0.2}
    fit = stated_fit(simulated(event, parameters, subjects=5), other)
    found = jointdyn.predict(fit, HISTORY, landmark=landmark, times=[3.5], draws=200)

    seen = landmark >= TIMES
    each = [
        linear_prediction(
            MARKER | parameters | x, hazards, TIMES[seen], VALUES[seen], landmark, 3.5
        )
        for x in ({}, other)
    ]
    weights, curves, course = (np.concatenate(part, axis=-1) for part in zip(*each, strict=True))
    weights, predicted = weights / 2, last_rows(found.event)
    assert len(predicted) == (3 if hazards is competing else 1)
    for (_, row), curve in zip(predicted.iterrows(), curves, strict=False):
        assert row["mean"] == pytest.approx(weights @ curve, abs=0.01)
        assert row[LIMITS].to_list() == pytest.approx(quantiles(curve, weights), abs=0.03)
    mean, measurement = (row for _, row in last_rows(found.markers).iterrows())
    assert mean[LIMITS].to_list() == pytest.approx(quantiles(course, weights), abs=0.15)
    assert measurement["q97.5"] - measurement["q2.5"] > mean["q97.5"] - mean["q2.5"]
    assert found.subjects["reliable"].all()


def test_a_value_under_a_limit_that_the_trial_never_met_is_censored():
    def likelihood(p, course, values):
        return stats.norm.cdf(values, course, p["y.sigma"]).prod(axis=1)

    fit = stated_fit(simulated(subjects=5))
    found = jointdyn.predict(fit, HISTORY.assign(y="<1"), times=[3.5], draws=200)
    weights, curves, _ = linear_prediction(
        MARKER | WEIBULL, current_value, TIMES, 1, 1.4, 3.5, likelihood
    )
    assert found.event["mean"].iloc[-1] == pytest.approx(weights @ curves[0], abs=0.01)


def test_the_hiv_model_matches_brute_force():
    """Two markers, a subject's t tails, a missing count and a load under the limit."""
    strong = {"event.viral.log_rate1": -0.4, "event.viral.rate2": 0.5, "event.cd4.time": 0.3}
    trial = jointdyn.simulate(shipped_study("default"), parameters=strong)
    history = [(0, 380, 40_000), (7, None, 3000), (21, 430, 20)]
    visits = pd.DataFrame(history, columns=["day", "cd4", "rna"]).assign(patient="new")
    found = jointdyn.predict(stated_fit(trial), visits, times=[42], draws=200)

    p = trial.study.simulation.parameters | {"viral.corr(log_level1, rate2)": 0}
    fixed = trial.model.facts["viral.knots"], trial.model.scalings["cd4"]
    rng = np.random.default_rng(1)
    weights, survival, load = hiv_prediction(p, *fixed, history, 21, 42, rng, 500_000)
    assert 1 / (weights @ weights) > 5000
    assert found.event["mean"].iloc[-1] == pytest.approx(weights @ survival, abs=0.02)
    predicted = last_rows(found.markers).loc["mean(viral)", LIMITS].to_list()
    assert predicted == pytest.approx(quantiles(load, weights), abs=0.15)


def test_predictions_are_calibrated_on_simulated_subjects():
    trial = simulated(
        marker={"standardise": True}, scalings={"y": {"centre": 50, "scale": 9}}, subjects=2500
    )
    subjects = by_subject(trial).query("followed > 1.2")
    visits = trial.visits[trial.visits["patient"].isin(subjects.index)]
    found = jointdyn.predict(stated_fit(trial), visits, landmark=1.2, times=[1.5, 3.5], draws=60)

    survival = found.event.query("time == 3.5").set_index("id")["mean"]
    assert survival.std() > 0.2
    for _, group in survival.groupby(pd.qcut(survival, 5)):
        surplus = ((subjects["followed"][group.index] > 3.5) - group).sum()
        assert abs(surplus) < 3.3 * np.sqrt((group * (1 - group)).sum())

    b = trial.effects.loc[subjects.index]
    courses = found.markers.query("time == 3.5 and quantity == 'mean(y)'").set_index("id")
    truth = 50 + 9 * (1 + b["y.Intercept"] + (0.3 + b["y.time"]) * 3.5)
    assert truth.between(courses["q2.5"], courses["q97.5"]).mean() == pytest.approx(0.95, abs=0.02)
    soon = found.markers.query("time == 1.5 and quantity == 'measurement(y)'")
    soon = soon.merge(visits.query("year == 1.5"), left_on="id", right_on="patient")
    assert soon["y"].between(soon["q2.5"], soon["q97.5"]).mean() == pytest.approx(0.95, abs=0.02)

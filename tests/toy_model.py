"""Small models on made-up trials, with no file and no simulator in the way."""

import numpy as np
import pandas as pd

from jointdyn.data.trial import Trial, episodes_of
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population, one_draw
from jointdyn.study.schema import Study

HAZARD = {"time": "end", "status": "died", "model": "proportional_hazards", "covariates": "arm"}
GENERAL = HAZARD | {
    "model": "general_hazard",
    "association": ["y.Intercept"],
    "time_scale_association": ["y.time"],
}
FAILURE = HAZARD | {"model": "accelerated_failure_time", "association": ["y.time"]}
CURRENT = HAZARD | {"association": ["value(y)"]}


def toy_study(event=None, marker=None, unit="year", **more):
    data = {"visits": "none.csv", "id": "id", "time": "time", "time_unit": unit}
    markers = [{"name": "y", "value": "y"} | (marker or {})]
    return Study.model_validate(
        {"name": "toy", "data": data, "markers": markers, "event": event} | more
    )


def toy_trial(subjects=30, seed=0, events=None):
    """Exact and right-censored times, unless `events` gives (entry, lower, upper, cause) rows."""
    rng = np.random.default_rng(seed)
    subjects = len(events) if events else subjects
    arm = pd.Categorical(np.resize(["a", "b"], subjects))
    covariates = pd.DataFrame({"arm": arm, "age": rng.normal(50, 10, subjects)})
    level, slope = rng.normal([[2], [0.5]], [[0.8], [0.3]], (2, subjects))
    subject = np.repeat(np.arange(subjects), 4)
    time = np.tile([0, 0.5, 1, 2], subjects) * rng.uniform(0.8, 1.2, len(subject))
    value = level[subject] + slope[subject] * time + rng.normal(0, 0.3, len(time))
    rows = pd.DataFrame({"subject": subject, "time": time, "value": value, "censoring": 0})
    if events is None:
        end = rng.exponential(np.exp(2 - 0.5 * level))
        events = [(0, min(t, 4), t if t < 4 else np.inf, int(t < 4)) for t in end]
    table = pd.DataFrame(events, columns=["entry", "lower", "upper", "cause"])
    return Trial(np.arange(subjects).astype(str), covariates, {"y": rows}, episodes_of(table))


class Toy:
    """A model at one arbitrary point `w`, whose values are `p`, with some `effects`."""

    def __init__(self, study, trial=None, seed=0):
        self.trial = toy_trial() if trial is None else trial
        self.model = JointModel.for_trial(study, self.trial)
        self.population, self.evaluator = Population(self.model), Evaluator(self.model)
        rng = np.random.default_rng(seed)
        start, step = self.population.start()
        self.w = start + 1.5 * step * rng.standard_normal(len(start))
        self.p = one_draw(self.population.values_at(self.w[None]), 0)
        self.effects = self.evaluator.draw_effects(rng, self.p, self.trial.covariates)

    def log_likelihoods(self, resolution=1):
        data = self.model.data(self.trial, resolution)
        return self.evaluator.log_likelihoods(self.p, self.effects, data)

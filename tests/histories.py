"""Event histories written out by hand, and their likelihood by tanh-sinh integration."""

from dataclasses import replace

import numpy as np
import pandas as pd
from toy_model import Toy, toy_study, toy_trial

HAZARD = {"start": "from", "time": "to", "model": "proportional_hazards", "covariates": "arm"}
RECURRENT = HAZARD | {"causes": {"relapse": "r", "death": "d"}, "recurrent": ["relapse"]}
STATES = HAZARD | {"causes": {"ill": "i", "death": "d", "well": "w"}, "state": "state"}
COLUMNS = ["subject", "start", "stop", "transition", "free_until", "state"]
_X = np.linspace(-2.9, 2.9, 31)
_NODES = 1 / (1 + np.exp(-np.pi * np.sinh(_X)))
_WEIGHTS = (_X[1] - _X[0]) * np.pi * np.cosh(_X) * _NODES * (1 - _NODES)


def history_trial(rows, has_histories=True):
    """From (subject, start, stop, cause, last clear visit or None), with any state after those."""
    table = pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])]).astype({"free_until": float})
    table["free_until"] = table["free_until"].fillna(table["stop"])
    if "state" in table:
        table["state"] = pd.Categorical(table["state"], ["well", "ill"])
        after = table["transition"].map({1: "ill", 3: "well"})
        table["next_state"] = pd.Categorical(after, ["well", "ill"])
    trial = toy_trial(table["subject"].max() + 1)
    return replace(trial, episodes=table, has_histories=has_histories)


class ByHand(Toy):
    """Weibull or piecewise hazards, of the arm, the marker's value and the frailty."""

    def __init__(self, event, rows, **more):
        study = toy_study(event, **more)
        super().__init__(study, history_trial(rows, study.event.has_histories))
        values = {key: value[None] for key, value in self.p.items()}
        self.named = {key: x[0] for key, x in self.population.named(values).items()}
        self.jumps = np.array([x for cause in self.model.causes for x in cause.breaks()])

    def hazard(self, name, i, t, origin=0.0):
        named, b = self.named, dict(zip(self.model.effect_labels, self.effects[:, i], strict=True))
        marker = named["y.Intercept"] + b["y.Intercept"] + (named["y.time"] + b["y.time"]) * t
        g = named.get(f"event.{name}.arm[b]", 0) * (i % 2)
        g += named.get(f"event.{name}.value(y)", 0) * marker
        g += named.get(f"event.{name}.frailty", 1) * b.get("event.frailty", 0)
        g += named[f"event.{name}.Intercept"]
        if (log_shape := named.get(f"event.{name}.baseline.log_shape")) is not None:
            return np.exp(g + log_shape) * np.maximum(t - origin, 1e-16) ** np.expm1(log_shape)
        basis = self.model.facts[f"event.{name}.baseline.basis"]
        step = np.searchsorted(basis["knots"][1:-1], t - origin, side="right")
        return np.exp(g + np.array(basis["rotation"])[step] @ self.p[f"event.{name}.baseline.term"])

    def integral(self, function, low, high, *points):
        edges = np.unique(np.r_[low, self.jumps, *points, high].clip(low, high))
        widths = np.diff(edges)[:, None]
        return function((edges[:-1, None] + widths * _NODES).ravel()) @ (widths * _WEIGHTS).ravel()

    def lasting(self, names, i, low, high, origin=0.0):
        def total(t):
            return sum(self.hazard(name, i, t, origin) for name in names)

        return np.exp(-self.integral(total, low, high, origin + self.jumps))

    def of_events(self, trial=None, resolution=3):
        data = self.model.data(trial or self.trial, resolution, with_entry=False)
        return self.evaluator.log_likelihoods(self.p, self.effects, data)[1:].sum(axis=0)

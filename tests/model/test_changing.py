"""Covariates that change, against integrals that look each value up in the raw rows."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from toy_model import Toy

import jointdyn
from jointdyn.inference.target import Target

NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
SUBJECTS = 8


def drawn(seed=0, late=False):
    """Start-stop rows with a dose and a ward, and visits with a load. Some times coincide."""
    rng, stays, visits = np.random.default_rng(seed), [], []
    for i in range(SUBJECTS):
        edges = np.r_[
            0.2 * late * (i % 2), np.sort(rng.choice(np.arange(2, 12), i % 4 + 1, False)) / 4
        ]
        for start, stop in pairwise(edges):
            ended = stop == edges[-1] and i % 3 > 0
            stays.append((i, start, stop, ended, rng.normal(), rng.choice(["in", "out"])))
        times = np.unique(np.r_[edges[0], edges[-1], np.arange(0.5, edges[-1], 0.5)])
        visits += [(i, time, rng.normal(1, 1), rng.normal()) for time in times]
    return (
        pd.DataFrame(visits, columns=["id", "year", "y", "load"]),
        pd.DataFrame(stays, columns=["id", "start", "stop", "died", "dose", "ward"]),
    )


def toy_of(visits, stays, marker=(), **event):
    study = {
        "name": "changing",
        "data": {"id": "id", "time": "year", "time_unit": "year", "varying": ["load"]},
        "markers": [{"name": "y", "value": "y", "fixed": "time * dose + load", **dict(marker)}],
        "event": {"start": "start", "time": "stop", "status": "died"}
        | {"model": "proportional_hazards", "covariates": "dose + ward + load", **event},
    }
    checked = jointdyn.check(study, visits, None, stays)
    return Toy(checked.study, checked.trial)


def integral(function, low, high, points):
    edges = np.unique(np.r_[low, points, high].clip(low, high))
    roots, widths = (NODES + 1) / 2, np.diff(edges)[:, None]
    times, weights = edges[:-1, None] + widths * roots**3, widths * 1.5 * roots**2 * WEIGHTS
    return function(times.ravel()) @ weights.ravel()


class ByHand:
    def __init__(self, toy, visits, stays, i):
        values = {key: value[None] for key, value in toy.p.items()}
        self.p = {key: x[0] for key, x in toy.population.named(values).items()}
        self.visits, self.stays = visits[visits["id"] == i], stays[stays["id"] == i]
        self.effects = toy.effects[:, i]
        self.changes = np.r_[self.visits["year"], self.stays["stop"]]

    def stay(self, key, t):
        row = np.searchsorted(self.stays["stop"], t).clip(0, len(self.stays) - 1)
        return self.stays[key].to_numpy()[row]

    def load(self, t):
        return self.visits["load"].to_numpy()[(np.searchsorted(self.visits["year"], t) - 1).clip(0)]

    def slope(self, t):
        return self.p["y.time"] + self.effects[1] + self.p["y.time:dose"] * self.stay("dose", t)

    def mean(self, t, load=None):
        level = self.p["y.Intercept"] + self.effects[0] + self.p["y.dose"] * self.stay("dose", t)
        return (
            level + self.slope(t) * t + self.p["y.load"] * (self.load(t) if load is None else load)
        )

    def area(self, t, over=np.inf):
        starts = np.maximum(t - over, 0)
        totals = [integral(self.mean, *ends, self.changes) for ends in zip(starts, t, strict=True)]
        return totals / (t - starts)

    def hazard(self, t):
        links = {
            "value(y)": self.mean,
            "slope(y)": self.slope,
            "area(y)": self.area,
            "area(y, over=0.6)": lambda t: self.area(t, 0.6),
            "value(y, lag=0.3)": lambda t: self.mean(np.maximum(t - 0.3, 0)),
            "value(y):dose": lambda t: self.mean(t) * self.stay("dose", t),
            "y.time": lambda t: self.slope(t) - self.p["y.time"],
        }
        p = {key.removeprefix("event."): x for key, x in self.p.items() if key.startswith("event.")}
        g = p["Intercept"] + p["dose"] * self.stay("dose", t) + p["load"] * self.load(t)
        g += p["ward[out]"] * (self.stay("ward", t) == "out")
        g += sum(p[key] * link(t) for key, link in links.items() if key in p)
        shape = np.exp(p["baseline.log_shape"])
        stretched = t * np.exp(p.get("time_scale.y.Intercept", 0) * self.effects[0])
        return shape * stretched ** (shape - 1) * np.exp(g)

    def log_likelihoods(self):
        mean = self.mean(self.visits["year"].to_numpy(), self.visits["load"].to_numpy())
        end, points = self.stays["stop"].max(), np.add.outer([0, 0.3, 0.6], self.changes).ravel()
        event = self.stays["died"].any() * np.log(self.hazard(np.array([end]))[0])
        event -= integral(self.hazard, 0, end, points)
        return stats.norm.logpdf(self.visits["y"], mean, self.p["y.sigma"]).sum(), event


@pytest.mark.parametrize(
    "event",
    [
        {"association": ["y.time"]},
        {"model": "general_hazard", "time_scale_association": ["y.Intercept"]},
        {"association": ["value(y)", "slope(y)", "value(y):dose"]},
        {"association": ["area(y)"]},
        {"association": ["value(y, lag=0.3)", "area(y, over=0.6)"]},
    ],
    ids=str,
)
def test_the_likelihood_matches_integration(event):
    tables = drawn()
    toy = toy_of(*tables, **event)
    expected = np.transpose([ByHand(toy, *tables, i).log_likelihoods() for i in range(SUBJECTS)])
    is_closed = not toy.model.event.needs_quadrature
    assert is_closed == ("(" not in "".join(event.get("association", [])))
    np.testing.assert_allclose(toy.log_likelihoods(3), expected, atol=1e-9 if is_closed else 1e-6)
    np.testing.assert_allclose(toy.log_likelihoods(1), expected, atol=1e-3)


@pytest.mark.parametrize("association", [[], ["value(y)"]])
def test_splitting_episodes_at_any_time_changes_no_likelihood(association):
    """Once for the reader, and once with a second covariate that the model gives no effect."""
    visits, stays = drawn(1, late=True)
    whole, rng = toy_of(visits, stays, association=association), np.random.default_rng(2)

    def total(trial):
        data = whole.model.data(trial, 3)
        given = whole.evaluator.log_likelihoods(whole.p, whole.effects, data).sum(axis=0)
        return given + whole.evaluator.entry_correction(whole.p, data, SUBJECTS)

    for _ in range(3):
        cut = rng.uniform(stays["start"], stays["stop"])
        stays = pd.concat([stays.assign(stop=cut, died=False), stays.assign(start=cut)])
        stays = stays.sample(frac=1, random_state=rng).assign(idle=rng.normal(size=len(stays)))
        split = toy_of(visits, stays, association=association)
        np.testing.assert_array_equal(total(split.trial), total(whole.trial))
        finer = toy_of(
            visits, stays, association=association, covariates="dose + ward + load + idle"
        )
        np.testing.assert_allclose(total(finer.trial), total(whole.trial), atol=1e-6)


def test_the_model_compiles_whole():
    for association in ([], ["value(y)"]):
        toy = toy_of(*drawn(late=True), association=association)
        assert Target(toy.population, toy.trial).natural().program.in_python == 0

"""Small ordinal, binomial and two-part trials, and their likelihoods written out with SciPy."""

import numpy as np
from scipy import special, stats

from jointdyn.study.load import load_study

LEVELS = ["none", "mild", "=bad <b>", "severe"]
MARKERS = {
    "ordinal": {"levels": LEVELS},
    "binomial": {"trials": "tested"},
    "two_part": {"transform": "log", "lower_limit": 0.5, "zero": "time + arm"},
}
_COMMON = {"y.Intercept": 0.4, "y.time": -0.3, "y.arm[b]": 0.6, "y.sd(Intercept)": 1.1}
_COMMON |= {"event.Intercept": -1.5, "event.baseline.log_shape": 0.2, "event.value(y)": 0.5}
TRUTH = {
    "ordinal": _COMMON | {"y.cut[mild]": 1.2, "y.cut[=bad <b>]": 2.0},
    "binomial": _COMMON,
    "two_part": _COMMON
    | {"y.sigma": 0.4, "y.logit_zero": -2, "y.logit_zero:time": 0.6, "y.logit_zero:arm[b]": -0.8}
    | {"y.sd(logit_zero)": 1.5, "y.corr(Intercept, logit_zero)": -0.5}
    | {"event.value(y.logit_zero)": -0.3},
}


def study(outcome, subjects=150, marker=(), event=(), truth=(), **top):
    terms = [name.removeprefix("event.") for name in TRUTH[outcome] if "value(" in name]
    own = {"name": "y", "value": "y", "outcome": outcome, "fixed": "time + arm", "random": "1"}
    own |= MARKERS[outcome] | dict(marker)
    parameters = {name: x for name, x in (TRUTH[outcome] | dict(truth)).items() if x is not None}
    return load_study(
        {
            "name": outcome,
            "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
            "markers": [{key: value for key, value in own.items() if value is not None}],
            "event": {"time": "end", "status": "died", "model": "proportional_hazards"}
            | {"association": terms, **dict(event)},
            "simulation": {
                "subjects": subjects,
                "covariates": {"arm": {"levels": {"a": 1, "b": 1}}, "tested": "poisson(4)"},
                "visits": {"every": 0.5},
                "follow_up": 3,
                "parameters": parameters,
            },
            "findings": {"refit_for_sensitivity": False},
        }
        | top
    )


def course(p, b, arm, time):
    """By point and time. `b` is by effect and point."""
    return p["y.Intercept"] + p["y.arm[b]"] * (arm == "b") + b[0][:, None] + p["y.time"] * time


def log_odds_of_zero(p, b, arm, time):
    fixed = p["y.logit_zero"] + p["y.logit_zero:arm[b]"] * (arm == "b")
    return fixed + b[1][:, None] + p["y.logit_zero:time"] * time


def level_probabilities(p, mean):
    cuts = np.array([-np.inf, 0, p["y.cut[mild]"], p["y.cut[=bad <b>]"], np.inf])
    return np.diff(stats.logistic.cdf(cuts, mean[..., None]))


def log_likelihood(outcome, p, b, rows):
    """Of one subject's raw rows and event, at each point of their effects."""
    arm, end, died = rows[["arm", "end", "died"]].iloc[0]
    rows = rows.dropna(subset="y")
    time = rows["year"].to_numpy()
    mean = course(p, b, arm, time)
    if outcome == "ordinal":
        levels = [LEVELS.index(text) for text in rows["y"]]
        each = np.log(level_probabilities(p, mean)[:, np.arange(len(rows)), levels])
    elif outcome == "binomial":
        each = stats.binom.logpmf(rows["y"], rows["tested"], special.expit(mean))
    else:
        cells = rows["y"].astype(str)
        value, law = cells.str.lstrip("<").to_numpy(float), stats.norm(mean, p["y.sigma"])
        logged = np.log(np.where(value > 0, value, 1))
        size = np.where(cells.str.startswith("<"), law.logcdf(logged), law.logpdf(logged))
        odds = log_odds_of_zero(p, b, arm, time)
        each = stats.bernoulli.logpmf(value == 0, special.expit(odds)) + size * (value > 0)

    def log_hazard(time):
        shape = np.exp(p["event.baseline.log_shape"])
        total = p["event.Intercept"] + np.log(shape * time ** (shape - 1))
        total = total + p["event.value(y)"] * course(p, b, arm, time)
        if outcome == "two_part":
            total += p["event.value(y.logit_zero)"] * log_odds_of_zero(p, b, arm, time)
        return total

    nodes, weights = special.roots_sh_legendre(30)
    cumulative = np.exp(log_hazard(end * nodes**4)) @ (4 * end * nodes**3 * weights)
    return each.sum(axis=1) + died * log_hazard(np.array([end]))[:, 0] - cumulative


def effects_on_a_grid(p, points=81):
    """The effects by point, and each point's log weight."""
    axis = np.linspace(-6, 6, points)
    size = 1 + ("y.logit_zero" in p)
    z = np.reshape(np.meshgrid(*[axis] * size), (size, -1))
    b = [p["y.sd(Intercept)"] * z[0]]
    if len(z) > 1:
        rho = p["y.corr(Intercept, logit_zero)"]
        b.append(p["y.sd(logit_zero)"] * (rho * z[0] + np.sqrt(1 - rho**2) * z[1]))
    return np.array(b), special.log_softmax(-(z**2).sum(axis=0) / 2)

"""A trial with staggered entry, drawn with NumPy alone, and cut as a data manager would cut it.

The marker is a line, and the hazard is exp(level + link * marker), so times have a closed form.
"""

import numpy as np
import pandas as pd

TRUTH = {
    "y.Intercept": 0.0,
    "y.time": 0.04,
    "y.time:arm[new]": -0.06,
    "y.sigma": 0.3,
    "y.sd(Intercept)": 1.0,
    "y.sd(time)": 0.03,
    "y.corr(Intercept, time)": 0.0,
    "event.Intercept": -3.6,
    "event.baseline.log_shape": 0.0,
    "event.value(y)": 1.5,
}
DROPOUT = 0.005


def study_of(**forecast):
    return {
        "name": "running",
        "data": {"id": "id", "time": "month", "time_unit": "month"},
        "markers": [{"name": "y", "value": "y", "fixed": "time + time:arm"}],
        "event": {"time": "end", "status": "died", "model": "proportional_hazards"}
        | {"association": ["value(y)"]},
        "forecast": {"entered": "randomised", "cutoff": 18, "times": [24, 30]} | forecast,
    }


def log_hazard_line(subjects):
    """Each subject's log hazard at time 0, and its slope."""
    slope = TRUTH["y.time"] + TRUTH["y.time:arm[new]"] * (subjects["arm"] == "new") + subjects["b1"]
    link = TRUTH["event.value(y)"]
    return (TRUTH["event.Intercept"] + link * subjects["b0"]).to_numpy(), link * slope.to_numpy()


def whole_trial(seed, size=120, months=20, follow_up=120, every=3):
    """The visits and the subjects, who enter over about so many `months`."""
    rng = np.random.default_rng(seed)
    subjects = pd.DataFrame(
        {
            "id": np.arange(size),
            "arm": rng.choice(["control", "new"], size),
            "randomised": rng.exponential(months / size, size).cumsum(),
            "b0": rng.normal(0, TRUTH["y.sd(Intercept)"], size),
            "b1": rng.normal(0, TRUTH["y.sd(time)"], size),
        }
    )
    level, slope = log_hazard_line(subjects)
    inside = 1 + slope * rng.standard_exponential(size) / np.exp(level)
    death = np.where(inside > 0, np.log(np.abs(inside)) / slope, np.inf)
    stay = rng.exponential(1 / DROPOUT, size).clip(None, follow_up)
    subjects = subjects.assign(end=np.fmin(death, stay), died=(death <= stay).astype(int))
    who, month = np.nonzero(np.arange(0, follow_up, every) < subjects[["end"]].to_numpy())
    course = level[who] + slope[who] * month * every - TRUTH["event.Intercept"]
    y = course / TRUTH["event.value(y)"] + rng.normal(0, TRUTH["y.sigma"], len(who))
    return pd.DataFrame({"id": who, "month": month * every, "y": y}), subjects


def cut_at(visits, subjects, cutoff):
    subjects = subjects[subjects["randomised"] < cutoff]
    left = cutoff - subjects["randomised"]
    later = subjects["end"] > left
    subjects = subjects.assign(
        end=subjects["end"].mask(later, left),
        died=subjects["died"].mask(later, 0),
        on_study=later.astype(int),
    )
    return visits[visits["month"] <= visits["id"].map(left)], subjects


def event_dates(subjects):
    return np.sort((subjects["randomised"] + subjects["end"])[subjects["died"] == 1])

"""A multicentre trial, drawn with none of jointdyn's code. Run it to write the tables for R."""

import numpy as np
import pandas as pd

SIZES = {"few": [220, 160, 130, 90], "many": [*range(1, 11)] * 12}
TRUTH = {
    "y.Intercept": 2.0,
    "y.time": 0.25,
    "y.time:arm[B]": -0.2,
    "y.sd(centre)": 0.5,
    "y.sd(Intercept)": 0.7,
    "y.sd(time)": 0.3,
    "y.sigma": 0.3,
    "event.sd(centre)": 0.5,
    "event.stage[early].baseline.log_shape": np.log(1.5),
    "event.stage[late].baseline.log_shape": np.log(0.9),
    "event.stage[early].Intercept": -3.8,
    "event.stage[late].Intercept": -2.4,
    "event.arm[B]": 0.4,
    "event.arm[B]:I(time > 2)": -0.6,
    "event.value(y, lag=0.5)": 0.6,
    "event.value(y, lag=0.5):arm[B]": -0.25,
    "event.change(y, over=1)": 0.9,
}


def trial(centres, seed=0, linked=True):
    """Unless `linked`, the hazard depends on the arm and the centre alone."""
    rng, p = np.random.default_rng(seed), TRUTH
    centre = np.repeat(np.arange(len(SIZES[centres])), SIZES[centres])[:, None]
    n = len(centre)
    is_b, is_late = rng.random((2, n, 1)) < 0.5
    u, v = (rng.normal(0, p[f"{x}.sd(centre)"], centre.max() + 1)[centre] for x in ("y", "event"))
    level = p["y.Intercept"] + u + rng.normal(0, p["y.sd(Intercept)"], (n, 1))
    slope = p["y.time"] + p["y.time:arm[B]"] * is_b + rng.normal(0, p["y.sd(time)"], (n, 1))

    edges = np.linspace(0, 5, 2001)
    t = (edges[1:] + edges[:-1]) / 2
    by_stage = [
        np.exp(p[f"event.stage[{x}].Intercept"])
        * np.diff(edges ** np.exp(p[f"event.stage[{x}].baseline.log_shape"]))
        for x in ("late", "early")
    ]
    lagged = level + slope * np.maximum(t - 0.5, 0)
    g = is_b * (p["event.arm[B]"] + p["event.arm[B]:I(time > 2)"] * (t > 2))
    g = g + (p["event.value(y, lag=0.5)"] + p["event.value(y, lag=0.5):arm[B]"] * is_b) * lagged
    g = g + p["event.change(y, over=1)"] * slope * np.minimum(t, 1)
    steps = (
        np.where(is_late, *by_stage) * np.exp(g)
        if linked
        else np.exp(-0.5 * is_b) * 0.25 * t[0] * 2
    )
    cumulative = np.cumsum(steps * np.exp(v) * np.ones_like(t), axis=1)
    levels = rng.exponential(size=n)
    time = [
        np.interp(x, np.r_[0, own], edges, right=np.inf)
        for x, own in zip(levels, cumulative, strict=True)
    ]
    censored = rng.uniform(3, 5, n)
    subjects = pd.DataFrame(
        {
            "id": np.arange(n),
            "centre": [f"c{x}" for x in centre[:, 0]],
            "arm": np.where(is_b[:, 0], "B", "A"),
            "stage": np.where(is_late[:, 0], "late", "early"),
            "end": np.minimum(time, censored),
            "died": 1 * (time < censored),
        }
    )
    visits = subjects.merge(pd.DataFrame({"year": np.arange(0, 5, 0.5)}), how="cross")
    visits = visits[visits["year"] < visits["end"]]
    mean = level[visits["id"], 0] + slope[visits["id"], 0] * visits["year"]
    return visits.assign(y=mean + rng.normal(0, p["y.sigma"], len(visits)))


if __name__ == "__main__":
    for name in SIZES:
        trial(name, linked=False).to_csv(f"{name}.csv", index=False)

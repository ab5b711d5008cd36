"""An arm that acts only through the marker's means at visits has no direct effect under C(time)."""

import numpy as np
import pandas as pd
import pytest

import jointdyn

VISITS = np.array([0, 4, 8, 12, 16.0])
MEANS = np.array([[0, -1, -2, -2.5, -3], [0, 5, 10, 9, 9]])
STUDY = {
    "name": "visits",
    "data": {"id": "id", "time": "week", "time_unit": "week"},
    "markers": [{"name": "y", "value": "y", "fixed": "C(time) * arm", "random": "1"}],
    "event": {
        "time": "end",
        "status": "died",
        "model": "proportional_hazards",
        "covariates": "arm",
        "association": ["value(y)"],
    },
}


def trial(size=400):
    """Drawn without jointdyn, on a fine grid of times."""
    rng, grid = np.random.default_rng(5), np.linspace(0, 20, 4001)
    arm, effect = np.arange(size) % 2, rng.normal(0, 6, size)
    curves = np.array([np.interp(grid, VISITS, means) for means in MEANS])[arm] + effect[:, None]
    cumulative = np.cumsum(0.05 * np.exp(-0.1 * curves), axis=1) * grid[1]
    pairs = zip(rng.exponential(size=size), cumulative, strict=True)
    end = np.array([np.interp(luck, own, grid) for luck, own in pairs]).clip(0.01)
    subjects = {"id": range(size), "arm": np.array(["A", "B"])[arm], "end": end, "died": end < 20}
    visits = pd.DataFrame(subjects).merge(pd.DataFrame({"week": VISITS}), how="cross")
    visits["y"] = 50 + (MEANS[arm] + effect[:, None]).ravel() + rng.normal(0, 3, len(visits))
    return visits[visits["week"] <= visits["end"]]


def test_the_contrast_is_continuous_and_there_is_no_direct_effect():
    visits = trial()
    fit = jointdyn.fit(STUDY, visits, compare=False, cores=1)
    summary = fit.summary.set_index("parameter")
    assert fit.converged
    for name, truth in (("event.arm[B]", 0), ("event.value(y)", -0.1)):
        assert summary.loc[name, "q2.5"] < truth < summary.loc[name, "q97.5"]
    fitted, times = jointdyn.check(STUDY, visits).trial, [6, 7.9, 8, 8.1, 19]
    table = jointdyn.contrasts(fit, fitted, column="arm", reference="A", times=times).table
    found = table.query("quantity == 'mean(y)' and contrast == 'B - A'")["mean"].to_numpy()
    assert found == pytest.approx(np.interp(times, VISITS, MEANS[1] - MEANS[0]), abs=1)
    assert np.ptp(found[1:4]) < 0.25

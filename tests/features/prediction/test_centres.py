"""Centres after a fit: new ones in prediction, and small ones in what is shared."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from known_fit import known_fit
from scipy import stats

import jointdyn
from jointdyn.assessment.checks import check_fit
from jointdyn.assessment.draws import Fitted
from jointdyn.inference.stored import Fit

STUDY = {
    "name": "centres",
    "data": {"visits": "simulated", "id": "id", "time": "t", "time_unit": "year"},
    "markers": [{"name": "y", "value": "y", "fixed": "1 + (1 | site)", "random": "1"}],
    "event": {
        "time": "end",
        "status": "died",
        "model": "proportional_hazards",
        "covariates": "arm + arm:I(time > 1) + (1 | site)",
        "association": ["value(y)"],
    },
    "simulation": {
        "subjects": 60,
        "covariates": {
            "site": {"levels": {"north": 30, "south": 28, "tiny": 2}},
            "arm": {"levels": {"A": 1, "B": 1}},
        },
        "visits": {"every": 1},
        "follow_up": 4,
        "parameters": {"y.Intercept": 0, "y.sd(Intercept)": 0.3, "y.sd(site)": 0.8, "y.sigma": 0.5}
        | {"event.Intercept": -1.2, "event.baseline.log_shape": 0, "event.value(y)": 0.6}
        | {"event.sd(site)": 0.9, "event.arm[B]": 0.2, "event.arm[B]:I(time > 1)": -0.7},
    },
}


@pytest.fixture(scope="module")
def fitted():
    simulated = jointdyn.simulate(STUDY)
    return Fitted(known_fit(simulated, noise=0), simulated.trial)


def survival(fit, site):
    history = pd.DataFrame({"id": "new", "t": [0, 1], "y": [1.2, 0.8], "site": site, "arm": "A"})
    return jointdyn.predict(fit, history, times=[3], draws=200).event["mean"].iloc[-1]


def by_hand(level, level_sd, shift, shift_sd):
    z = np.linspace(-6, 6, 201)
    m, v = level + level_sd * z[:, None], shift + shift_sd * z
    weights = stats.norm.pdf(z)[:, None] * stats.norm.pdf(z)
    weights = weights * stats.norm.pdf(1.2, m, 0.5) * stats.norm.pdf(0.8, m, 0.5)
    hazard = np.exp(-1.2 + 0.6 * m + v)
    return (weights * np.exp(-3 * hazard)).sum() / (weights * np.exp(-hazard)).sum()


@pytest.mark.filterwarnings("ignore:The predictions")
def test_a_new_centres_effects_are_learnt_and_a_small_ones_are_not_shared(fitted, tmp_path):
    u, v = (fitted.all_values[f"{part}.effect(site)"][0, 2] for part in ("y", "event"))
    new = by_hand(0, np.hypot(0.3, 0.8), 0, 0.9)
    with pytest.warns(UserWarning, match="taken as a new one"):
        assert survival(fitted.fit, "elsewhere") == pytest.approx(new, abs=0.01)

    fitted.fit.save(tmp_path)
    shared = xr.load_datatree(tmp_path / "posterior.nc")["mixture"]["y.effect(site)"]
    assert shared[..., :2].all() and not shared[..., 2].any()
    assert survival(Fit.load(tmp_path), "tiny") == pytest.approx(by_hand(u, 0.3, v, 0), abs=0.01)
    (tmp_path / "subjects.nc").unlink()
    assert survival(Fit.load(tmp_path), "tiny") == pytest.approx(new, abs=0.01)


def test_simulated_centres_differ_by_their_sd():
    covariates = STUDY["simulation"]["covariates"] | {"site": {"levels": 150}}
    made = jointdyn.simulate(STUDY, subjects=1500, covariates=covariates).visits.query("t == 0")
    means = made.groupby("site")["y"].mean()
    assert len(means) == 150 and means.std() == pytest.approx(np.sqrt(0.64 + 0.034), rel=0.17)


def test_the_tables_have_the_large_centres_and_the_ratio_over_time(fitted):
    tables = check_fit(fitted.model.study, "main", fitted)
    assert set(tables["centres"]["centre"]) == {"site[north]", "site[south]"}
    ratios = tables["ratios_over_time"]
    np.testing.assert_allclose(ratios["q50"], np.exp(0.2 - 0.7 * (ratios["time"] > 1)))

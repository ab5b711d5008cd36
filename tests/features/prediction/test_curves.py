"""Predictions and contrasts from a tumour curve, against sums over a grid of subjects."""

import numpy as np
import pandas as pd
import pytest
from brute_force import quantiles
from designs import stated_fit
from scipy import integrate, stats

import jointdyn

CENTRES = {"size0": 3.7, "shrink": -0.5, "growth": -0.9}
SDS = {"size0": 0.5, "shrink": 1.2, "growth": 0.9}


def tumour_trial(transform, sigma, association):
    stated = {f"sld.log_{name}": x for name, x in CENTRES.items()}
    stated |= {f"sld.sd(log_{name})": x for name, x in SDS.items()}
    stated |= {"sld.log_growth:arm[new]": -0.5, "sld.sigma": sigma}
    stated |= {"event.Intercept": -3, "event.baseline.log_shape": 0}
    marker = {"name": "sld", "value": "sld", "transform": transform, "mean": "stein_fojo"}
    event = {"time": "end", "status": "died", "model": "proportional_hazards"}
    design = {"subjects": 100, "visits": {"every": 0.25}, "follow_up": 3}
    design["covariates"] = {"arm": {"levels": {"control": 1, "new": 1}}}
    return jointdyn.simulate(
        {
            "name": "tumours",
            "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
            "markers": [marker | {"parameters": {"growth": {"fixed": "arm"}}}],
            "event": event | {"association": ["value(sld)"]},
            "simulation": design | {"parameters": stated | {"event.value(sld)": association}},
        }
    )


def population(times, on_growth=0.0):
    """Sizes at these times, and weights, on a grid of the three effects."""
    z = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, n) for n in (81, 41, 41)])).reshape(3, -1, 1)
    size, shrink, growth = (np.exp(CENTRES[x] + SDS[x] * z[at]) for at, x in enumerate(CENTRES))
    weights = stats.norm.pdf(z[..., 0]).prod(axis=0)
    return size * (np.exp(-shrink * times) + np.expm1(np.exp(on_growth) * growth * times)), weights


def test_a_prediction_is_that_of_weighted_subjects_from_the_population():
    """A response and then a plateau leave the two rates on a long, curved ridge."""
    measured = [50, 30, 33]
    fit, grid = stated_fit(tumour_trial("log", 0.13, 0.5)), np.linspace(0, 1.5, 13)
    history = pd.DataFrame({"id": 1, "year": grid[[0, 2, 4]], "sld": measured, "arm": "control"})
    found = jointdyn.predict(fit, history, times=[1.5], draws=200)
    sizes, weights = population(grid)
    logs = np.log(sizes)
    survival = np.exp(-integrate.cumulative_simpson(np.exp(0.5 * logs - 3), x=grid, initial=0))
    weights *= stats.norm.pdf(np.log(measured), logs[:, [0, 2, 4]], 0.13).prod(axis=1)
    weights *= survival[:, 4]
    alive = np.average(survival[:, -1] / survival[:, 4], weights=weights)
    assert found.event["mean"].iloc[-1] == pytest.approx(alive, abs=0.01)
    course = found.markers.set_index("quantity").loc["mean(sld)", ["q2.5", "q50", "q97.5"]]
    assert course.tolist() == pytest.approx(quantiles(logs[:, -1], weights), abs=0.12)


def test_untransformed_sizes_have_medians_and_no_mean():
    trial = tumour_trial("identity", 5, 0.01)
    fit = stated_fit(trial, draws=40)
    arms = jointdyn.contrasts(fit, trial.trial, column="arm", reference="control", times=[2]).arms
    found = arms.set_index(["quantity", "arm"])["mean"]
    assert "mean(sld)" not in found
    for arm, on_growth in {"control": 0, "new": -0.5}.items():
        sizes, weights = population(np.array([2.0]), on_growth)
        median = quantiles(sizes[:, 0], weights)[1]
        assert found["median(sld)", arm] == pytest.approx(median, rel=0.02)
    baseline = pd.DataFrame({"id": [1], "year": 0, "sld": 50, "arm": "new"})
    ahead = jointdyn.predict(fit, baseline, times=[3], draws=40).markers
    assert ahead["mean"].isna().all()
    assert ahead["q50"].between(50, 200).all()

"""Errors' sizes and effects' SDs: the marginal likelihood, and agreement with published fits."""

import numpy as np
import pytest
import yaml
from designs import CURRENT_VALUE, WEIBULL, simulated
from scipy import special, stats

from jointdyn.data.prepare import prepare
from jointdyn.data.sources import locate, raw_files
from jointdyn.errors import InputError
from jointdyn.inference.fit import fit_model
from jointdyn.study.load import load_study

VARIABILITY = """
name: variability
data:
  {visits: "dataset:variability", subjects: "dataset:variability_events",
   id: ID, time: time, time_unit: year}
markers:
  - name: y
    value: Y
    fixed: Z1 + Z2 + Z3 + time
    random: "1"
    log_sigma: Z1 + Z2 + Z3 + time
    random_sigma: true
event:
  time: survtime
  causes: {first: cmprsk == 1, second: cmprsk == 2}
  model: proportional_hazards
  baseline: spline
  covariates: var1 + var2 + var3
  association: [y.Intercept, y.log_sigma]
"""
# Scans and deaths were linked by approximate matching, so this is no evidence about the trial.
OAK = """
name: oak
data:
  {visits: "dataset:oak_sizes", subjects: "dataset:oak_survival",
   id: id, time: year, time_unit: year}
markers:
  - name: sld
    value: sld
    mean: stein_fojo
    parameters: {shrink: {fixed: arm}, growth: {fixed: arm}}
    error_size: proportional
    effects: independent
    sd_by: {log_shrink: arm, log_growth: arm}
event:
  time: os_time
  status: os_event
  model: proportional_hazards
  covariates: ecog + age + race + sex
  association: [value(sld.log_growth)]
"""


def brute_force(p, arm, rows, event):
    """A subject's marginal log likelihood, on a grid of their two effects."""
    grid = np.linspace(-6, 6, 241)
    first, second = (x.reshape(-1, 1) for x in np.meshgrid(grid, grid))
    rho = p["y.corr(Intercept, log_sigma)"]
    level = p[f"y.sd(Intercept | arm[{arm}])"] * first
    own = p[f"y.sd(log_sigma | arm[{arm}])"] * (rho * first + np.sqrt(1 - rho**2) * second)
    time, value = rows["time"].to_numpy(), rows["value"].to_numpy()
    mean = p["y.Intercept"] + level + p["y.time"] * time
    sd = np.hypot(p["y.sigma"], p["y.sigma_proportional"] * mean)
    law = stats.norm(mean, sd * np.exp(p["y.log_sigma:time"] * time + own))
    total = np.where(rows["censoring"], law.logcdf(value), law.logpdf(value)).sum(1, keepdims=True)
    log_rate = p["event.Intercept"] + p["event.y.Intercept"] * level + p["event.y.log_sigma"] * own
    shape = np.exp(p["event.baseline.log_shape"])
    law = stats.weibull_min(shape, scale=np.exp(-log_rate / shape))
    total += (law.logpdf if event["cause"] else law.logsf)(event["lower"])
    total += stats.norm.logpdf(first) + stats.norm.logpdf(second)
    return special.logsumexp(total) + 2 * np.log(grid[1] - grid[0])


def test_the_fit_recovers_the_truth_and_its_marginal_likelihood_is_brute_forces():
    marker = {"random": "1", "error_size": "combined", "log_sigma": "time", "random_sigma": True}
    marker |= {"sd_by": "arm", "lower_limit": 1.5}
    stated = dict.fromkeys(["y.sd(time)", "y.corr(Intercept, time)", "event.value(y)"])
    stated |= {"y.Intercept": 3, "y.sigma_proportional": 0.15, "y.log_sigma:time": -0.1}
    stated |= {"y.sd(Intercept | arm[new])": 1.6, "y.corr(Intercept, log_sigma)": 0.3}
    stated |= {"y.sd(log_sigma)": 0.5, "event.y.Intercept": 0.4, "event.y.log_sigma": 0.8}
    event = CURRENT_VALUE | {"association": ["y.Intercept", "y.log_sigma"]}
    covariates = {"arm": {"levels": {"control": 1, "new": 1}}}
    simulation = simulated(event, WEIBULL | stated, marker, covariates=covariates)
    trial = simulation.trial
    fit = fit_model(simulation.study, trial)
    assert fit.converged
    table = fit.summary.merge(simulation.truth)
    assert len(table) == len(fit.summary)
    assert ((table["mean"] - table["truth"]).abs() < 4 * table["sd"]).all()

    errors = []
    for sample in range(0, fit.subjects.sizes["sample"], 200):
        found = fit.subjects.isel(sample=sample)
        p = {x: fit.draws(x)[int(found["chain"]), int(found["draw"])] for x in table["parameter"]}
        for subject, rows in list(trial.measurements["y"].groupby("subject"))[:40]:
            arm, event = trial.covariates["arm"][subject], trial.events.iloc[subject]
            errors.append(
                float(found["log_likelihood"][subject]) - brute_force(p, arm, rows, event)
            )
    print(f"\n{len(errors)} integrals: mean error {np.mean(errors):.4f}, SD {np.std(errors):.4f}")
    assert abs(np.mean(errors)) < 0.02
    assert np.std(errors) < 0.08


def fitted(text):
    study = load_study(yaml.safe_load(text))
    try:
        for file in raw_files(study).values():
            locate(file)
    except InputError as error:
        pytest.skip(f"public data are unavailable: {error}")
    fit = fit_model(study, prepare(study), compare=False)
    assert fit.converged
    return fit


def assert_within_half_an_error(rows):
    """Each row has our draws, then the published estimate and its error."""
    apart = {}
    for name, (draws, estimate, error) in rows.items():
        apart[name] = abs(draws.mean() - estimate) / error
        print(f"{name}: {draws.mean():.3f} ({draws.std():.3f}), {apart[name]:.2f} from {estimate}")
    assert max(apart.values()) < 0.5, apart


def test_own_variability_agrees_with_jmh():
    """JMH's README fits the log variance, which is twice `log_sigma`, by maximum likelihood."""
    of = fitted(VARIABILITY).draws
    level, own = of("y.sd(Intercept)"), 2 * of("y.sd(log_sigma)")
    rows = {
        "log variance": (2 * np.log(of("y.sigma")), 0.50745, 0.12838),
        "log variance: Z1": (2 * of("y.log_sigma:Z1"), 0.50509, 0.16005),
        "log variance: Z2": (2 * of("y.log_sigma:Z2"), -0.42508, 0.13781),
        "log variance: Z3": (2 * of("y.log_sigma:Z3"), 0.14405, 0.04494),
        "log variance: time": (2 * of("y.log_sigma:time"), 0.09050, 0.02422),
        "variance of its effect": (own**2, 0.45581, 0.11129),
        "variance of the intercept": (level**2, 0.49542, 0.11339),
        "covariance": (level * own * of("y.corr(Intercept, log_sigma)"), 0.26738, 0.07854),
        "first: intercept": (of("event.first.y.Intercept"), 0.97480, 0.62808),
        "second: intercept": (of("event.second.y.Intercept"), -0.18580, 0.47949),
        "first: log variance": (of("event.first.y.log_sigma") / 2, 0.50030, 0.58190),
        "second: log variance": (of("event.second.y.log_sigma") / 2, -0.84481, 0.52520),
    }
    published = {
        "y.Intercept": (4.85342, 0.12451),
        "y.Z1": (1.55235, 0.16535),
        "y.Z2": (1.93774, 0.14598),
        "y.Z3": (1.09289, 0.05321),
        "y.time": (4.01129, 0.02978),
    }
    assert_within_half_an_error(rows | {name: (of(name), *x) for name, x in published.items()})


def test_proportional_errors_and_sds_by_arm_agree_with_jmpost():
    """The joint model of Sabanes Bove and Mercier's TGI-OS training, session-jm."""
    of = fitted(OAK).draws
    published = {
        "event.value(sld.log_growth)": (0.880, 0.235),
        "sld.sigma": (0.129, 0.00371),
        "sld.sd(log_size0)": (0.530, 0.0265),
        "sld.sd(log_shrink | arm[Docetaxel])": (0.936, 0.178),
        "sld.sd(log_shrink | arm[MPDL3280A])": (1.36, 0.252),
        "sld.sd(log_growth | arm[Docetaxel])": (0.684, 0.0812),
        "sld.sd(log_growth | arm[MPDL3280A])": (0.956, 0.0953),
    }
    rows = {"shape": (np.exp(of("event.baseline.log_shape")), 1.81, 0.167)}
    assert_within_half_an_error(rows | {name: (of(name), *x) for name, x in published.items()})

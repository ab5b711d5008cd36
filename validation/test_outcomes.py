"""Real fits of the ordinal, binomial and two-part outcomes, against answers that share no code."""

import numpy as np
import outcomes
import pandas as pd
import pytest
from known_fit import LINEAR, known_fit, study_of
from outcomes import MARKERS, TRUTH
from scipy import optimize, special, stats

import jointdyn
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.visual import visual_table
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.variants import override


@pytest.mark.parametrize("outcome", MARKERS)
def test_a_fit_recovers_the_truth_and_its_marginal_likelihood_is_the_sum_over_a_grid(outcome):
    study = outcomes.study(outcome, comparison={"draws": 200})
    made = simulate_trial(study)
    fit = jointdyn.fit(study, made.visits, cores=1)
    found = fit.summary.set_index("parameter").loc[list(TRUTH[outcome])]
    distances = (found["mean"] - list(TRUTH[outcome].values())) / found["sd"]
    assert fit.converged and distances.abs().max() < 3.5

    some = fit.subjects.isel(sample=[0, -1])
    named = fit.population.named(fit.values(some["chain"].to_numpy(), some["draw"].to_numpy()))
    exact = []
    for p in pd.DataFrame(named).to_dict("records"):
        b, log_weights = outcomes.effects_on_a_grid(p, 91)
        exact.append(
            [
                special.logsumexp(log_weights + outcomes.log_likelihood(outcome, p, b, rows))
                for _, rows in made.visits.groupby("id")
            ]
        )
    errors = some["log_likelihood"].to_numpy() - exact
    stated = np.sqrt((some["integration_error"] ** 2).mean().item())
    print(f"\n{outcome}: truth within {distances.abs().max():.1f} SDs; errors' mean", end=" ")
    print(f"{errors.mean():.4f} and SD {errors.std():.4f}, stated as {stated:.4f}")
    assert abs(errors.mean()) < 0.01 and errors.std() < 1.5 * stated


def test_edema_in_pbc_agrees_with_maximum_likelihood_by_quadrature():
    levels = ["No edema", "edema no diuretics", "edema despite diuretics"]
    marker = {"name": "y", "value": "edema", "outcome": "ordinal", "levels": levels, "random": "1"}
    data = {"visits": "dataset:pbc2", "id": "id", "time": "year", "time_unit": "year"}
    study = {"name": "edema", "data": data, "markers": [marker]}
    rows, fit = jointdyn.check(study).trial.measurements["y"], jointdyn.fit(study, cores=1)
    z = np.linspace(-5, 5, 121)
    level, time = rows["value"].to_numpy(int), rows["time"].to_numpy()
    starts = np.flatnonzero(~rows["subject"].duplicated())

    def loss(x):
        cuts, mean = np.array([-np.inf, 0, x[2], np.inf]), x[0] + x[1] * time + x[3] * z[:, None]
        each = special.expit(cuts[level] - mean) - special.expit(cuts[level - 1] - mean)
        given = np.add.reduceat(np.log(each.clip(1e-300)), starts, axis=1)
        return -special.logsumexp(given + stats.norm.logpdf(z)[:, None], axis=0).sum()

    names = ["y.Intercept", "y.time", f"y.cut[{levels[1]}]", "y.sd(Intercept)"]
    found = fit.summary.set_index("parameter").loc[names]
    found["maximum"] = optimize.minimize(loss, [-1, 0, 2, 2]).x
    found["distance"] = (found["q50"] - found["maximum"]) / found["sd"]
    print(f"\n{found[['q50', 'sd', 'maximum', 'distance']]}")
    assert fit.converged and found["distance"].abs().max() < 0.3


@pytest.mark.parametrize("limit", [None, 0.5])
def test_the_visual_check_passes_a_fitted_curve_and_doubts_a_fitted_line(limit):
    """The line's errors widen to take in much of the bend, so the doubt is only moderate."""
    bend = {"y.time": -1.5, "y.I(time ** 2)": 0.6, "y.sd(time)": 0.4, "event.value(y)": 1.2}
    marker = {"fixed": "time + I(time ** 2) + arm", "random": "time", "lower_limit": limit}
    curved = outcomes.study("two_part", 300, marker, truth=bend)
    made, found = simulate_trial(curved), {}
    for name, study in {
        "curve": curved,
        "line": override(curved, {"y.fixed": "time + arm"}),
    }.items():
        fitted = Fitted(jointdyn.fit(study, made.visits, cores=1, compare=False), made.trial)
        found[name] = visual_table(study, fitted, np.random.default_rng(0))["p_value"].iloc[0]
    print(f"\n{found}")
    assert found["curve"] > 0.05 and found["line"] < 0.05


def test_the_visual_check_keeps_its_level_at_the_true_parameters():
    strong = {"event.value(y)": 2.0, "event.Intercept": -4.5, "y.sd(time)": 0.4}
    changes = {f"simulation.parameters.{name}": value for name, value in strong.items()}
    changes |= {"simulation.visits": {"every": 0.3, "jitter": 0.4, "missed": 0.1}}
    changes |= {"simulation.dropout_rate": 0.2, "y.lower_limit": 0}
    study = override(study_of(LINEAR, subjects=200), changes)
    fit, found = known_fit(simulate_trial(study), noise=0.001), []
    for number in range(100):
        fitted = Fitted(fit, simulate_trial(study, number).trial)
        found.append(visual_table(study, fitted, np.random.default_rng(number))["p_value"].iloc[0])
    print("\nunder 0.01, 0.05 and 0.5:", np.less.outer(found, [0.01, 0.05, 0.5]).sum(axis=0))
    assert stats.kstest(found, "uniform").pvalue > 0.01

"""The visual predictive check, on fits whose posterior is a known truth."""

from dataclasses import replace

import numpy as np
import outcomes
import pandas as pd
import pytest
from known_fit import COMPETING, LINEAR, fitted_to, known_fit, study_of

from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.dropout import loans, planned_visits
from jointdyn.assessment.visual import visual_table
from jointdyn.data.trial import Trial, episodes_of
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.variants import override

# Half of the subjects die, and those with the highest values first.
STRONG = {"event.value(y)": 2.0, "event.Intercept": -4.5, "y.sd(time)": 0.4}


def stated(values, **changes):
    keys = {f"simulation.parameters.{name}": value for name, value in values.items()}
    return override(study_of(LINEAR), keys | {"simulation.dropout_rate": 0.2} | changes)


def check(fitted):
    return visual_table(fitted.model.study, fitted, np.random.default_rng(0))


def share_outside(table):
    return ((table["observed"] < table["q2.5"]) | (table["observed"] > table["q97.5"])).mean()


@pytest.fixture(scope="module")
def strong():
    return fitted_to(stated(STRONG))


@pytest.fixture(scope="module")
def right(strong):
    return check(strong)


def test_the_right_model_passes_only_because_dropout_is_replicated(strong, right):
    assert right["p_value"].iloc[0] > 0.05 and share_outside(right) < 0.15
    ignoring = fitted_to(stated(STRONG, **{"event.terminal": False})).fit
    ignored = check(Fitted(ignoring, strong.trial))
    assert ignored["p_value"].iloc[0] < 0.01 and share_outside(ignored) > 0.5
    pd.testing.assert_series_equal(ignored["observed"], right["observed"])


@pytest.mark.parametrize("wrong", [{"y.time": 0.05}, {"y.sd(Intercept)": 0.5}])
def test_a_wrong_model_fails(strong, wrong):
    assert check(Fitted(fitted_to(stated(STRONG | wrong)).fit, strong.trial))["p_value"][0] < 0.01


def test_late_entrants_are_those_who_lasted():
    entering = {"event.entry": "entered", "simulation.entry": "uniform(0, 2.5)"}
    table = check(fitted_to(stated(STRONG, **entering)))
    assert table["p_value"].iloc[0] > 0.05 and share_outside(table) < 0.15


def test_those_who_died_are_lent_the_trials_own_censoring_and_visits():
    rng, count = np.random.default_rng(1), 4000
    group = np.arange(count) % 2
    censored = np.minimum(rng.exponential(np.where(group, 2, 8)), 4.5)
    died = rng.exponential(2, count)
    end, cause = np.minimum(died, censored), 1 * (died < censored)
    events = pd.DataFrame({"entry": 0.0, "lower": end, "cause": cause})
    events["upper"] = np.where(cause, end, np.inf)
    rows = pd.DataFrame({"subject": np.arange(count).repeat(5), "time": np.tile(range(5), count)})
    rows = rows[rows["time"] <= end[rows["subject"]]]
    trial = Trial(np.arange(count), pd.DataFrame(), {"y": rows}, episodes_of(events))
    planned = planned_visits(trial, "y", loans(events, group, rng), events)
    assert not planned.duplicated(["subject", "time"]).any()
    shares = pd.crosstab(group[planned["subject"]], planned["time"]) / (count / 2)
    np.testing.assert_allclose(shares, np.exp(-np.arange(5) / [[8], [2]]), atol=0.04)


def test_no_cell_gives_a_patients_value_back(strong, right):
    values = strong.trial.measurements["y"]["value"].to_numpy()
    assert np.abs(right["observed"].to_numpy()[:, None] - values).min() > 1e-9
    assert right["subjects"].min() >= 10
    few = replace(strong, trial=strong.trial.take(np.arange(14)))
    assert check(few)["subjects"].min() >= 10 and check(few)["to"].max() < right["to"].max()
    assert check(replace(strong, trial=strong.trial.take(np.arange(9)))).empty


def test_a_percentile_that_takes_in_a_limit_is_not_a_number_to_solve_for_the_rest():
    table = check(fitted_to(stated(STRONG, **{"y.lower_limit": 0.3})))
    cells = table.pivot(index="from", columns="statistic", values="observed")
    reaches = cells["share under the limit"] > 0.1
    assert reaches.any() and np.isneginf(cells["10th percentile"][reaches]).all()
    assert table["p_value"].iloc[0] > 0.05


def test_each_outcome_has_its_own_statistics_by_arm():
    tables = [check(fitted_to(study_of(COMPETING)))]
    for outcome in ("ordinal", "two_part"):
        made = simulate_trial(outcomes.study(outcome))
        tables.append(check(Fitted(known_fit(made), made.trial)).assign(marker=outcome))
    table = pd.concat(tables)
    percentiles = ["10th percentile", "median", "90th percentile"]
    assert table.groupby("marker")["statistic"].unique().map(list).to_dict() == {
        "flare": ["share yes"],
        "lesions": [*percentiles, "share at zero"],
        "ordinal": [f"share at level {level}" for level in outcomes.LEVELS],
        "two_part": [*percentiles, "share at zero", "share under the limit"],
    }
    assert (table.groupby("marker")["arm"].nunique() == 2).all() and (table["by"] == "arm").all()
    assert table["p_value"].min() > 0.01 and share_outside(table) < 0.1

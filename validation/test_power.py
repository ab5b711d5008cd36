"""Power against Schoenfeld's formula, and the level of both tests where the arms do not differ."""

import numpy as np
import pytest
import yaml
from planned_trial import exponential_study, schoenfeld
from scipy import stats

import jointdyn
from jointdyn.features.power.plan import Plan
from jointdyn.features.power.trials import fitted_trial
from jointdyn.shipped import shipped

SHOWN = ["measure", "test", "subjects", "share", "share_mcse", "trials", "left_out"]


@pytest.mark.parametrize("log_ratio", [-0.2, -0.3])
def test_the_log_rank_test_has_schoenfelds_power(log_ratio):
    sizes = {"subjects": [150, 300, 600], "events": [100, 200, 400], "trials": 5000}
    laws = {"event.arm[new]": f"normal({log_ratio}, 0.1)"}
    table = jointdyn.power(exponential_study(log_ratio, uncertain=laws, **sizes)).table
    expected = schoenfeld(log_ratio, table["events"], sd=0.1 * (table["measure"] == "assurance"))
    print(table[SHOWN].assign(formula=expected).round(3).to_string())
    assert (abs(table["share"] - expected) < 3.3 * table["share_mcse"]).all()


@pytest.fixture
def null_study():
    """The marker drives the hazard, and the arm changes neither."""
    study = yaml.safe_load(shipped("config/planned.yaml").read_text())
    study["simulation"]["parameters"]["size.time:arm[new]"] = 0
    return study | {"power": {"subjects": [80], "accrual": 12, "events": [40], "trials": 20_000}}


def test_with_no_effect_the_log_rank_test_has_its_level(null_study):
    null_study["power"] |= {"subjects": [80, 200], "events": [40, 100]}
    table = jointdyn.power(null_study).table
    print(table[SHOWN].round(4).to_string())
    assert (abs(table["share"] - 0.025) < 3.3 * table["share_mcse"]).all()


def test_with_no_effect_the_joint_models_evidence_is_uniform(null_study):
    """Then it has the stated level whatever that is, which so few fits could not show of one."""
    null_study["power"]["joint"] = {"count": 100}
    plan = Plan(jointdyn.load_study(null_study))
    trials = [fitted_trial(plan, "power", 80, number) for number in range(1, 101)]
    evidence = np.array([x.tables["contrasts"]["evidence"].item() for x in trials if x.converged])
    uniform = stats.kstest(evidence, "uniform").pvalue
    hits = {alpha: int((evidence > 1 - alpha).sum()) for alpha in (0.025, 0.1)}
    print(f"{len(evidence)} converged; successes by level {hits}; Kolmogorov p {uniform:.2f}")
    assert len(evidence) >= 98
    assert uniform > 0.001
    assert all(stats.binomtest(n, len(evidence), alpha).pvalue > 0.001 for alpha, n in hits.items())

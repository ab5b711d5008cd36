import numpy as np
import pytest
from scipy import signal, stats

from jointdyn.assessment.findings import judge
from jointdyn.study.findings import Findings

RULE = Findings()


def normal_draws(mean, sd, count=4000):
    """Exact quantiles in a random order, so that each probability is the law's own."""
    draws = stats.norm.ppf((np.arange(count) + 0.5) / count, mean, sd)
    return np.random.default_rng(0).permutation(draws).reshape(4, -1)


@pytest.mark.parametrize(
    ("mean", "sd", "verdict", "between"),
    [
        (1.0, 0.2, "supported", ""),
        (-1.0, 0.2, "supported", ""),
        (0.0, 0.05, "negligible", ""),
        (0.1, 0.01, "negligible", ""),  # a sure direction, and too small to matter
        (0.0, 0.5, "inconclusive", ""),  # covering 0 is not evidence of no association
        (1.96, 1.0, "borderline", "supported or inconclusive"),
        (0.0, 0.2 / 1.96, "borderline", "negligible or inconclusive"),
    ],
)
def test_verdicts(mean, sd, verdict, between):
    found = judge(normal_draws(mean, sd), 0.2, RULE)
    assert (found["verdict"], found["between"]) == (verdict, between)
    law = stats.norm(mean, sd)
    assert found["p_direction"] == pytest.approx(max(law.cdf(0), law.sf(0)), abs=1e-3)
    assert found["p_negligible"] == pytest.approx(law.cdf(0.2) - law.cdf(-0.2), abs=1e-3)
    assert [found["q2.5"], found["q97.5"]] == pytest.approx(law.interval(0.95), abs=0.01 * sd)


def test_the_rule_is_the_studys():
    draws = normal_draws(1.5, 1)
    assert judge(draws, 0.2, RULE)["verdict"] == "inconclusive"
    assert judge(draws, 0.2, Findings(direction_probability=0.9))["verdict"] == "supported"


def test_the_monte_carlo_error_is_the_spread_over_runs_of_a_sticky_chain():
    rng = np.random.default_rng(1)
    chains = signal.lfilter([0.6], [1, -0.8], rng.standard_normal((150, 4, 600)))[..., 100:]
    runs = [judge(draws + 1.2, 0.2, RULE) for draws in chains]
    stated = np.mean([run["mcse_p_direction"] for run in runs])
    assert stated == pytest.approx(np.std([run["p_direction"] for run in runs]), rel=0.2)

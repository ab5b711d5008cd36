import numpy as np
import pytest
from sksurv import metrics, nonparametric
from sksurv.util import Surv

from jointdyn.features.prediction.scores import FollowUp, auc, brier, observed_risk


def sample(seed, causes=1, tied=False):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(size=200).round(1 if tied else 9)
    failure, censoring = rng.exponential(1 / (0.1 + risk)), rng.exponential(3, 200)
    if tied:
        failure, censoring = np.ceil(2 * failure) / 2, np.ceil(2 * censoring) / 2
    cause = (failure <= censoring) * rng.integers(1, causes + 1, 200)
    return risk, FollowUp(np.minimum(failure, censoring), cause, 2.0)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_auc_and_brier_equal_scikit_survivals(seed, tied):
    """It is told that an event comes before a censoring at the same time."""
    risk, outcomes = sample(seed, tied=tied)
    time = outcomes.time + 1e-6 * (outcomes.cause == 0) * tied
    y = Surv.from_arrays((outcomes.cause > 0) & (time < time.max() - 1), time)
    case, weights = outcomes.cases(1), outcomes.weights()
    expected = metrics.cumulative_dynamic_auc(y, y, risk, [2.0])[0][0]
    assert auc(risk, case, weights) == pytest.approx(expected, abs=1e-12)
    expected = metrics.brier_score(y, y, 1 - risk, [2.0])[1][0]
    assert brier(risk, case, weights) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("tied", [False, True])
def test_the_observed_risk_is_aalen_and_johansens(tied):
    _, outcomes = sample(1, causes=2, tied=tied)
    times, curves = nonparametric.cumulative_incidence_competing_risks(
        outcomes.cause, outcomes.time
    )
    found = [observed_risk(outcomes.cases(cause), outcomes.weights()) for cause in (1, 2)]
    assert found == pytest.approx(curves[1:, times <= 2][:, -1])


def test_censoring_does_not_bias_the_scores_of_a_competing_cause():
    rng = np.random.default_rng(2)
    risk = rng.uniform(size=100_000)
    first, second, censoring = (rng.exponential(x, len(risk)) for x in (1 / risk, 2 * risk, 2))
    time, cause = np.minimum(first, second), 1 + (second < first)
    case = (time <= 1) & (cause == 1)
    seen = FollowUp(np.minimum(time, censoring), cause * (time <= censoring), 1.0)
    for score in (auc, brier):
        complete = score(risk, case, np.ones(len(risk)))
        assert score(risk, seen.cases(1), seen.weights()) == pytest.approx(complete, abs=0.003)

import itertools

import numpy as np
import pytest
from arviz_stats.ecdf_utils import ecdf_pit

from jointdyn.features.calibration.summary import Uniformity


def leaves(uniformity, band, ranks):
    counts = uniformity.counts(ranks)
    return bool(((counts < band[0]) | (counts > band[1])).any())


def test_a_p_value_is_the_share_of_all_outcomes_that_are_as_extreme():
    uniformity = Uniformity(5, 3)
    outcomes = list(itertools.product(range(4), repeat=5))
    p_values = np.array([uniformity.p_value(ranks) for ranks in outcomes])
    for p_value in np.unique(p_values):
        assert (p_values <= p_value).mean() == pytest.approx(p_value)
    band = uniformity.band(0.1)
    assert [leaves(uniformity, band, ranks) for ranks in outcomes] == list(p_values <= 0.1)


def test_uniform_ranks_leave_the_band_as_often_as_its_level():
    uniformity, rng = Uniformity(100, 99), np.random.default_rng(0)
    band = uniformity.band(0.01)
    left = sum(leaves(uniformity, band, ranks) for ranks in rng.integers(100, size=(20_000, 100)))
    assert left == pytest.approx(200, abs=45)


def test_the_band_is_the_one_that_arviz_simulates():
    *_, lower, upper = ecdf_pit(np.zeros(100), 0.95, 4000, rng=np.random.default_rng(0))
    simulated = 100 * np.array([lower, upper])[:, 1:-1]
    assert np.abs(np.array(Uniformity(100, 99).band(0.05)) - simulated).max() < 1.01


@pytest.mark.parametrize(("shift", "stretch"), [(0.6, 1), (0, 2), (0, 0.4)])
def test_draws_that_are_biased_too_wide_or_too_narrow_are_rejected(shift, stretch):
    rng = np.random.default_rng(1)
    draws = rng.normal(shift, stretch, (200, 99))
    ranks = (draws < rng.normal(size=(200, 1))).sum(axis=1)
    assert Uniformity(200, 99).p_value(ranks) < 0.001


def test_one_replicate_can_reject_nothing():
    lower, upper = Uniformity(1, 99).band(0.001)
    assert (lower.max(), upper.min()) == (0, 1)

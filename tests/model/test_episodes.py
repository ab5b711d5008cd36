from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from toy_model import CURRENT, FAILURE, GENERAL, HAZARD, Toy, toy_study, toy_trial

from jointdyn.data.store import data_digest

# Exact, right-, left- and interval-censored, and each after a delayed entry.
KINDS = [(0, 1.2, 1.2, 1), (0, 2, np.inf, 0), (0, 0, 0.7, 1), (0, 0.5, 1.5, 1)]
KINDS += [(0.2, 0.9, 0.9, 1), (0.4, 2, np.inf, 0), (0.3, 0.3, 0.7, 1), (1.1, 1.3, 1.5, 1)]
COMPETING = [(0, 1, 1, 1), (0, 2, 2, 2), (0, 1.5, np.inf, 0), (0.5, 0.8, 0.8, 2)]
CASES = {
    "current value": (CURRENT, KINDS),
    "spline": (CURRENT | {"baseline": "spline"}, KINDS),
    "general hazard": (GENERAL | {"baseline": "lognormal"}, KINDS),
    "failure time": (FAILURE, KINDS),
    "causes": (CURRENT | {"status": None, "causes": {"a": "x", "b": "y"}}, COMPETING),
}


def split(trial, shares):
    """Each episode as two, cut at its share of the way. A share of NaN leaves it whole."""
    whole = trial.episodes
    cut = whole["start"] + shares * (whole["stop"] - whole["start"])
    before = whole.assign(stop=cut, transition=0, free_until=np.minimum(whole["free_until"], cut))
    pieces = pd.concat([before.dropna(), whole.assign(start=cut.fillna(whole["start"]))])
    return replace(trial, episodes=pieces.sort_values(["subject", "start"], ignore_index=True))


def likelihoods(toy, trial):
    data = toy.model.data(trial)
    entry = toy.evaluator.entry_correction(toy.p, data, len(trial))
    return np.vstack([toy.evaluator.log_likelihoods(toy.p, toy.effects, data), entry])


@pytest.mark.parametrize("case", CASES)
def test_splitting_episodes_at_any_time_changes_no_likelihood(case):
    event, times = CASES[case]
    toy, rng = Toy(toy_study(event), toy_trial(events=times)), np.random.default_rng(0)
    expected, trial = likelihoods(toy, toy.trial), toy.trial
    assert np.isfinite(expected).all() and expected[-1].any()
    for _ in range(4):
        size = len(trial.episodes)
        trial = split(trial, np.where(rng.random(size) < 0.7, rng.random(size), np.nan))
        np.testing.assert_allclose(likelihoods(toy, trial), expected, rtol=1e-9)
        pd.testing.assert_frame_equal(trial.events, toy.trial.events)
    assert len(trial.episodes) > 3 * len(trial)


def test_a_gap_between_episodes_is_no_time_at_risk_and_no_delayed_entry():
    toy = Toy(toy_study(HAZARD | {"covariates": "1"}), toy_trial(events=KINDS[:2]))
    rows = [(0, 0, 1, 1, 1), (0, 2, 3, 1, 3), (0, 3.5, 4, 0, 4), (1, 0, 2, 0, 2)]
    trial = replace(toy.trial, episodes=pd.DataFrame(rows, columns=toy.trial.episodes.columns))
    rate, shape = np.exp(toy.p["event.Intercept"]), np.exp(toy.p["event.baseline.log_shape"])
    at_risk = 1 + 3**shape - 2**shape + 4**shape - 3.5**shape
    hazards = np.log(rate * shape * np.array([1, 3]) ** (shape - 1)).sum()
    _, event, entry = likelihoods(toy, trial)
    np.testing.assert_allclose(event, [hazards - rate * at_risk, -rate * 2**shape])
    assert not entry.any()


def test_subjects_are_taken_with_all_their_episodes():
    whole = toy_trial(events=KINDS)
    trial, chosen = split(whole, 0.5), np.array([7, 0, 7])
    taken = trial.take(chosen)
    pd.testing.assert_frame_equal(taken.episodes, split(whole.take(chosen), 0.5).episodes)
    assert data_digest(trial) != data_digest(split(whole, 0.25))

"""Trials played forward under known values, against closed forms and SciPy's log-rank test."""

from types import SimpleNamespace

import numpy as np
import pytest
from running_trial import TRUTH, cut_at, log_hazard_line, study_of, whole_trial
from scipy import integrate, stats

import jointdyn
from jointdyn.features.forecast.future import Futures
from jointdyn.features.forecast.interim import Interim
from jointdyn.features.forecast.projection import play
from jointdyn.model.evaluator import Evaluator
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population

VISITS, SUBJECTS = cut_at(*whole_trial(2, size=80), 18)


def played(study, subjects=SUBJECTS, truth=TRUTH, effects=("b0", "b1"), draws=300):
    checked = jointdyn.check(study, VISITS, subjects)
    model = JointModel.for_trial(checked.study, checked.trial)
    known = Population(model).from_named(truth), subjects[list(effects)].to_numpy().T
    fitted = SimpleNamespace(
        trial=checked.trial, evaluator=Evaluator(model), with_effects=lambda *_: [known] * draws
    )
    return play(Interim(checked.study, checked.trial), fitted, np.random.default_rng(0))


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(len(values))


def test_each_ongoing_subject_has_their_own_risk_from_their_last_contact():
    ongoing = (SUBJECTS["on_study"] == 1).to_numpy()
    last = SUBJECTS["id"].map(VISITS.groupby("id")["month"].max()) + 0.001
    lagged = SUBJECTS.assign(end=SUBJECTS["end"].mask(ongoing, last))
    study = study_of(ongoing="on_study == 1", dropout_rate=0, follow_up=20, events=[60])
    dates = played(study, lagged).dates()
    level, slope = log_hazard_line(SUBJECTS)
    for month in (0, 6, 24):
        end = np.fmin(18 + month - SUBJECTS["randomised"], 20)
        risk = -np.expm1(np.exp(level) * (np.exp(slope * last) - np.exp(slope * end)) / slope)
        assert_mean((dates <= month).sum(axis=1), SUBJECTS["died"].sum() + risk[ongoing].sum())
    spread = np.sqrt(risk * (1 - risk) / len(dates))[ongoing]
    assert (np.abs((dates <= month).mean(axis=0) - risk)[ongoing] < 4 * spread + 0.002).all()


def test_new_subjects_compete_and_drop_out_at_the_stated_rates():
    study = study_of(enrol={"subjects": len(SUBJECTS) + 30, "rate": 4}, dropout_rate=0.03)
    study["event"] = {"time": "end", "model": "proportional_hazards"}
    study["event"]["causes"] = {"a": "died == 1 and id < 40", "b": "died == 1 and id >= 40"}
    truth = {name: x for name, x in TRUTH.items() if name.startswith("y.")}
    for cause, rate in (("a", 0.05), ("b", 0.02)):
        truth |= {f"event.{cause}.Intercept": np.log(rate), f"event.{cause}.baseline.log_shape": 0}
    futures = played(study, truth=truth)

    def risk(time):
        return 0.05 / 0.1 * -np.expm1(-0.1 * time)

    def entering(time):
        return 4 * stats.poisson.cdf(29, 4 * time) * risk(12 - time)

    so_far = ((SUBJECTS["died"] == 1) & (SUBJECTS["id"] < 40)).sum()
    expected = so_far + SUBJECTS["on_study"].sum() * risk(12) + integrate.quad(entering, 0, 12)[0]
    assert_mean((futures.dates(1) <= 12).sum(axis=1), expected)


def test_an_unknown_pace_of_enrolment_is_negative_binomial():
    checked = jointdyn.check(study_of(enrol={"subjects": 500}), VISITS, SUBJECTS)
    counts = (
        Interim(checked.study, checked.trial).entries(np.random.default_rng(1), 4000) < 6
    ).sum(1)
    law = stats.nbinom((SUBJECTS["randomised"] >= 9).sum() + 0.5, 9 / (9 + 6))
    assert_mean(counts, law.mean())
    assert counts.var() == pytest.approx(law.var(), rel=0.1)


def test_the_log_rank_test_has_ties_a_cutoff_and_a_third_arm():
    rng, shape = np.random.default_rng(3), (6, 90)
    time, entered = rng.integers(1, 9, shape) * 1.0, rng.integers(0, 12, shape) * 1.0
    futures = Futures(entered, time, rng.integers(0, 3, shape), rng.integers(0, 3, shape))
    analysis = rng.integers(8, 14, 6) * 1.0
    for row, z in enumerate(futures.log_rank(futures.dates(1), analysis, arm=2)):
        left = analysis[row] - entered[row]
        censored = (futures.cause[row] != 1) | (time[row] > left)
        groups = (
            stats.CensoredData.right_censored(np.fmin(time[row], left)[own], censored[own])
            for own in ((futures.arm[row] == arm) & (left > 0) for arm in (0, 2))
        )
        assert z == pytest.approx(stats.logrank(*groups).statistic)

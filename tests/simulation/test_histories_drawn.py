"""Simulated histories against closed forms, at constant or Weibull hazards."""

import numpy as np
import pytest
import yaml
from histories import HAZARD
from scipy import linalg, stats

import jointdyn
from jointdyn.data.prepare import prepare
from jointdyn.data.store import data_digest
from jointdyn.simulation.files import write_table_and_study
from jointdyn.study.load import load_study

SUBJECTS = 3000
RELAPSES = {"causes": {"relapse": "r", "death": "d"}, "recurrent": ["relapse"]}
STATES = {"causes": {"ill": "i", "death": "d", "well": "w"}, "state": "state"}
ILLNESS = {"causes": {"ill": "i", "death": "d"}, "state": "state", "lower": "clear"}


def drawn(event, rates, shapes=(), more=(), **design):
    shapes, more = dict(shapes), dict(more)
    parameters = {f"event.{x}.Intercept": np.log(rate) for x, rate in rates.items()} | more
    parameters |= {f"event.{x}.baseline.log_shape": np.log(shapes.get(x, 1)) for x in rates}
    return jointdyn.simulate(
        {
            "name": "drawn",
            "data": {"visits": "simulated", "id": "id", "time_unit": "year"},
            "event": HAZARD | {"start": "since", "covariates": "1"} | event,
            "simulation": {"subjects": SUBJECTS, "follow_up": 2, "parameters": parameters} | design,
        }
    )


def assert_shares(counts, expected):
    assert stats.chisquare(counts, np.array(expected) * sum(counts)).pvalue > 0.001


def test_counts_have_the_mean_and_the_variance_of_a_lognormal_frailty():
    event = {"causes": {"relapse": "r"}, "recurrent": ["relapse"], "frailty": True}
    made = drawn(event, {"relapse": 0.5}, {"relapse": 1.5}, {"event.sd(frailty)": 0.5})
    counts = made.episodes.groupby("id")["r"].sum()
    mean = 0.5 * 2**1.5 * np.exp(0.125)
    assert counts.mean() == pytest.approx(mean, abs=4 * counts.sem())
    assert counts.var() == pytest.approx(mean + mean**2 * np.expm1(0.25), rel=0.15)


def test_a_gap_clock_waits_for_the_risk_to_resume_and_death_does_not():
    rates, shapes = {"relapse": 1, "death": 0.3}, {"relapse": 2, "death": 1.5}
    made = drawn(RELAPSES | {"clock": "gap"}, rates, shapes, not_at_risk="uniform(0.2, 0.4)")
    rows = made.trial.episodes
    later = rows[rows["subject"].duplicated()]
    exposure, events = ((later["stop"] - later["start"]) ** 2).sum(), later["transition"] == 1
    assert events.sum() == pytest.approx(exposure, abs=4 * np.sqrt(exposure))
    assert (events == 0)[later["start"] == later["stop"]].all()
    assert ((later["start"] == later["stop"]) & (later["transition"] == 2)).sum() > 50
    dead, alive = (rows["transition"] == 2).sum(), np.exp(-0.3 * 2**1.5)
    assert_shares([dead, SUBJECTS - dead], [1 - alive, alive])


def test_reversible_states_end_as_the_matrix_exponential_says(tmp_path):
    rates = {"well.ill": 0.8, "well.death": 0.1, "ill.death": 0.5, "ill.well": 0.6}
    made = drawn(STATES, rates, transitions={"well": ["ill", "death"], "ill": ["death", "well"]})
    last = made.trial.episodes.drop_duplicates("subject", keep="last")
    ends = last["state"].astype(str).mask(last["transition"] == 2, "dead").value_counts()
    expected = linalg.expm(2 * np.array([[-0.9, 0.8, 0.1], [0.6, -1.1, 0.5], [0, 0, 0]]))[0]
    assert_shares(ends[["well", "ill", "dead"]], expected)
    truth = made.truth.set_index("parameter")["truth"]
    assert truth["event.ill.well.Intercept"] == np.log(0.6)
    write_table_and_study(made, tmp_path)
    assert "simulation" not in yaml.safe_load((tmp_path / "study.yaml").read_text())
    assert data_digest(prepare(load_study(tmp_path / "study.yaml"))) == data_digest(made.trial)


def test_illness_is_seen_only_by_those_who_live_to_a_visit():
    rates = {"well.ill": 0.8, "well.death": 0.1, "ill.death": 0.5}
    moves = {"well": ["ill", "death"], "ill": ["death"]}
    rows = drawn(ILLNESS, rates, transitions=moves, visits={"times": [1]}).trial.episodes
    first = rows.drop_duplicates("subject")
    seen = first["transition"] == 1
    assert (first.loc[seen, ["free_until", "stop"]] == [0, 1]).all(axis=None)
    matrix = np.array([[-0.9, 0.8, 0.1], [0, -0.5, 0.5], [0, 0, 0]])
    assert_shares(
        [(first["free_until"] == 1).sum(), seen.sum(), (first["stop"] < 1).sum()],
        linalg.expm(matrix)[0],
    )
    dead, expected = (rows["transition"] == 2).sum(), linalg.expm(2 * matrix)[0, 2]
    assert_shares([dead, SUBJECTS - dead], [expected, 1 - expected])


def test_late_entrants_were_alive_and_have_no_earlier_recurrence():
    made = drawn(RELAPSES, {"relapse": 1, "death": 1}, entry="uniform(0, 1)")
    entry = made.trial.episodes.groupby("subject")["start"].first()
    assert stats.kstest(entry, stats.truncexpon(1).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({}, "give the causes that can end each state"),
        ({"transitions": {"well": ["il"]}}, "Did you mean 'ill'"),
        ({"not_at_risk": "uniform(0, 1)"}, "no cause is `recurrent`"),
    ],
)
def test_a_design_that_does_not_suit_the_event_is_refused(design, words):
    with pytest.raises(jointdyn.InputError, match=words):
        drawn(STATES, {}, **design)

"""Aalen-Johansen and Nelson-Aalen estimates against R's survfit, and the check that uses them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from agreement import REFERENCE
from designs import history_study
from known_fit import known_fit

import jointdyn
from jointdyn.assessment import prior_checks
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.histories import histories_table
from jointdyn.assessment.multistate import aalen_johansen, at_risk_of, nelson_aalen
from jointdyn.model.events.scheme import Scheme
from jointdyn.model.events.transition import Transition

ROWS, R = (pd.read_csv(REFERENCE / f"{name}.csv") for name in ("multistate_rows", "multistate"))
ROWS = ROWS.rename(columns={"id": "subject"})
GRID, EACH_ONCE = np.r_[0, R["time"]], np.ones((30, 1))
RELAPSE = Transition("relapse", recurs=True)
RELAPSES = ROWS.assign(transition=ROWS["to"].map({"ill": 1, "well": 1, "death": 2, "none": 0}))


def test_a_reversible_model_with_ties_gaps_and_late_entry_matches_survfit():
    moves = [("ill", 1, "well", "ill"), ("death", 2, "well", None)]
    moves += [("well", 3, "ill", "well"), ("death", 2, "ill", None)]
    scheme = Scheme(Transition(*move) for move in moves)
    rows = ROWS.assign(transition=ROWS["to"].map({"ill": 1, "death": 2, "well": 3, "none": 0}))
    curves = aalen_johansen(scheme, rows, GRID, EACH_ONCE)[:, 1:, 0]
    np.testing.assert_allclose(curves[1:3].T, R[["well", "ill"]])
    falls = at_risk_of(scheme.transitions[0], rows, own_clock=False)
    np.testing.assert_allclose(nelson_aalen(falls, GRID, EACH_ONCE)[1:, 0], R["calendar"])


def test_recurrences_match_survfit_on_both_clocks():
    counts = aalen_johansen(Scheme([RELAPSE]), RELAPSES, GRID, EACH_ONCE)[1, 1:, 0]
    np.testing.assert_allclose(counts, R["count"])
    gaps = at_risk_of(replace(RELAPSE, on_gap_clock=True), RELAPSES, own_clock=True)
    found = nelson_aalen(gaps[gaps["start"] == 0], GRID, EACH_ONCE)
    np.testing.assert_allclose(found[1:, 0], R["gap"])


def test_with_nobody_lost_the_mean_count_is_the_plain_average_under_any_weights():
    rows = [(0, 0, 1, 1), (0, 1, 2, 1), (0, 2, 2, 2), (1, 0, 2, 1), (1, 2, 9, 0), (2, 0, 1.5, 2)]
    rows = pd.DataFrame(rows, columns=["subject", "start", "stop", "transition"])
    scheme = Scheme([RELAPSE, Transition("death", 2, fills_gaps=True)])
    found = aalen_johansen(scheme, rows, np.array([0, 3]), np.array([[1.0, 3], [1, 1], [1, 0]]))
    np.testing.assert_allclose(found[:, 1], [[1 / 3, 1 / 4], [1, 7 / 4]])


@pytest.mark.parametrize("kind", ["reversible", "between visits"])
def test_the_check_follows_the_true_model_and_parts_from_a_wrong_one(kind):
    made = jointdyn.simulate(history_study(kind, subjects=200, entry="uniform(0, 0.3)"))

    def apart(simulated):
        fitted = Fitted(known_fit(simulated), made.trial)
        table = histories_table(fitted, np.random.default_rng(0))
        assert np.allclose(table["time"] * 100, np.round(table["time"] * 100))
        error = (table["nonparametric_q97.5"] - table["nonparametric_q2.5"]) / 4
        return ((table["q50"] - table["nonparametric"]) / error.clip(0.02)).abs().max()

    assert apart(made) < 3.5
    higher = {key: x + 0.7 * key.endswith("death.Intercept") for key, x in made.values.items()}
    assert apart(replace(made, values=higher)) > 3.5


def test_the_priors_curves_of_a_history_hold_its_estimates(monkeypatch):
    monkeypatch.setattr(prior_checks, "_DRAWS", 60)
    made = jointdyn.simulate(history_study("recurrent", subjects=60))
    fitted, rng = Fitted(known_fit(made), made.trial), np.random.default_rng(0)
    table = prior_checks.prior_predictive_tables(fitted, rng)["prior_events"]
    last = table.groupby("quantity").last()
    assert set(last.index) == {"survival", "count(relapse)"}
    assert last["nonparametric"].between(last["q2.5"], last["q97.5"]).all()

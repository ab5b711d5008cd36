"""Contrasts in counts, rates and states, against closed forms."""

import numpy as np
import pytest
from designs import history_study, stated_fit

import jointdyn
from jointdyn.features.treatment import contrasts
from jointdyn.features.treatment.section import figure_name

SECTION = {"column": "arm", "reference": "control", "times": [1, 3]}


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(contrasts, "_POINTS", (512,))
    monkeypatch.setattr(contrasts, "_FEWER_POINTS", ())
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 4)
    monkeypatch.setattr(contrasts, "_CURVE_DRAWS", 4)


def found_for(study, **section):
    study["simulation"]["subjects"] = 60
    made = jointdyn.simulate(study)
    found = jointdyn.contrasts(stated_fit(made, draws=16), made.trial, **SECTION | section)
    arms = found.arms[found.arms["time"] == 3].set_index(["quantity", "arm"])["mean"]
    return arms, found.table[found.table["time"] == 3].set_index("quantity")


def level(study):
    """No hazard then changes with time or with the marker."""
    stated = study["simulation"]["parameters"]
    stated |= {key: 0 for key in stated if key.endswith(("log_shape", "value(y)"))}
    return study


def test_level_recurrences_have_their_closed_forms():
    study = level(history_study("recurrent"))
    study["simulation"]["parameters"]["event.death.frailty"] = 0
    arms, table = found_for(study)
    alive = -np.expm1(-3 * np.exp(-2.8)) / np.exp(-2.8)
    assert arms["count(relapse)", "control"] == pytest.approx(np.exp(-0.8 + 0.245) * alive, 0.005)
    assert table.index[table["primary"]].tolist() == ["rate_ratio(relapse)"]
    assert table["mean"]["rate_ratio(relapse)"] == pytest.approx(np.exp(-0.5), 0.002)
    assert table["sd"]["survival"] == table["mean"]["survival"] == 0


def test_level_illness_and_death_have_their_closed_forms():
    arms, table = found_for(level(history_study("illness")))
    falls, dies, later = np.exp([-1.4, -3, -1.6])
    well, after = (-np.expm1(-3 * x) / x for x in (falls + dies, later))
    assert arms["time_in(well)", "control"] == pytest.approx(well, 1e-4)
    ill = falls * (after - well) / (falls + dies - later)
    assert arms["time_in(ill)", "control"] == pytest.approx(ill, 2e-3)
    assert table["mean"]["hazard_ratio(ill)"] == pytest.approx(np.exp(-0.5), 1e-3)


def test_a_state_is_checked_against_the_data_and_names_no_path():
    with pytest.raises(jointdyn.InputError, match=r"Did you mean 'time_in\(ill\)'"):
        found_for(history_study("illness"), primary_quantity="time_in(il)")
    assert figure_name("state(../a b)").replace("-", "").isalnum()

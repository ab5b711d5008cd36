"""The primary effect, as the findings, the scenarios and the changed priors judge it."""

import numpy as np
import pytest
from designs import two_arm_study
from known_fit import known_fit, provenance_of

import jointdyn
from jointdyn.assessment.draws import Fitted
from jointdyn.assessment.sensitivity import sensitivity_table
from jointdyn.assessment.tables import write_table
from jointdyn.features.scenarios.report import scenario_sections
from jointdyn.features.scenarios.table import scenarios_table
from jointdyn.features.treatment import contrasts
from jointdyn.features.treatment.finding import effects_of
from jointdyn.report.page import Report


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    monkeypatch.setattr(contrasts, "_POINTS", (32,))
    monkeypatch.setattr(contrasts, "_PILOT_DRAWS", 4)
    monkeypatch.setattr(contrasts, "_CURVE_DRAWS", 4)
    monkeypatch.setattr(contrasts, "_DRAWS", 100)
    monkeypatch.setattr(contrasts.Gate, "converged", True)


def fitted(study):
    made = jointdyn.simulate(study, subjects=30)
    return Fitted(known_fit(made, noise=0.1), made.trial)


def test_scenarios_follow_the_effect_that_the_report_leads_with(tmp_path):
    changes = {"turned": {"seed": 2}}
    study = jointdyn.load_study(
        two_arm_study() | {"scenarios": changes, "labels": {"event": "death"}}
    )
    fits = {"primary": -0.7, "turned": 0.7}
    fits = {name: fitted(two_arm_study(direct)) for name, direct in fits.items()}
    table = scenarios_table(study, fits)
    rows = table[table["conclusion"] == table["conclusion"][0]].set_index("scenario")
    assert rows["conclusion"]["primary"] == "new against control: hazard of the event up to year 3"
    assert rows["movement"]["turned"] == "reverses"
    own = fits["primary"]
    leading = contrasts.contrast_arms(own.fit, own.trial, study.treatment, study.seed).table
    for key in ("q2.5", "q50", "q97.5"):
        assert np.exp(rows[key]["primary"]) == pytest.approx(leading.query("primary")[key].item())

    write_table(table, tmp_path / "tables" / "scenarios.csv", study)
    text = scenario_sections(Report(study, tmp_path, provenance_of(tmp_path))).section().striptags()
    assert "hazard of death up to year 3: supported. The hazard ratio is 0.6" in text


def test_a_stronger_prior_on_the_arm_pulls_the_effect_towards_none():
    study = two_arm_study(on_marker=-0.4)
    study["treatment"] |= {"primary_quantity": "mean(y)"}
    own, study = fitted(study), jointdyn.load_study(study)
    slope = own.fit.draws("y.time:arm[new]")
    own.fit.posterior["log_prior"]["y.fixed"][:] = -0.5 * (slope / 0.2) ** 2
    table = sensitivity_table(own.fit, effects_of(study, own), study.findings, None)
    means = table.query("priors == 'its own prior'").set_index("power")["mean"]
    # The posterior of the slope is normal(-0.4, 0.04), and the contrast at year 3 is thrice it.
    assert means[2.0] - table["mean"].iloc[0] == pytest.approx(1.2 * 0.04 / 1.04, rel=0.4)
    assert means[0.5] < table["mean"].iloc[0]

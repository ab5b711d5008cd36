"""From fits whose posteriors are known to the scenarios' table, figure and section."""

import numpy as np
import pytest
from known_fit import known_fit, provenance_of, study_of

from jointdyn.assessment.tables import read_table
from jointdyn.data.store import save_trial
from jointdyn.features.scenarios.figures import forest, write_figure
from jointdyn.features.scenarios.report import scenario_sections
from jointdyn.features.scenarios.table import write_scenarios
from jointdyn.figures.sheet import Sheet
from jointdyn.report.page import Report
from jointdyn.shipped import shipped
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.variants import override

ON_RATE, ON_EVENT = "cd4 → first-phase decay rate", "first-phase decay rate → the event"
IDENTITY = {"viral.rate_link": "identity", "event.association": ["viral.rate1"]}
# What each fit's posterior is centred on. The primary's is 0.3.
SLOPES = {"primary": 0.3, "larger": 0.6, "tiny": 0.05, "turned": -0.3, "stuck": 0.05}
SECTION = {name: {"seed": 1} for name in [*SLOPES, "lost"][1:]} | {"identity": IDENTITY}


def sources(study):
    stated = study.simulation.parameters
    for name, slope in SLOPES.items():
        yield name, {"simulation.parameters": stated | {"viral.log_rate1:cd4": slope}}
    shared = ("event.viral.rate2", "event.cd4.time")
    renamed = {k.replace("log_rate1", "rate1"): x for k, x in stated.items() if k not in shared}
    renamed |= {"viral.rate1": 0.3, "viral.rate1:cd4": 0.1, "viral.sd(rate1)": 0.03}
    yield "identity", IDENTITY | {"simulation.parameters": renamed}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    results, text = tmp_path_factory.mktemp("scenarios"), shipped("config/default.yaml").read_text()
    study = study_of(text, variants={}, primary=None, scenarios=SECTION)
    folders = {}
    for name, changes in sources(study):
        simulated = simulate_trial(override(study, changes))
        folders[name] = results / "scenarios" / name
        known_fit(simulated, noise=0.05, converged=name != "stuck").save(folders[name])
        save_trial(simulated.trial, folders[name])
    write_scenarios(study, folders, folders, results)
    return study, results, folders


def rows_of(results, conclusion):
    table = read_table(results / "tables" / "scenarios.csv")
    return table[table["conclusion"] == conclusion].set_index("scenario")


def text_of(study, results):
    scenarios = scenario_sections(Report(study, results, provenance_of(results)))
    return (scenarios.in_brief() + scenarios.section()).striptags()


def test_the_table_says_how_each_verdict_and_estimate_moves(run):
    rows = rows_of(run[1], ON_RATE)
    assert rows["movement"].dropna().to_dict() == {
        "larger": "holds",
        "tiny": "changes",
        "turned": "reverses",
        "identity": "holds",
    }
    # The posterior SD is 5% of the value, so doubling the value moves it by 20 SDs.
    assert rows.loc["larger", "shift_in_sd"] == pytest.approx(20, rel=0.1)
    assert rows.loc["larger", "sd_over_primary"] == pytest.approx(2, rel=0.1)
    assert rows["shift_in_sd"][["primary", "stuck", "identity"]].isna().all()
    assert rows.loc["stuck", ["status", "verdict"]].tolist() == ["not converged", "no conclusion"]
    assert rows["same_data"][["primary", "larger"]].tolist() == [True, False]


def test_another_link_is_compared_only_where_the_units_are_the_same(run):
    assert not rows_of(run[1], ON_RATE).loc["identity", "comparable"]
    assert rows_of(run[1], ON_EVENT).loc["identity", "shift_in_sd"] == pytest.approx(0, abs=0.2)
    rate = rows_of(run[1], "viral: first-phase rate at day 0")["q50"]
    at_day_0 = [np.exp(-1.37 + 0.3 * -0.224), 0.3 + 0.1 * -0.224]
    assert rate[["primary", "identity"]].tolist() == pytest.approx(at_day_0, rel=0.02)


def test_the_plot_draws_no_estimate_on_the_wrong_scale(run, monkeypatch):
    study, results, _ = run
    drawn = []
    monkeypatch.setattr(Sheet, "save", lambda _, name, figure, table: drawn.extend(figure.axes))
    forest(Sheet(results, study), read_table(results / "tables" / "scenarios.csv"))
    names = [label.get_text() for label in drawn[0].get_yticklabels()]
    assert names == ["primary", "larger", "tiny", "turned", "stuck †", "lost (failed)", "identity"]
    medians = {
        line.get_ydata()[1]: line.get_xdata()[1] for line in drawn[0].lines if line.get_markevery()
    }
    assert medians == pytest.approx(dict(enumerate(np.exp(rows_of(results, ON_RATE)["q50"][:5]))))
    assert [text.get_text() for text in drawn[0].texts] == ["on another scale"]


def test_the_section_is_computed(run):
    study, results, _ = run
    assert write_figure(study, results, results)["figures/scenarios.png"] == "aggregate"
    text = text_of(study, results)
    for words in (
        "4 converged scenarios, the verdict on CD4 count → first-phase decay rate changes in 2.",
        "Another 2 failed or did not converge.",
        "The verdict holds in 2 of 4 scenarios. It is negligible with tiny.",
        "The opposite direction is supported with turned. The estimate moves most with turned",
        "With identity it is on another scale",
        "It is not estimated with identity.",
        "Not converged: stuck.",
        "Failed: lost.",
    ):
        assert words in text


@pytest.mark.parametrize("primary", ["stuck", None])
def test_nothing_moves_without_a_converged_primary_fit(run, tmp_path, primary):
    study, _, folders = run
    folders = {"larger": folders["larger"]} | ({"primary": folders[primary]} if primary else {})
    write_scenarios(study, folders, folders, tmp_path)
    assert rows_of(tmp_path, ON_RATE)[["movement", "shift_in_sd"]].isna().all(axis=None)
    text = text_of(study, tmp_path)
    assert "none can be said to move" in text
    assert "holds" not in text

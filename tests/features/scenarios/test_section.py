"""The `scenarios` section, and the jobs that it makes."""

import json

import pytest
import small_trial
import yaml
from manual import blocks
from workspace import jobs_of

from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import scenarios
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits, override


def hiv(**changes):
    return load_study(load_study(shipped("config/a5055.yaml")).model_dump() | changes)


def test_each_scenario_changes_the_primary_model_in_one_respect():
    study = hiv(scenarios={"viral.knots": [2, 3, 4], "both": {"seed": 3, "effects": "correlated"}})
    found = {name: one.study for name, one in scenarios(study).items()}
    assert list(found) == ["viral.knots-2", "viral.knots-4", "both"]
    assert [(s.markers[1].knots, s.seed, s.effects) for s in found.values()] == [
        (2, 2014, "independent"),
        (4, 2014, "independent"),
        (3, 3, "correlated"),
    ]
    undone = {"viral.knots": 3, "seed": 2014, "effects": "independent"}
    assert all(override(s, undone) == fits(study)[study.primary] for s in found.values())


def test_the_manual_s_example():
    assert len(scenarios(hiv(**yaml.safe_load(blocks("scenarios.md", "yaml")[0])))) == 6


def test_the_shipped_scenarios_are_of_the_primary_model_of_a5055():
    whole, varied = (load_study(shipped(f"config/a5055{end}.yaml")) for end in ("", "_scenarios"))
    primary = override(fits(whole)[whole.primary], {"cd4.courses": []})
    assert override(fits(varied)["main"], {"name": whole.name, "title": whole.title}) == primary


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"virl.knots": [2]}, "scenarios: 'virl.knots' is not a key.*'viral'"),
        ({"viral.knot": [2]}, "scenario viral.knot-2: .*Did you mean 'knots'"),
        ({"viral.knots": 2}, "a list of values"),
        ({"event.association": []}, "a list of values"),
        ({"viral.rate_link": ["identity"]}, "rate_link-identity: .*no effect 'log_rate1'"),
        ({"Primary": {"seed": 2}}, "is taken"),
        ({"../up": {"seed": 2}}, "cannot name a folder"),
        ({"title": ["other"]}, "title has no bearing"),
        ({"again": {"scenarios": {}}}, "not a key"),
        ({"data.visits_where": ["Subject != 12"]}, "Give each one a name"),
        (
            {"bare": {"approach": "naive", "viral.first_rate": "1"}},
            "`first_rate` or `mean` names",
        ),
        ({"bare": {"approach": "separate", "event": None}}, "there is no event"),
        (
            {"counts": {"approach": "naive", "cd4.outcome": "poisson", "cd4.standardise": False}},
            "Use two_step",
        ),
    ],
)
def test_faults_are_named(section, message):
    with pytest.raises(InputError, match=message):
        hiv(scenarios=section)


@pytest.mark.parametrize("name", ["simulation_hiv", "calibration"])
def test_a_study_of_many_trials_refuses_scenarios(name):
    study = load_study(shipped(f"config/{name}.yaml")).model_dump()
    with pytest.raises(InputError, match="scenarios"):
        load_study(study | {"scenarios": {"viral.knots": [2]}})


def test_a_fit_that_takes_cd4_as_known_answers_nothing_about_other_arms():
    study = load_study(shipped("config/a5055_by_arm.yaml")).model_dump()
    with pytest.raises(InputError, match="treatment: a naive fit takes cd4 as known"):
        load_study(study | {"approach": "naive"})


def test_the_check_reads_each_scenario():
    message = small_trial.refusal(scenarios={"other": {"viral.value": "load"}})
    assert message.startswith("scenario other: ")
    assert "'load'" in message


def test_scenarios_add_their_own_jobs_and_refit_nothing_else():
    def costly(**section):
        jobs = jobs_of(hiv(scenarios=section))
        return {(id_, job.key) for id_, job in jobs.items() if job.step in ("fit", "scenario")}

    none, one, two = costly(), costly(approach=["naive"]), costly(approach=["naive", "separate"])
    assert none < one < two
    assert [id_ for id_, _ in two - one] == ["scenario/approach-separate"]


def test_a_scenario_that_lists_subjects_is_recorded_without_them():
    jobs = jobs_of(hiv(scenarios={"without_one": {"data.visits_where": "Subject != 4711"}}))
    assert jobs["scenario/without_one"].needs["data"] != "data/study"
    assert "4711" not in json.dumps([job.study for job in jobs.values()])
    assert list(scenarios(load_study(jobs["scenario_table/all"].study))) == ["without_one"]

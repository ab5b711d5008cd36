"""Keys, without running anything."""

import json
import re
from types import SimpleNamespace

import pytest
from workspace import Workspace, jobs_of, planned

from jointdyn.errors import InputError
from jointdyn.pipeline.launch import study_from
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study


def keys(study):
    return {id_: job.key for id_, job in jobs_of(study).items()}


def refitted(**changes):
    study = load_study(shipped("config/a5055.yaml"))
    before, after = keys(study), keys(load_study(study.model_dump() | changes))
    return {id_[4:] for id_ in after if id_.startswith("fit/") and after[id_] != before.get(id_)}


def test_a_new_variant_alone_is_fitted():
    variants = {"viral.error": ["normal", "student_t", "skew_t"], "event.law": ["lognormal"]}
    assert refitted(variants=variants, primary=None) == {"student_t-lognormal"}


def test_presentation_refits_nothing():
    assert refitted(title="Another title", primary="normal-lognormal") == set()


def test_a_label_changes_only_what_is_drawn_or_written():
    study = load_study(shipped("config/ddi_vs_ddc.yaml"))
    other = load_study(study.model_dump() | {"labels": {"event": "dying"}})
    changed = {id_.partition("/")[0] for id_, _ in keys(other).items() - keys(study).items()}
    assert changed == {"figures", "contrast_figures", "report", "manifest"}


def test_a_new_question_of_a_forecast_or_a_plan_repeats_no_fit():
    content = load_study(shipped("config/planned.yaml")).model_dump()
    content["forecast"] = {"entered": "entered", "cutoff": 18, "times": [24]}
    content["power"]["joint"]["count"] = 10
    before = keys(load_study(content))

    def changed(section, **more):
        after = keys(load_study(content | {section: content[section] | more}))
        return {id_.partition("/")[0] for id_ in before if after[id_] != before[id_]}

    last = {"report", "manifest"}
    assert changed("forecast", times=[30]) == {"forecast", "forecast_figures", *last}
    assert {"data", "fit"} < changed("forecast", cutoff=20)
    larger = {"subjects": [200, 300, 400, 500, 600], "joint": {"count": 20}, "alpha": 0.05}
    assert changed("power", **larger) == {"power", "power_figures", *last}
    assert "planned_trials" in changed("power", accrual=6)


def test_the_event_model_does_not_refit_a_marker_that_is_fitted_alone():
    event = load_study(shipped("config/a5055.yaml")).event.model_dump()
    changed = refitted(event=event | {"association": ["cd4.time"]}, findings={})
    assert len(changed) == 6
    assert not any(name.startswith("cd4") for name in changed)


def test_every_setting_of_the_sampler_is_in_the_key():
    assert len(refitted(sampler={"target_accept": 0.973})) == 10


def test_keys_and_records_do_not_depend_on_where_the_data_are(tmp_path):
    near = Workspace.create(tmp_path / "near")
    far = Workspace.create(tmp_path / "alice")
    far.edit("visits.csv", str(far.folder / "visits.csv"))
    plans = [jobs_of(space.folder / "study.yaml") for space in (near, far)]
    assert plans[0] == plans[1]
    assert "alice" not in json.dumps([vars(job) for job in plans[1].values()])


def test_renaming_the_data_file_rewrites_only_what_names_it(tmp_path):
    space = Workspace.create(tmp_path)
    before = keys(tmp_path / "study.yaml")
    (tmp_path / "visits.csv").rename(tmp_path / "final.csv")
    space.edit("visits.csv", "final.csv")
    changed = dict(keys(tmp_path / "study.yaml").items() - before.items())
    assert changed.keys() == {"report/all", "manifest/all"}


def test_a_filter_that_lists_subjects_is_in_the_key_but_not_the_record(tmp_path):
    space = Workspace.create(tmp_path)
    space.edit("id: patient", """id: patient, visits_where: 'patient != "ZQX-7001"'""")
    first = jobs_of(tmp_path / "study.yaml")
    assert "ZQX" not in json.dumps([vars(job) for job in first.values()])
    space.edit("ZQX-7001", "ZQX-7002")
    assert keys(load_study(tmp_path / "study.yaml"))["fit/wide"] != first["fit/wide"].key


def test_a_missing_data_file_is_named(tmp_path):
    space = Workspace.create(tmp_path)
    (tmp_path / "visits.csv").unlink()
    assert re.search(r"Error: data\.visits: cannot read .*visits\.csv", space.run(succeeds=False))


def test_config_options_are_applied_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(Workspace.create(tmp_path).folder)
    assert jobs_of(study_from(["study.yaml"], {"seed": 8}))["fit/wide"].study["seed"] == 8
    with pytest.raises(InputError, match=r"--config: .*seed"):
        study_from(["study.yaml"], {"sead": 8})


@pytest.mark.parametrize(("cores", "threads"), [(1, 1), (2, 1), (4, 2), (64, 4)])
def test_fits_share_the_cores(tmp_path, monkeypatch, cores, threads):
    monkeypatch.chdir(Workspace.create(tmp_path).folder)
    with planned("study.yaml", cores) as run:
        assert run.threads(None, SimpleNamespace(key="fit/wide.json"), 1) == threads
    assert not (tmp_path / "results").exists()

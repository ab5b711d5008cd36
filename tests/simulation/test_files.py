from designs import shipped_study
from workspace import jobs_of, orders_of

import jointdyn
from jointdyn.data.store import data_digest, load_trial
from jointdyn.store.runner import run_job

DEFAULT = shipped_study("default")


def test_the_workflow_prepares_the_trial_that_check_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = jointdyn.load_study(DEFAULT)
    orders = orders_of(study)
    for job in ("simulate/all", "data/study"):
        run_job(orders[job], cores=1)
    assert (
        data_digest(load_trial(tmp_path / "results/default/data")) == jointdyn.check(study).digest
    )


def test_only_the_generating_model_and_its_design_draw_a_new_trial():
    def keys(**changes):
        jobs = jobs_of(jointdyn.load_study(DEFAULT | changes))
        return jobs["simulate/all"].key, jobs["data/study"].key

    fewer = {"variants": {"viral.error": ["normal"]}, "primary": None}
    assert keys() == keys(**fewer) == keys(priors={"parameters": {"viral.nu": "gamma(2, 1)"}})
    for changes in ({"seed": 5}, {"simulation": DEFAULT["simulation"] | {"subjects": 45}}):
        assert not set(keys()) & set(keys(**changes))

from designs import shipped_study

import jointdyn
from jointdyn.data.store import data_digest, load_trial
from jointdyn.pipeline.register import plan_study
from jointdyn.pipeline.tasks.data import write_data
from jointdyn.simulation.files import write_simulation
from jointdyn.study.generating import generating_study

DEFAULT = shipped_study("default")


def test_the_workflow_prepares_the_trial_that_check_reads(tmp_path):
    study = jointdyn.load_study(DEFAULT)
    write_simulation(generating_study(study), tmp_path)
    write_data(study, {}, tmp_path / "data", simulation=tmp_path)
    assert data_digest(load_trial(tmp_path / "data")) == jointdyn.check(study).digest


def test_only_the_generating_model_and_its_design_draw_a_new_trial():
    def keys(**changes):
        plan = plan_study(jointdyn.load_study(DEFAULT | changes))
        return plan.jobs["simulate/all"].key, plan.jobs["data/study"].key, plan.origin

    fewer = {"variants": {"viral.error": ["normal"]}, "primary": None}
    assert keys() == keys(**fewer) == keys(priors={"parameters": {"viral.nu": "gamma(2, 1)"}})
    for changes in ({"seed": 5}, {"simulation": DEFAULT["simulation"] | {"subjects": 45}}):
        assert not set(keys()) & set(keys(**changes))

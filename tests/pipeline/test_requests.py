"""What jobs ask of a cluster, and what a job sees there. validation/test_cluster.py runs one."""

from dataclasses import replace

import pytest
import yaml
from workspace import Workspace, orders_of, planned

from jointdyn.data.prepare import prepare
from jointdyn.data.store import save_trial
from jointdyn.errors import InputError
from jointdyn.pipeline import launch
from jointdyn.pipeline.launch import join_run, study_from
from jointdyn.pipeline.requests import request, size
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace.create(tmp_path)


def simulated(subjects, name="scenario2", **changes):
    file = shipped(f"config/{name}.yaml")
    design = yaml.safe_load(file.read_text())["simulation"] | {"subjects": subjects}
    return orders_of(study_from([file], {"simulation": design} | changes))


def asked(run, id_="fit/main", attempt=1):
    return request(id_, run, attempt)


def test_a_larger_trial_and_a_retry_get_more(space):
    small, large = simulated(50), simulated(30_000)
    for id_ in small:
        first, larger, again = asked(small, id_), asked(large, id_), asked(small, id_, 2)
        assert larger.mem_mb >= first.mem_mb and larger.runtime >= first.runtime
        assert (again.mem_mb, again.runtime) == (2 * first.mem_mb, 3 * first.runtime)
    assert asked(large).mem_mb > 4 * asked(small).mem_mb
    assert (asked(small).threads, asked(large).threads) == (1, 4)


def test_time_follows_the_draws_the_model_and_the_batch(space):
    run = simulated(5000)
    usual = asked(run).runtime
    assert asked(simulated(5000, sampler={"draws": 10_000})).runtime > 5 * usual
    assert asked(simulated(5000, "default"), "fit/skew_t-lognormal").runtime > 20 * usual
    order = run["fit/main"]
    batch = replace(order, job=replace(order.job, arguments={"first": 11, "last": 20}))
    assert request("batch", run | {"batch": batch}).runtime > 5 * usual


def test_the_size_is_guessed_from_the_file_and_then_counted(space):
    run = orders_of("study.yaml")
    assert 10 < size("fit/wide", run) < 90
    save_trial(prepare(load_study("study.yaml")), space.results / "data")
    assert size("report/all", run) == 30


def test_a_remote_job_follows_its_own_run_and_no_later_one(space, monkeypatch):
    monkeypatch.setattr("jointdyn.pipeline.launch._held", [])

    def start():
        with planned("study.yaml") as run:
            run._start(run.orders)
            run._lock.close()
        return f"{run.id}:{run.results}"

    first, study = start(), load_study("study.yaml")
    space.edit("seed: 7", "seed: 8")
    assert join_run(first).model_dump() == study.model_dump()
    launch._held.pop().close()
    start()
    with pytest.raises(InputError, match="A later run has taken over"):
        join_run(first)


def test_the_slurm_profile_keeps_the_default_settings():
    default, slurm = (
        yaml.safe_load(shipped(f"profiles/{name}/profile.yaml").read_text())
        for name in ("default", "slurm")
    )
    assert default.items() < slurm.items()

"""Studies run through Snakemake's Slurm executor, on the one-node cluster of slurm.sh."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from workspace import Workspace

from jointdyn.audit.agreement import same_numbers
from jointdyn.audit.verify import verify

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slurmctld"),
    reason="it needs root, and Debian's slurm-wlm and munge",
)

# This cluster keeps no accounts, so its queue is asked, and more often than a real one would like.
RUN = """
"$0" -m jointdyn run study.yaml --workflow-profile slurm "$@" --slurm-status-command squeue \
    --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2
status=$?
squeue --states all --noheader --sort i --format '%k,%T,%C,%m,%l' >queue.csv
exit $status
"""
TOY_STUDY = """\
name: tiny
data: {visits: visits.csv, id: patient, time: month, time_unit: month}
markers: [{name: score, value: score}]
variants: {score.error: [normal, skew_t]}
"""


def submit(space, *options):
    return subprocess.Popen(
        [Path(__file__).with_name("slurm.sh"), "sh", "-c", RUN, sys.executable, *options],
        cwd=space.folder,
        env=os.environ | {"PYTHONPATH": str(space.source / "analysis")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def queue(space):
    jobs = pd.read_csv(space.folder / "queue.csv", names=["job", "state", "cpus", "mb", "time"])
    jobs["job"] = jobs["job"].str.removeprefix("rule_").str.replace("_wildcards_", "/")
    jobs["mb"] = jobs["mb"].str[:-1].astype(float) * jobs["mb"].str[-1].map({"M": 1, "G": 1024})
    print(jobs)
    return jobs


def test_the_draws_are_those_of_a_local_run_though_the_study_is_edited_meanwhile(tmp_path):
    local, cluster = (Workspace.create(tmp_path / name) for name in ("local", "Ann's trial"))
    local.run(cores=1)
    process = submit(cluster, "--set-threads", "fit=2")
    cluster.wait_for("results/.work/tiny/run.json", process)
    cluster.edit("seed: 7", "seed: [half typed")
    output, _ = process.communicate()
    assert process.returncode == 0, output

    jobs = queue(cluster).set_index("job")
    assert set(jobs["state"]) == {"COMPLETED"}
    assert {"fit/wide", "fit/narrow", "report"} <= set(jobs.index)
    assert "data" not in jobs.index
    assert jobs.loc["fit/wide", "cpus"] == 2
    assert verify(cluster.results).faults == []
    files = [*local.results.rglob("*.nc"), *local.results.rglob("*.csv")]
    assert sum(file.suffix == ".nc" for file in files) == 4
    for file in files:
        assert same_numbers(file, cluster.results / file.relative_to(local.results)), file
    print(f"{len(files)} files hold the same numbers")
    cluster.edit("seed: [half typed", "seed: 7")
    assert cluster.would_run() == set()


@pytest.fixture
def toy(tmp_path):
    space = Workspace.create(tmp_path / "run", TOY_STUDY)
    space.install_toy(tmp_path / "checkout")
    return space


def test_a_job_that_passes_its_memory_is_given_more(toy):
    (toy.folder / "fault-skew_t").write_text("hungry")
    process = submit(toy)
    output, _ = process.communicate()
    assert process.returncode == 0, output
    tries = queue(toy).query("job == 'fit/skew_t'")
    assert [state == "COMPLETED" for state in tries["state"]] == [False, True]
    assert tries["mb"].iloc[1] == 2 * tries["mb"].iloc[0]
    assert (toy.results / "report.txt").read_text().endswith("without []")


def test_a_variant_that_is_always_killed_does_not_cost_the_report(toy):
    (toy.folder / "fault-skew_t").write_text("killed")
    process = submit(toy)
    output, _ = process.communicate()
    assert process.returncode == 1 and "fit/skew_t did not finish: Ended by signal 9" in output
    assert list(queue(toy)["job"]).count("fit/skew_t") == 3
    assert "without ['fit/skew_t'" in (toy.results / "report.txt").read_text()


def test_a_folder_that_a_shell_would_misread_is_refused(toy):
    process = submit(toy.copy_to(toy.folder.with_name("Ann's $1 trial")))
    output, _ = process.communicate()
    assert process.returncode == 1 and "as its path has $." in output, output


def test_slurms_refusal_is_shown(toy):
    process = submit(toy, "--default-resources", "slurm_partition=absent", "--retries", "0")
    output, _ = process.communicate()
    assert process.returncode == 1 and "invalid partition specified: absent" in output, output


def test_a_job_out_of_time_says_so_and_leaves_nothing(toy):
    (toy.folder / "hold-skew_t").touch()
    process = submit(toy, "--set-resources", "fit:runtime=1", "--retries", "0")
    output, _ = process.communicate()
    assert process.returncode == 1
    assert "fit/skew_t did not finish: it was stopped from outside" in output, output
    assert list(queue(toy).sort_values("job")["state"]) == ["COMPLETED", "TIMEOUT"]
    assert {file.parent.name for file in toy.results.glob("fits/*/*")} == {"normal"}

"""Failures and interruptions, under the real Snakefile with quick steps."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from typer.testing import CliRunner
from workspace import Workspace, jobs_in

from jointdyn.audit.verify import verify
from jointdyn.cli.app import app

STUDY = """\
name: tiny
seed: 7
data: {visits: visits.csv, id: patient, time: month, time_unit: month}
markers: [{name: score, value: score}]
variants: {score.error: [normal, skew_t]}
"""
EVENT = "event: {{time: followed, status: died, model: proportional_hazards, association: [{}]}}\n"
LAST = ("report/all", "manifest/all")


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    root = tmp_path_factory.mktemp("toy")
    space = Workspace.create(root / "blank", STUDY)
    space.install_toy(root / "checkout")
    return space


@pytest.fixture(scope="module")
def finished(blank):
    space = blank.copy_to(blank.folder.with_name("finished"))
    space.output = space.run()
    return space


@pytest.fixture
def space(finished, tmp_path):
    """A finished run from which one fit has been removed."""
    space = finished.copy_to(tmp_path / "a folder")
    shutil.rmtree(space.results / "fits" / "skew_t")
    shutil.rmtree(space.folder / "results" / "_store")
    (space.folder / "started-skew_t").unlink()
    return space


def results_of(space):
    return {p.relative_to(space.results): p.read_text() for p in space.results.rglob("*.txt")}


def start_and_hold(space):
    (space.folder / "hold-skew_t").touch()
    process = space.start()
    space.wait_for("started-skew_t", process)
    return process


def test_progress_reaches_the_console_and_the_log(finished):
    assert "[fit/normal] sampling" in finished.output
    [log] = finished.results.glob("logs/fit/normal.log")
    assert log.read_text() == "sampling\n"
    assert len(finished.shown.splitlines()) < 12
    assert finished.shown.splitlines()[-1] == "results/tiny/report.html"


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_an_interrupted_run_leaves_no_partial_result_and_resumes(space, finished, sent):
    process = start_and_hold(space)
    os.killpg(process.pid, sent)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode != 0
    assert list(results_of(space)) == [Path("fits/normal/draws.txt")]
    (space.folder / "hold-skew_t").unlink()
    assert jobs_in(space.run()) == {"fit/skew_t", "check/all", *LAST}
    assert results_of(space) == results_of(finished)
    assert not list(space.folder.glob("results/.work/tiny/job-*"))


def test_a_second_run_is_refused_and_an_orphaned_fit_is_kept(space, finished):
    first = start_and_hold(space)
    assert "Another run is writing" in space.run(succeeds=False)
    first.kill()
    first.wait()
    second = space.start()
    assert any("Waiting for the jobs of an interrupted run" in line for line in second.stdout)
    (space.folder / "hold-skew_t").unlink()
    second.communicate()
    assert jobs_in(space.last_log()) == {"check/all", *LAST}
    first.communicate()
    assert results_of(space) == results_of(finished)


@pytest.mark.parametrize(("fault", "logged"), [("error", "no luck"), ("killed", "signal 9")])
def test_a_failing_variant_does_not_cost_the_others(space, finished, fault, logged):
    (space.folder / "fault-skew_t").write_text(fault)
    output = space.run(succeeds=False)
    [log] = space.results.glob("logs/fit/skew_t.log")
    summary = output.partition("Error: fit/skew_t did not finish")[2]
    assert logged in summary and str(log.relative_to(space.folder)) in summary
    report = (space.results / "report.txt").read_text()
    assert report.startswith("['normal 7") and "without ['fit/skew_t', 'check/all']" in report
    assert not list(space.results.glob("fits/skew_t/*"))
    assert verify(space.results).faults == []
    assert verify(space.results).unfinished == ["fit/skew_t", "check/all"]
    if fault == "error":
        (space.folder / "fault-skew_t").unlink()
        assert jobs_in(space.run()) == {"fit/skew_t", "check/all", *LAST}
        assert results_of(space) == results_of(finished)


def test_a_file_of_undeclared_level_is_refused(space):
    (space.folder / "fault-skew_t").write_text("undeclared")
    assert "rows.csv, declared neither" in space.run(succeeds=False)
    assert not list(space.results.rglob("rows.csv"))


def test_new_data_set_the_old_results_aside(finished, tmp_path):
    space = finished.copy_to(tmp_path / "run")
    with (space.folder / "visits.csv").open("a") as stream:
        stream.write("ZQX-1,50,0,1,2,0\n")
    output = space.run()
    [aside] = space.folder.glob("results/_set_aside/*")
    assert f"now in {aside.relative_to(space.folder)}" in output
    assert (aside / "report.txt").read_text() == results_of(finished)[Path("report.txt")]
    assert (aside / "report.txt").read_text() != results_of(space)[Path("report.txt")]


def test_a_dropped_variant_is_set_aside(finished, tmp_path):
    space = finished.copy_to(tmp_path / "run")
    space.edit("[normal, skew_t]", "[skew_t]")
    output = space.run("results/tiny/report.html")
    assert jobs_in(output) == {"report/all"}
    assert "fit/normal is no longer in the study" in output
    assert not list(space.results.rglob("normal*"))
    assert list(space.folder.glob("results/_set_aside/*/fits/normal/draws.txt"))


def test_a_fit_survives_a_change_that_is_interrupted_and_taken_back(finished, tmp_path):
    space = finished.copy_to(tmp_path / "run")
    space.edit("seed: 7", "seed: 8")
    (space.folder / "started-skew_t").unlink()
    process = start_and_hold(space)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert not (space.results / "report.txt").exists()
    space.edit("seed: 8", "seed: 7")
    (space.folder / "started-skew_t").unlink()
    space.run()
    assert not (space.folder / "started-skew_t").exists()
    assert results_of(space) == results_of(finished)


def test_a_forced_step_takes_its_dependants_along(finished):
    assert finished.would_run("--forcerun", "check") == {"check/all", *LAST}


def test_a_forced_fit_is_computed_again_and_the_first_is_kept(finished, tmp_path):
    space = finished.copy_to(tmp_path / "run")
    (space.folder / "started-normal").unlink()
    assert jobs_in(space.run("all", "--forcerun", "results/tiny/fits/normal/draws.txt")) == {
        "fit/normal",
        *LAST,
    }
    assert (space.folder / "started-normal").exists()
    assert len(list(space.folder.glob("results/_store/tiny/fit/normal.*/draws.txt"))) == 2


@pytest.mark.parametrize("with_store", [True, False])
def test_undoing_an_edit_fits_nothing(finished, tmp_path, with_store):
    space = finished.copy_to(tmp_path / "run")
    if not with_store:
        shutil.rmtree(space.folder / "results" / "_store")
    space.edit("seed: 7", "seed: 8")
    space.run()
    [aside] = space.folder.glob("results/_set_aside/*")
    assert verify(aside).faults == [] and results_of(space) != results_of(finished)
    for started in space.folder.glob("started-*"):
        started.unlink()
    space.edit("seed: 8", "seed: 7")
    space.run()
    assert not list(space.folder.glob("started-*"))
    assert results_of(space) == results_of(finished)
    assert verify(space.results).seal == verify(finished.results).seal


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value: score", "value: scroe", "scroe"),
        ("variants:", EVENT.format("score.tme") + "variants:", "tme"),
    ],
)
def test_a_typo_changes_no_file(finished, tmp_path, old, new, message):
    space = finished.copy_to(tmp_path / "run")
    before = files_of(space.folder / "results")
    space.edit(old, new)
    space.run(succeeds=False)
    assert message in space.shown and "Traceback" not in space.shown
    assert files_of(space.folder / "results") == before
    space.edit(new, old)
    assert space.would_run() == set()


def test_no_run_or_cleaning_deletes_what_a_user_wrote(finished, tmp_path):
    space = finished.copy_to(tmp_path / "run")
    notes = ["logs/fit/notes.log", "steps/fit/notes.json", "fits/normal/notes.md"]
    for name in notes:
        (space.results / name).write_text("my notes")
    (space.results / "fits/normal/draws.txt").write_text("my edit")
    (space.results / "fits/student_t").mkdir()
    for name in ("draws.txt", "model.json"):
        (space.results / "fits/student_t" / name).write_text(f"my {name}")
    (space.folder / "started-normal").unlink()
    space.edit("[normal, skew_t]", "[normal, skew_t, student_t]")
    space.run()
    assert not (space.folder / "started-normal").exists()
    assert results_of(space).items() >= {(Path("fits/normal/draws.txt"), draws_of(finished))}

    before = files_of(space.folder / "results")
    listed = CliRunner().invoke(app, ["clean", str(space.results)]).output
    assert "_set_aside" in listed and "_store/tiny/report" in listed and "/fit/" not in listed
    assert files_of(space.folder / "results") == before
    CliRunner().invoke(app, ["clean", str(space.results.parent), "--delete"])
    assert all((space.results / name).read_text() == "my notes" for name in notes)
    left = files_of(space.folder / "results" / "_set_aside")
    assert sorted(left.values()) == [b"my draws.txt", b"my edit", b"my model.json"]
    assert len(list(space.folder.glob("results/_store/tiny/report/*"))) == 1
    assert verify(space.results).faults == [f"extra: {name}" for name in sorted(notes)]
    assert space.would_run() == set()


def draws_of(space):
    return (space.results / "fits/normal/draws.txt").read_text()


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

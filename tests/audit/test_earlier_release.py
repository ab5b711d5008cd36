"""format-1/run.tar.xz is what 0.2.0 wrote for an invented trial: its results, and their bundle."""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from workspace import Workspace

import jointdyn
from jointdyn.audit.bundle import bundle
from jointdyn.audit.rerun import rerun
from jointdyn.audit.verify import verify
from jointdyn.errors import InputError
from jointdyn.files import read_json, sha256, write_json


@pytest.fixture
def space(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "format-1/run.tar.xz", tmp_path, filter="data")
    return Workspace(tmp_path)


@pytest.mark.filterwarnings("ignore:.*(converge|reliable|range)")
def test_the_results_and_the_bundle_verify_and_predict_alike(space):
    visits = pd.read_csv(space.folder / "visits.csv").head(3)
    other_test = visits.assign(test="other", score=50.0, month=visits["month"] + 0.5)
    tables = []
    for folder, rows in (
        (space.results, [visits]),
        (space.folder / "bundle", [visits, other_test]),
    ):
        assert verify(folder).faults == []
        fit = jointdyn.load_fit(folder / "fits/main")
        tables.append(jointdyn.predict(fit, pd.concat(rows), landmark=5, horizon=3, draws=40).event)
    assert 0 < tables[0]["mean"].iloc[-1] < 1
    pd.testing.assert_frame_equal(*tables)


def test_the_results_can_be_bundled_and_computed_again(space):
    with zipfile.ZipFile(bundle(space.results)) as zipped:
        assert b"<img" in zipped.read("report.html")
    repeats = {repeat.job: repeat for repeat in rerun(space.results)}
    assert repeats["fit/main"].agrees and "differs in code" in repeats["fit/main"].detail


def test_results_that_record_an_id_are_not_bundled(space):
    [path] = space.results.glob("steps/manifest/*.json")
    record = read_json(path)
    record["job"]["study"]["markers"][0]["where"] = '`Patient ` != "ZQX-7001"'
    write_json(path, record)
    with pytest.raises(InputError, match="condition on the id column"):
        bundle(space.results)


def test_a_run_in_the_folder_keeps_its_analysis(space):
    seal, posterior = verify(space.results).seal, sha256(space.results / "fits/main/posterior.nc")
    space.run("results/tiny/data/trial.json")
    [aside] = space.folder.glob("results/_set_aside/*")
    assert f"The earlier results are now in {aside.relative_to(space.folder)}" in space.shown
    assert (verify(aside).faults, verify(aside).seal) == ([], seal)
    assert sha256(aside / "fits/main/posterior.nc") == posterior
    assert {path.name for path in space.results.iterdir()} == {"data", "logs", "steps"}

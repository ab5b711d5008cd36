import re
import shutil
import zipfile
from urllib.parse import unquote

import pytest
from planted import contents, leaks
from typer.testing import CliRunner
from workspace import tiny_visits

from jointdyn.audit.bundle import bundle
from jointdyn.audit.rerun import rerun
from jointdyn.audit.verify import verify
from jointdyn.cli.app import app
from jointdyn.errors import InputError
from jointdyn.files import read_json, sha256


def unpack(archive):
    with zipfile.ZipFile(archive) as zipped:
        zipped.extractall(archive.with_suffix(""))
    return archive.with_suffix("")


@pytest.fixture(scope="module")
def shared(tiny_run, tmp_path_factory):
    archive = tmp_path_factory.mktemp("bundle") / "to share.zip"
    outcome = CliRunner().invoke(app, ["bundle", str(tiny_run.results), "--output", str(archive)])
    assert outcome.exit_code == 0, outcome.output
    return unpack(archive)


def test_planted_ids_and_values_are_nowhere_in_the_default_bundle(tiny_run, shared):
    assert {"data/trial.json", "data/events.csv", "fits/wide/subjects.nc"} <= leaks(
        tiny_run.results, tiny_visits()
    )
    assert leaks(shared, tiny_visits()) == set()
    assert (shared / "fits/wide/posterior.nc").exists()


def test_its_report_is_written_again_with_the_aggregate_results(tiny_run, shared):
    whole, aggregate = ((f / "report.html").read_text() for f in (tiny_run.results, shared))
    assert 0 < aggregate.count("<img") < whole.count("<img")
    links = set(re.findall(r'href="([^"#:]+)"', aggregate))
    assert {"manifest.json", "comparison.csv"} <= links
    assert [link for link in links if not (shared / unquote(link)).is_file()] == []


def test_the_word_file_is_shared_as_it_is_and_holds_no_subject(tiny_run, shared):
    listed = read_json(shared / "manifest.json")["outputs"]["manuscript.docx"]
    assert listed["level"] == "aggregate"
    assert listed["sha256"] == sha256(shared / "manuscript.docx")
    with zipfile.ZipFile(shared / "manuscript.docx") as word:
        text = word.read("word/document.xml").decode()
    assert "30 subjects" in text and "ZQX" not in text


def test_it_names_no_folder_of_this_machine(tiny_run, shared):
    for path in filter(lambda path: path.is_file(), shared.rglob("*")):
        raw, _ = contents(path)
        assert not re.search(rb"/(tmp|home|root|Users|work)/|site-packages", raw), path


def test_the_crate_describes_every_file(shared):
    graph = {item["@id"]: item for item in read_json(shared / "ro-crate-metadata.json")["@graph"]}
    assert graph["ro-crate-metadata.json"]["about"] == {"@id": "./"}
    assert {"name", "description", "datePublished", "license"} <= graph["./"].keys()
    files = {p.relative_to(shared).as_posix() for p in shared.rglob("*") if p.is_file()}
    parts = {graph[part["@id"]]["name"] for part in graph["./"]["hasPart"]}
    assert parts == files - {"ro-crate-metadata.json"}
    assert {"@id": "fits/wide/summary.csv"} in graph["#fit/wide"]["result"]


def test_its_receiver_can_verify_but_not_rerun_it(shared, tmp_path):
    checked = verify(shared)
    assert checked.faults == []
    assert "fits/wide/subjects.nc" in checked.withheld
    with pytest.raises(InputError, match="--patient-level"):
        list(rerun(shared))
    altered = shutil.copytree(shared, tmp_path / "altered")
    (altered / "fits/wide/summary.csv").unlink()
    assert verify(altered).faults == ["missing: fits/wide/summary.csv"]


def test_a_patient_level_bundle_lacks_only_the_logs(tiny_run, tmp_path):
    folder = unpack(bundle(tiny_run.results, tmp_path / "all.zip", patient_level=True))
    checked = verify(folder)
    assert checked.faults == []
    assert {name.partition("/")[0] for name in checked.withheld} == {"logs"}
    events, crate = folder / "data/events.csv", folder / "ro-crate-metadata.json"
    before = sha256(events)
    events.write_text("")
    crate.write_text(crate.read_text().replace(before, sha256(events)))
    assert verify(folder).faults == ["changed: data/events.csv"]


def test_stray_files_stay_out_and_altered_results_are_refused(tiny_run, tmp_path):
    results = shutil.copytree(tiny_run.results, tmp_path / "tiny")
    (results / "fits/my notes.csv").write_text("ZQX-7001")
    with zipfile.ZipFile(bundle(results, patient_level=True)) as zipped:
        assert "fits/my notes.csv" not in zipped.namelist()
    shutil.copy(results / "data/events.csv", results / "data/counts.csv")
    with pytest.raises(InputError, match=r"changed: data/counts\.csv"):
        bundle(results)


def test_it_replaces_an_earlier_bundle_and_no_other_file(tiny_run, shared, tmp_path):
    ours = shutil.copy(shared.with_suffix(".zip"), tmp_path / "ours.zip")
    added_to = shutil.copy(ours, tmp_path / "added.zip")
    with zipfile.ZipFile(added_to, "a") as zipped:
        zipped.writestr("cover letter.txt", "Dear auditor")
    for path in (shutil.copy(tiny_run.folder / "visits.csv", tmp_path / "visits.csv"), added_to):
        before = sha256(path)
        with pytest.raises(InputError, match="is no bundle"):
            bundle(tiny_run.results, path)
        assert sha256(path) == before
    assert bundle(tiny_run.results, ours, patient_level=True) == ours

"""A fit in memory, saved and from a bundle reads new data alike, or refuses."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from designs import CURRENT_VALUE, WEIBULL, linear_study, stated_fit

import jointdyn
from jointdyn.cli.app import main
from jointdyn.features.prediction.new_data import new_subjects
from jointdyn.files import sha256
from jointdyn.inference.stored import Fit
from jointdyn.model.joint import JointModel

OLD = Path(__file__).parent / "stored_by_0.2.0"
FILTER = 'test == "ALB"'


@pytest.fixture(scope="module")
def source():
    arms = {"arm": {"levels": {"a": 1, "b": 1}}}
    event, parameters = CURRENT_VALUE | {"covariates": "arm"}, WEIBULL | {"event.arm[b]": 1}
    study = linear_study(event, parameters, subjects=60, covariates=arms)
    simulation = jointdyn.simulate(study)
    rows = simulation.visits.assign(test="ALB", arm=lambda rows: rows["arm"].astype(str))
    number = pd.factorize(rows["patient"])[0]
    rows = rows.assign(patient=[f"Q-{k}" for k in number + 5577100], SUBJID=number + 5577100)
    other = rows.assign(test="ALP", y=rows["y"] + 9, year=rows["year"] * 0.99)
    del study["simulation"]
    return study, pd.concat([rows, other], ignore_index=True), stated_fit(simulation, draws=40)


def fitted(source, data=(), marker=(), event=(), subjects=None):
    study, rows, stated = source
    study = study | {"seed": 7, "data": study["data"] | {"visits": "visits.csv"} | dict(data)}
    study |= {
        "markers": [study["markers"][0] | dict(marker)],
        "event": study["event"] | dict(event),
    }
    checked = jointdyn.check(study, rows, subjects)
    model = JointModel.for_trial(checked.study, checked.trial)
    effects = xr.Dataset(coords={"subject": checked.trial.ids})
    return replace(stated, model=model, subjects=effects), checked.trial


def copies(fit, folder):
    """Saved, and as a bundle holds it."""
    fit.save(folder / "saved")
    shutil.copytree(folder / "saved", folder / "bundled", ignore=lambda *_: ["subjects.nc"])
    return jointdyn.load_fit(folder / "saved"), jointdyn.load_fit(folder / "bundled")


def measured(fit, visits, subjects=None, conditions=()):
    trial = new_subjects(fit.model, visits, subjects, dict(conditions))
    return trial.ids.tolist(), trial.measurements["y"].to_dict()


def test_predictions_accuracy_and_contrasts_are_the_same_from_a_bundle(source, tmp_path):
    fit, trial = fitted(source, {"visits_where": FILTER})
    new = source[1].query("SUBJID == 5577103")
    answers = [
        (
            jointdyn.predict(one, new, landmark=1, times=[3]).event,
            jointdyn.accuracy(one, trial, landmarks=[1], horizons=[2]).scores,
            jointdyn.contrasts(one, trial, column="arm", reference="a", times=[2]).table,
        )
        for one in (fit, copies(fit, tmp_path)[1])
    ]
    for ours, theirs in zip(*answers, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    chosen, every_row = new[new["test"] == "ALB"].drop(columns="test"), {"data.visits_where": ""}
    by_hand = jointdyn.predict(fit, chosen, landmark=1, times=[3], conditions=every_row)
    pd.testing.assert_frame_equal(by_hand.event, answers[0][0])
    with pytest.raises(jointdyn.InputError, match=r"(?s)no column 'test'.*--condition"):
        jointdyn.predict(fit, chosen)


def test_a_trial_that_was_read_otherwise_is_refused(source):
    fit, _ = fitted(source, {"visits_where": FILTER})
    _, other = fitted(source, {"visits_where": 'test == "ALP"'})
    with pytest.raises(jointdyn.InputError, match=r"differs in .*ALB.*`variant`"):
        jointdyn.accuracy(fit, other, landmarks=[1], horizons=[2])


def test_the_subjects_table_keeps_its_filter_and_its_rules(source, tmp_path):
    rows = source[1]
    subjects = rows.drop_duplicates("patient")[["patient", "arm"]]
    subjects = subjects.assign(safety=np.resize(["Y", "Y", "N"], len(subjects)))
    data = {"subjects": "subjects.csv", "subjects_where": 'safety == "Y"', "missing": ["gone"]}
    data |= {"rules": {"unmatched_id": "drop"}}
    fit, trial = fitted(source, data, {"where": FILTER}, subjects=subjects)
    for visits in (rows, rows[:0], rows.assign(y="gone")):
        expected = measured(fit, visits, subjects)
        assert expected[0] == trial.ids.tolist() and len(trial) == 40
        assert all(measured(one, visits, subjects) == expected for one in copies(fit, tmp_path))
        shutil.rmtree(tmp_path / "bundled")


@pytest.mark.parametrize("naming", ["SUBJID != 5577103", '`PATIENT` != "Q-5577103"'])
@pytest.mark.parametrize("key", ["data.visits_where", "y.where", "y.value", "event.status"])
def test_a_condition_on_ids_is_in_the_patient_level_file_alone(source, tmp_path, key, naming):
    text = {"y.value": f"y * ({naming})", "event.status": f"died and {naming}"}
    text = text.get(key, f"{FILTER} and {naming}")
    sections = {"data": {"visits_where": FILTER}, "y": {}, "event": {}}
    sections[key.partition(".")[0]][key.partition(".")[2]] = text
    fit, _ = fitted(source, *sections.values())
    saved, bundled = copies(fit, tmp_path)
    assert not any(b"5577103" in path.read_bytes() for path in (tmp_path / "bundled").iterdir())
    expected, given = measured(fit, source[1]), {}
    assert measured(saved, source[1]) == expected
    if key != "event.status":
        with pytest.raises(jointdyn.InputError, match=f"--condition '{key}=CONDITION'"):
            measured(bundled, source[1])
        given = {key: text}
    assert measured(bundled, source[1], conditions=given) == expected


def test_saving_over_a_fit_leaves_nothing_of_it_and_keeps_other_files(source, tmp_path):
    fit, _ = fitted(source, {"visits_where": FILTER})
    fit.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    jointdyn.load_fit(tmp_path).save(tmp_path)
    assert jointdyn.load_fit(tmp_path).subjects.identical(fit.subjects)
    source[2].save(tmp_path)
    assert jointdyn.load_fit(tmp_path).subjects is None
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("holds", ["summary.csv", "model.json", "steps", "link", "_store"])
def test_saving_replaces_neither_a_users_file_nor_a_runs_fit(source, tmp_path, holds):
    folder = tmp_path / (holds if holds == "_store" else "fits") / "main"
    folder.mkdir(parents=True)
    if "." in holds:
        (folder / holds).write_text("{}")
    else:
        source[2].save(folder)
        if holds == "steps":
            (tmp_path / "steps").mkdir()
        elif holds == "link":
            (tmp_path / "stored.nc").hardlink_to(folder / "posterior.nc")
    before = {path: path.stat().st_ino for path in folder.iterdir()}
    with pytest.raises(jointdyn.InputError, match="left as it is"):
        source[2].save(folder)
    assert {path: path.stat().st_ino for path in folder.iterdir()} == before


@pytest.fixture
def old(tmp_path):
    """A fit and its record as 0.2.0 wrote them, with every draw at the posterior's mean."""
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    folder = tmp_path / "fits" / "main"
    means = pd.read_csv(folder / "summary.csv").set_index("parameter")["mean"]
    draws = {name: (("chain", "draw"), np.full((4, 10), mean)) for name, mean in means.items()}
    tree = xr.DataTree.from_dict({"posterior": xr.Dataset(draws)})
    tree.to_netcdf(folder / "posterior.nc", engine="h5netcdf")
    (path,) = tmp_path.glob("steps/fit/*")
    record = json.loads(path.read_text())
    record["outputs"]["fits/main/posterior.nc"]["sha256"] = sha256(folder / "posterior.nc")
    path.write_text(json.dumps(record))
    return folder


def test_a_fit_of_0_2_0_takes_its_filter_from_its_record(old):
    with pytest.warns(UserWarning, match="not checked against the trial's ranges"):
        found = jointdyn.predict(old, OLD / "new.csv", landmark=5, times=[17])
    assert found.event["mean"].iloc[-1] == pytest.approx(0.861, abs=0.02)
    assert found.subjects["measurements"].tolist() == [2]
    assert found.subjects["reason"].str.startswith("not checked").all()
    assert not found.subjects["unusual"].any()


@pytest.mark.filterwarnings("ignore:The predictions are not checked")
def test_without_its_record_it_reads_no_other_test_as_the_marker(old, tmp_path, capfd):
    (path,) = tmp_path.glob("steps/fit/*")
    path.write_text(path.read_text().replace(sha256(old / "posterior.nc"), "another fit's"))
    Fit.load(old).save(tmp_path / "again")
    for folder in (old, tmp_path / "again"):
        with pytest.raises(jointdyn.InputError, match=r"rows differ in 'test'.*--condition"):
            jointdyn.predict(folder, OLD / "new.csv")
    with pytest.warns(UserWarning, match="Every row was read"):
        jointdyn.predict(old, pd.read_csv(OLD / "new.csv").query("test == 'PSA'"), times=[20])
    arguments = ["predict", old, OLD / "new.csv", "--landmark", 5, "--time", 17]
    arguments += ["--out", tmp_path / "out", "--condition", 'data.visits_where=test == "PSA"']
    with pytest.raises(SystemExit):
        main(list(map(str, arguments)))
    printed = capfd.readouterr().out
    assert "from month 5 to 17: 0.8" in printed
    assert "not chosen by data.visits_where (rows: 2)" in printed

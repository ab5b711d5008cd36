import csv
from pathlib import Path

import pandas as pd
import pytest
from small_trial import changed, checked, trial, typed_visits, visits

from jointdyn.data.export import export_csv
from jointdyn.data.store import data_digest, load_trial, save_trial
from jointdyn.errors import InputError


def test_a_trial_reads_back_exactly(tmp_path):
    saved = trial(visits().replace({"id": {"12": "=1+1", "31": "1e5"}}), cd4={"standardise": True})
    save_trial(saved, tmp_path)
    loaded = load_trial(tmp_path)
    assert loaded.ids.tolist() == saved.ids.tolist()
    assert (loaded.scalings, loaded.counts) == (saved.scalings, saved.counts)
    assert loaded.covariates.equals(saved.covariates) and loaded.episodes.equals(saved.episodes)
    assert all(rows.equals(loaded.measurements[m]) for m, rows in saved.measurements.items())
    assert all(
        "1e5" not in (tmp_path / name).read_text() for name in ("counts.csv", "cautions.json")
    )


@pytest.mark.parametrize("folder", ["exact", "intervals"])
def test_a_trial_that_the_last_release_stored_loads_with_its_digest(folder, tmp_path):
    stored = Path(__file__).parent / "format-1" / folder
    loaded = load_trial(stored)
    pd.testing.assert_frame_equal(
        loaded.events, pd.read_csv(stored / "events.csv"), check_dtype=False
    )
    assert loaded.episodes["subject"].tolist() == list(range(5)) and not loaded.cautions
    save_trial(loaded, tmp_path)
    digest = (stored / "digest.txt").read_text().strip()
    assert data_digest(loaded) == data_digest(load_trial(tmp_path)) == digest
    assert folder != "exact" or checked().digest == digest


def test_a_newer_format_is_refused(tmp_path):
    save_trial(trial(), tmp_path)
    path = tmp_path / "trial.json"
    path.write_bytes(path.read_bytes().replace(b'version": 3', b'version": 4'))
    with pytest.raises(InputError, match="newer jointdyn"):
        load_trial(tmp_path)


def test_the_digest_sees_each_kind_of_value():
    cells = [("id", "32"), ("arm", "A"), ("age", "29.0001"), ("day", "1"), ("cd4", "151")]
    cells += [("end", "201"), ("died", "1"), ("rna", ">150000")]
    digests = {checked(changed((8, *cell))).digest for cell in cells}
    assert len(digests | {checked().digest}) == len(cells) + 1
    table, cd4 = typed_visits(), {"standardise": True}
    assert checked(table, cd4=cd4).digest != checked(table.eval("cd4 = 2 * cd4"), cd4=cd4).digest


def test_exported_text_cannot_start_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-A1", "@A1", " =1", "a;=1", "-2.5", "007", 'a, "b"']
    frame = pd.DataFrame({"=h": texts, "level": pd.Categorical(texts), "x": -1.5})
    export_csv(frame, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    safe = ["'=1+1", "'+A1", "'-A1", "'@A1", "' =1", "a;'=1", "-2.5", "007", 'a, "b"']
    assert header == ["'=h", "level", "x"]
    assert rows == [[text, text, "-1.5"] for text in safe]
    assert frame["=h"].tolist() == texts

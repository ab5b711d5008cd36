import contextlib
import errno
import os

import pytest

from jointdyn.errors import InputError
from jointdyn.store import entries, records
from jointdyn.store.locks import work_folder
from jointdyn.store.publishing import publish, withdraw


def commit(results, text, name="main"):
    staged = results.with_name(text)
    staged.mkdir(parents=True)
    work_folder(results).mkdir(parents=True, exist_ok=True)
    files = {file: staged / file for file in ("a.txt", "b.txt")}
    for path in files.values():
        path.write_text(text)
    outputs = {file: records.describe(path, "aggregate") for file, path in files.items()}
    job = records.Job("fit", name, key=text, folder="", study={})
    entry = entries.add(
        records.Record(job.record, job, "done", "", {}, {}, outputs), files, results, entries.link
    )
    for earlier in records.read_records(results):
        if earlier.job.id == job.id:
            withdraw(earlier, results)
    publish(entry, results)


@pytest.mark.parametrize("writes_left", range(12))
def test_a_full_disk_leaves_the_old_result_or_none(tmp_path, monkeypatch, writes_left):
    results = tmp_path / "results" / "study"
    commit(results, "old")
    allowed = iter(range(writes_left))

    def rationed(operation):
        def call(*arguments):
            if next(allowed, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            return operation(*arguments)

        return call

    with monkeypatch.context() as patch, contextlib.suppress(OSError):
        patch.setattr(os, "fsync", rationed(os.fsync))
        patch.setattr(os, "replace", rationed(os.replace))
        commit(results, "new")
    whole = [r.job.key for r in records.read_records(results) if r.intact(results)]
    assert whole == (["old"] if writes_left < 5 else ["new"] if writes_left == 11 else [])
    stored = {entry.record.job.key: entry.intact for entry in entries.entries(results)}
    assert stored == {"old": True} | ({"new": True} if writes_left >= 5 else {})
    commit(results, "again")
    assert [r.path for r in records.read_records(results)] == ["steps/fit/main.again.json"]
    assert (results / "a.txt").read_text() == (results / "b.txt").read_text() == "again"


def test_two_jobs_cannot_write_one_file(tmp_path):
    commit(tmp_path / "results", "first")
    with pytest.raises(InputError, match=r"fit/main and fit/other both write a\.txt"):
        commit(tmp_path / "results", "second", name="other")
    assert (tmp_path / "results" / "a.txt").read_text() == "first"


def test_an_edited_file_is_neither_the_stored_one_nor_passes_for_it(tmp_path):
    results = tmp_path / "results"
    commit(results, "first")
    (results / "a.txt").write_text("edited")
    [entry], [record] = entries.entries(results), records.read_records(results)
    assert entry.intact and not record.intact(results)
    entry.file("a.txt").chmod(0o644)
    entry.file("a.txt").write_text("edited")
    assert not entry.intact

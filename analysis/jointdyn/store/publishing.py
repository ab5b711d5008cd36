"""A study's results folder: copies from the store, and what becomes of those that are replaced.

They are copies, so that an edit to one cannot reach the store, and so that the folder can be moved.
"""

import tempfile
from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path

from jointdyn.errors import InputError
from jointdyn.files import flush
from jointdyn.store.entries import Entry, add, copy, entry_of, link
from jointdyn.store.locks import work_folder
from jointdyn.store.records import DONE, Record, inside, read_records, remove


def publish(entry: Entry, results: Path) -> None:
    """The record goes first, so that at every moment it lists each file that is ours."""
    record = entry.record
    if taken := [name for name in record.files if (results / name).exists()]:
        for other in read_records(results):
            both = other.outputs.keys() & taken
            if both and other.job.id != record.job.id:
                raise InputError(f"{other.job.id} and {record.job.id} both write {min(both)}")
        make_room(results, [name for name in taken if not record.holds(name, results / name)])
    record.write(results / record.path)
    with tempfile.TemporaryDirectory(prefix="job-", dir=work_folder(results)) as scratch:
        for name in record.outputs:
            if entry.file(name).exists():
                copy(entry.file(name), staged := Path(scratch, "file"))
                flush(staged)
                (results / name).parent.mkdir(parents=True, exist_ok=True)
                staged.replace(results / name)


def make_room(results: Path, names: Iterable[str]) -> None:
    """Move away files that someone else has put where results are about to go."""
    aside = _new_aside(results)
    for name in names:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (results / name).rename(aside / name)
        print(f"warning: {results / name} was in the way. It is now in {aside}")


def set_aside(results: Path, records: Iterable[Record], leaving: Collection[Record]) -> Path:
    """Keep the folder as it stands, so that it still verifies. It takes hardly any room."""
    aside = _new_aside(results)
    with tempfile.TemporaryDirectory(prefix="job-", dir=work_folder(results)) as scratch:
        for record in records:
            entry = entry_of(record, results)
            for name in (record.path, *_owned(record)):
                if not inside(results, name).is_file():
                    continue
                if name in record.files and record.holds(name, results / name):
                    shared = record.holds(name, entry.file(name))
                else:
                    shared = False
                # A file that stays in the results may yet be edited there.
                keep = link if shared or record in leaving else copy
                keep(entry.file(name) if shared else results / name, Path(scratch, "aside", name))
        aside.parent.mkdir(exist_ok=True)
        Path(scratch, "aside").rename(aside)
    return aside


def adopt(record: Record, results: Path) -> None:
    """Store a result that came without its store. One of format 1 has a key that no job has now."""
    stored = entry_of(record, results).folder.exists()
    if not stored and record.status == DONE and record.job.logic and record.intact(results):
        present = [name for name in record.outputs if (results / name).is_file()]
        add(record, {name: results / name for name in present}, results, copy)


def withdraw(record: Record, results: Path) -> None:
    remove(results, [*_owned(record), record.path])


def asides(results: Path) -> list[Path]:
    stamp = f"{'[0-9]' * 8}-{'[0-9]' * 6}-{'[0-9]' * 6}"
    return sorted(results.parent.glob(f"_set_aside/{results.name}-{stamp}"))


def _owned(record: Record) -> list[str]:
    """A job that failed lists nothing, but has a log."""
    return list(record.outputs) or [record.job.log]


def _new_aside(results: Path) -> Path:
    return results.parent / "_set_aside" / f"{results.name}-{datetime.now():%Y%m%d-%H%M%S-%f}"

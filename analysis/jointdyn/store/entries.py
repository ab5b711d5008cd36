"""The store: a folder for each job that was ever finished, named by its key and never changed."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from jointdyn.files import flush
from jointdyn.store.locks import work_folder
from jointdyn.store.records import Job, Record, inside, read_record

_RECORD, _LOG = "record.json", "log.txt"


@dataclass(frozen=True)
class Entry:
    folder: Path
    record: Record

    def file(self, name: str) -> Path:
        """Where it holds the file that is published under `name`."""
        if name not in self.record.files:
            return self.folder / _LOG
        return inside(self.folder, str(PurePosixPath(name).relative_to(self.record.job.folder)))

    @property
    def paths(self) -> list[Path]:
        return [*map(self.file, self.record.outputs), self.folder / _RECORD]

    @property
    def intact(self) -> bool:
        return all(self.record.holds(name, self.file(name)) for name in self.record.files)


def store_of(results: Path) -> Path:
    """Beside the results and never among them, so that no bundle can take from it."""
    return results.parent / "_store" / results.name


def entry_of(record: Record, results: Path) -> Entry:
    """A job that is done again under one key gets another folder."""
    name = f"{record.job.id}.{record.job.key[:12]}.{record.fingerprint[:6]}"
    return Entry(inside(store_of(results), name), record)


def entries(results: Path, pattern: str = "*/*") -> Iterator[Entry]:
    for path in sorted(store_of(results).glob(f"{pattern}/{_RECORD}")):
        try:
            record = read_record(path.parent, _RECORD)
        except (ValueError, KeyError, TypeError):
            continue
        yield Entry(path.parent, replace(record, path=record.job.record))


def find(job: Job, upstream: Mapping[str, Record], results: Path) -> Entry | None:
    """The latest result of this job whose files are still as they were written."""
    found = entries(results, f"{job.id}.{job.key[:12]}.*")
    latest = sorted(found, key=lambda entry: entry.record.usage["started"], reverse=True)
    return next((e for e in latest if e.record.serves(job, upstream) and e.intact), None)


def add(
    record: Record, files: Mapping[str, Path], results: Path, take: Callable[[Path, Path], None]
) -> Entry:
    """Store a job's files, by their published names. One rename makes the entry appear whole."""
    entry = entry_of(record, results)
    with tempfile.TemporaryDirectory(prefix="job-", dir=work_folder(results)) as scratch:
        staged = Entry(Path(scratch, "entry"), record)
        for name, path in files.items():
            # The log stays in use, so the entry cannot share its bytes.
            (take if name in record.files else copy)(path, staged.file(name))
        record.write(staged.folder / _RECORD)
        for path in filter(Path.exists, staged.paths):
            flush(path)
            path.chmod(0o444)
        entry.folder.parent.mkdir(parents=True, exist_ok=True)
        staged.folder.rename(entry.folder)
    return entry


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def link(source: Path, target: Path) -> None:
    """A second name for the same bytes, or a copy on a file system that has no such thing."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except OSError:
        copy(source, target)

"""A job, and the record that it leaves in steps/: what it was given, wrote and cost."""

import contextlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from jointdyn.errors import InputError
from jointdyn.files import read_json, sha256, write_json
from jointdyn.store.keys import digest

FORMAT_VERSION = 2
DONE, FAILED, SKIPPED = "done", "failed", "skipped"
AGGREGATE, PATIENT_LEVEL = "aggregate", "patient_level"


@dataclass(frozen=True)
class Job:
    """All that is needed to do the work again, as plain JSON with no path of the machine.

    step: the name of its script. folder: where its files go, relative to the study's results.
    needs: for each of the script's arguments, the job whose folder it is, or a mapping of jobs.
    upstream: every job that must end first. without: those that it goes without, as they failed.
    optional: if it fails, the jobs that can do without it still run. costly: it samples.
    sources: the hash of each raw file that it reads. code, logic, packages: its `Software`.
    """

    step: str
    name: str
    key: str
    folder: str
    study: dict[str, Any]
    arguments: dict[str, Any] = field(default_factory=dict)
    needs: dict[str, str | dict[str, str]] = field(default_factory=dict)
    upstream: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    optional: bool = False
    costly: bool = False
    sources: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    logic: str = ""
    packages: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{self.step}/{self.name}"

    @property
    def record(self) -> str:
        return f"steps/{self.id}.{self.key[:12]}.json"

    @property
    def log(self) -> str:
        return f"logs/{self.id}.log"


@dataclass(frozen=True)
class Record:
    """path: its own, relative to the results like every other.
    inputs: the `fingerprint` of each upstream record when the job ran.
    outputs: for each file its `sha256`, `bytes` and `level`.
    disturbed: the library changed during the run, so the key may not describe the work.
    """

    path: str
    job: Job
    status: str
    version: str
    platform: dict[str, str]
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    usage: dict[str, Any] = field(default_factory=dict)
    disturbed: bool = False

    @property
    def fingerprint(self) -> str:
        return digest((self.path, self.status, self.outputs, self.usage))

    @property
    def files(self) -> list[str]:
        """Its outputs but the log, whose loss is no reason to work again."""
        return [name for name in self.outputs if not name.startswith("logs/")]

    def serves(self, job: Job, upstream: Mapping[str, "Record"]) -> bool:
        """Whether this is the job's result, made from these very results of the jobs before it."""
        inputs = {id_: upstream[id_].fingerprint for id_ in job.upstream if id_ in upstream}
        wanted = (job.key, DONE, False, inputs)
        return (self.job.key, self.status, self.disturbed, self.inputs) == wanted

    def holds(self, name: str, path: Path) -> bool:
        return path.is_file() and sha256(path) == self.outputs[name]["sha256"]

    def intact(self, results: Path) -> bool:
        return all(self.holds(name, results / name) for name in self.files)

    def write(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})


def describe(path: Path, level: str) -> dict[str, Any]:
    return {"sha256": sha256(path), "bytes": path.stat().st_size, "level": level}


def inside(results: Path, name: str) -> Path:
    """A results folder may come from someone else, so its lists must not lead out of it."""
    parts = PurePosixPath(name)
    if parts.is_absolute() or ".." in parts.parts:
        raise InputError(f"{results} lists {name!r}, which is outside it. Use an unedited copy.")
    return results / name


def read_record(results: Path, path: str) -> Record:
    content = read_json(inside(results, path))
    if content.pop("format_version") > FORMAT_VERSION:
        raise InputError(f"{results} was written by a later jointdyn. Upgrade to open it.")
    content.pop("origin", None)  # Format 1 had it.
    return Record(**{**content, "path": path, "job": Job(**content["job"])})


def read_records(results: Path) -> list[Record]:
    records = []
    for path in sorted(results.glob("steps/*/[!.]*.json*")):
        try:
            records.append(read_record(results, path.relative_to(results).as_posix()))
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError):
            continue  # Damaged, or someone's own file: no job is done by it.
    return records


def provenance(records: Mapping[str, Record]) -> dict[str, dict[str, Any]]:
    """For each file, its hash and level, and the job that wrote it."""
    return {
        name: {**output, "job": id_, "key": record.job.key, "record": record.path}
        for id_, record in records.items()
        for name, output in record.outputs.items()
    }


def remove(results: Path, names: list[str]) -> None:
    """Delete files, and the folders that this leaves empty."""
    for name in names:
        inside(results, name).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for folder in PurePosixPath(name).parents:
                (results / folder).rmdir()

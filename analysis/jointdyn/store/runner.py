"""What every script of the workflow is wrapped in: work that is stored already is not done again.

New work runs in a process of its own, since only a new process takes the settings that make draws
repeatable. It writes to a private folder, which then enters the store and is published.
"""

import contextlib
import errno
import gc
import inspect
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from importlib import metadata
from pathlib import Path
from typing import Any

from jointdyn import progress
from jointdyn.errors import InputError
from jointdyn.files import read_json, write_json
from jointdyn.store import entries
from jointdyn.store import records as rec
from jointdyn.store.keys import describe_platform, script_of, software
from jointdyn.store.locks import lock_job, work_folder
from jointdyn.store.publishing import publish

# Sums split over threads round differently, and draws must not depend on --cores.
_ONE_THREAD = ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR", "NUMBA")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "MPLBACKEND": "agg",
}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Order:
    """A job as one run has fixed it, whatever happens to the study file meanwhile.

    study: all of it, with its paths and filters. The job's own copy is fit to be shared.
    records: those of every job upstream, however far. again: it was forced.
    """

    job: rec.Job
    study: dict[str, Any]
    results: str
    records: dict[str, str]
    again: bool = False
    run: str = ""

    @classmethod
    def read(cls, path: Path) -> "Order":
        content = read_json(path)
        return cls(**{**content, "job": rec.Job(**content["job"])})

    def upstream(self) -> dict[str, rec.Record]:
        return {id_: rec.read_record(Path(self.results), at) for id_, at in self.records.items()}


class JobFailed(Exception):
    """Its log says what went wrong."""


def stored(
    snakemake: Any, aggregate: Sequence[str] = (), patient_level: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], None]:
    """Do a rule's job with the decorated function, which imports what it needs itself.

    It writes under `out`, and may name `study`, `name`, `cores`, `results`, `records`,
    `provenance`, the job's arguments, and any of the rule's inputs, which it gets as folders.
    Each file must match one of the patterns, or be in a mapping to its level that it returns.
    """

    def start(function: Callable[..., Any]) -> None:
        if isinstance(snakemake, _Call):
            snakemake.make(function, {rec.PATIENT_LEVEL: patient_level, rec.AGGREGATE: aggregate})
        else:
            _as_a_job(Order.read(Path(snakemake.input.key)), snakemake.threads)

    return start


def call(order: Order, records: Mapping[str, rec.Record], out: Path, cores: int) -> dict[str, str]:
    """Run a job's script in this process. The result is the level of each file under `out`."""
    from jointdyn.study.schema import Study

    job, results = order.job, Path(order.results)
    folders = {id_: results / record.job.folder for id_, record in records.items()}
    needs = {
        argument: folders[need] if isinstance(need, str) else {k: folders[need[k]] for k in need}
        for argument, need in job.needs.items()
    }
    context = {
        "study": Study.model_validate(order.study),
        "name": job.name,
        "job": job,
        "cores": cores,
        "out": out,
        "results": results,
        "records": records,
        "provenance": rec.provenance(records),
    }
    made = _Call(context | needs | job.arguments, {})
    runpy.run_path(str(script_of(job.step)), {"snakemake": made})
    return made.levels


@dataclass(frozen=True)
class _Call:
    """Stands for Snakemake's object in a script whose function is to be called."""

    offered: dict[str, Any]
    levels: dict[str, str]

    def make(self, function: Callable[..., Any], patterns: Mapping[str, Sequence[str]]) -> None:
        wanted, out = inspect.signature(function).parameters, self.offered["out"]
        declared = function(**{k: value for k, value in self.offered.items() if k in wanted}) or {}
        for file in sorted(p.relative_to(out).as_posix() for p in out.rglob("*") if p.is_file()):
            matching = (
                k for k, some in patterns.items() if any(fnmatchcase(file, p) for p in some)
            )
            self.levels[file] = declared.get(file) or next(matching, "")
            if self.levels[file] not in patterns:
                raise InputError(f"it wrote {file}, declared neither aggregate nor patient-level")


def run_job(order: Order, cores: int) -> rec.Record:
    job, results = order.job, Path(order.results)
    with lock_job(results):
        upstream = order.upstream()
        entry = None if order.again else entries.find(job, upstream, results)
        entry = entry or _compute(order, upstream, cores)
        publish(entry, results)
    return entry.record


def _compute(order: Order, upstream: Mapping[str, rec.Record], cores: int) -> entries.Entry:
    job, results = order.job, Path(order.results)
    log, version = results / job.log, metadata.version("jointdyn")
    # However the job ends, this says whose log it is.
    record = rec.Record(job.record, job, rec.FAILED, version, describe_platform())
    record.write(results / record.path)
    log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="job-", dir=work_folder(results)) as scratch:
        stage = Path(scratch).resolve()
        (stage / "out").mkdir()
        write_json(stage / "order.json", asdict(order))
        usage = _work(stage, log, cores)
        # The worker's last act: without it, even a clean exit is a failure.
        if not (stage / "levels.json").exists():
            raise JobFailed
        files, outputs = {job.log: log}, {job.log: rec.describe(log, rec.PATIENT_LEVEL)}
        for file, level in read_json(stage / "levels.json").items():
            name = Path(job.folder, file).as_posix()
            files[name] = stage / "out" / file
            outputs[name] = rec.describe(files[name], level)
        now = software(job.step)
        record = replace(
            record,
            status=rec.DONE,
            inputs={id_: upstream[id_].fingerprint for id_ in job.upstream},
            outputs=outputs,
            usage=usage,
            disturbed=(now.logic, now.packages) != (job.logic, job.packages),
        )
        if record.disturbed:
            print(f"warning: the software changed while {job.id} ran. The next run repeats it.")
        return entries.add(record, files, results, entries.link)


def _work(stage: Path, log: Path, cores: int) -> dict[str, Any]:
    """Run the worker into the log, and say what it cost."""
    started, clock = datetime.now(UTC), time.monotonic()
    # -P: a file in the user's folder must not stand in for a module.
    command = [
        sys.executable,
        "-P",
        "-c",
        f"import {__name__} as job; job.work()",
        str(stage),
        str(cores),
    ]
    with log.open("wb", buffering=0) as stream:
        environment = os.environ | _ENVIRONMENT
        worker = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream, env=environment
        )
        try:
            _, status, used = os.wait4(worker.pid, 0)
        except BaseException:
            worker.kill()
            raise
        worker.returncode = os.waitstatus_to_exitcode(status)
        if worker.returncode < 0:
            stream.write(f"Ended by signal {-worker.returncode}. Was memory short?\n".encode())
    return {
        "started": started.isoformat(timespec="milliseconds"),
        "seconds": round(time.monotonic() - clock, 3),
        "cpu_seconds": round(used.ru_utime + used.ru_stime, 3),
        "peak_memory_mb": round(used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)),
        "cores": cores,
    }


def work() -> None:
    stage, cores = Path(sys.argv[1]), int(sys.argv[2])
    order = Order.read(stage / "order.json")
    # The collector would spend a second on what the imports make: during them, and at exit.
    gc.set_threshold(100_000)
    try:
        with progress.step(order.job.name):
            levels = call(order, order.upstream(), stage / "out", cores)
        write_json(stage / "levels.json", levels)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {in_words(error)}")
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()


def in_words(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return "the disk is full, or a quota is reached. Make room, and run the same command again."
    return str(error)


def _stopped(*_: object) -> None:
    raise InputError("it was stopped from outside, as at a cluster's time limit.")


def _as_a_job(order: Order, cores: int) -> None:
    signal.signal(signal.SIGTERM, _stopped)
    try:
        run_job(order, cores)
    except JobFailed:
        sys.exit(1)
    except (InputError, OSError) as error:
        with contextlib.suppress(OSError), Path(order.results, order.job.log).open("a") as log:
            print(f"Error: {in_words(error)}", file=log)
        sys.exit(f"[{order.job.id}] Error: {in_words(error)}")
    except KeyboardInterrupt:
        sys.exit(130)

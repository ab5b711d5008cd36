"""Computing a study's results again from its prepared data, and comparing the two."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from jointdyn.audit.agreement import beyond_monte_carlo_error, same_numbers
from jointdyn.audit.bundle import copy_jobs
from jointdyn.audit.manifest import read_manifest
from jointdyn.errors import InputError
from jointdyn.store.keys import describe_platform, script_of, software
from jointdyn.store.records import DONE, Record, inside, read_record
from jointdyn.store.runner import JobFailed, Order, run_job

_GIVEN = ("simulate", "data")


@dataclass(frozen=True)
class Repeat:
    """`agrees` is None where nothing could be compared."""

    job: str
    agrees: bool | None
    detail: str


def rerun(results: Path, cores: int = 1) -> Iterator[Repeat]:
    """Every number must be identical where the platform and software are those recorded.

    Elsewhere, the posteriors must agree within Monte Carlo error. The folder is only read.
    """
    listed = read_manifest(results)["jobs"]
    done = {id_: job for id_, job in listed.items() if job["status"] == DONE}
    records = {id_: read_record(results, job["record"]) for id_, job in done.items()}
    changes: dict[str, set[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        again = Path(scratch, "results")
        there: dict[str, str] = {}
        for id_, record in records.items():
            step = record.job.step
            if not _computes(record):
                continue
            if step in _GIVEN:
                _require_data(record, results)
                copy_jobs([record], results, again)
                there[id_], changes[id_] = record.path, set()
                continue
            if not (step.isidentifier() and script_of(step).is_file()):
                raise InputError(f"This jointdyn has no step {step!r}. Use {record.version}.")
            inherited = (changes.get(upstream, set()) for upstream in record.job.upstream)
            changes[id_] = _changes(record).union(*inherited)
            if changes[id_] and not _posteriors(record):
                yield Repeat(id_, None, f"not compared, as {_differ(changes[id_])}")
            elif absent := [i for i in record.job.upstream if i not in there]:
                yield Repeat(id_, None, f"not compared, as it follows {absent[0]}")
            else:
                yield _repeat(record, results, again, there, cores, changes[id_])


def _repeat(
    record: Record, results: Path, again: Path, there: dict[str, str], cores: int, changes: set[str]
) -> Repeat:
    id_, job = record.job.id, replace(record.job, **vars(software(record.job.step)))
    for name in (job.record, job.log, job.folder):
        inside(results, name)
    try:
        there[id_] = run_job(Order(job, job.study, str(again), dict(there)), min(cores, 4)).path
    except JobFailed:
        cause = (again / job.log).read_text(errors="replace").strip().rpartition("\n")[2]
        return Repeat(id_, False, f"could not be computed again: {cause}")
    if not changes:
        files = [name for name in record.outputs if name.endswith((".nc", ".csv"))]
        differing = [name for name in files if not same_numbers(results / name, again / name)]
        detail = f"differs in {', '.join(differing)}" if differing else "identical"
        return Repeat(id_, not differing, detail)
    beyond = [
        parameter
        for name in _posteriors(record)
        for parameter in beyond_monte_carlo_error(results / name, again / name)
    ]
    if beyond:
        return Repeat(id_, False, f"beyond Monte Carlo error in {', '.join(beyond)}")
    return Repeat(id_, True, f"within Monte Carlo error ({_differ(changes)})")


def _computes(record: Record) -> bool:
    """Whether a job writes numbers of its own, and does not only draw or report others."""
    files = (name for name in record.outputs if not name.startswith("figures/"))
    return any(name.endswith((".nc", ".csv", ".json")) for name in files)


def _posteriors(record: Record) -> list[str]:
    return [name for name in record.outputs if name.endswith("posterior.nc")]


def _changes(record: Record) -> set[str]:
    now = software(record.job.step)
    pairs = {
        "platform": (record.platform, describe_platform()),
        "code": (record.job.logic, now.logic),
        "packages": (record.job.packages, now.packages),
    }
    return {name for name, (then, now) in pairs.items() if then != now}


def _differ(changes: set[str]) -> str:
    return f"this installation differs in {' and '.join(sorted(changes))}"


def _require_data(record: Record, results: Path) -> None:
    for name in record.files:
        if not inside(results, name).is_file():
            raise InputError(
                f"{results / name} is absent, so nothing can be computed again. Use the whole "
                "results folder, or a bundle made with --patient-level."
            )

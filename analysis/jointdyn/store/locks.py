"""Locks that the system releases when their holder dies, so that none is ever left behind."""

import fcntl
import sys
from pathlib import Path
from typing import IO

from jointdyn.errors import InputError


def work_folder(results: Path) -> Path:
    """Scratch space beside the results, on their file system but never among them."""
    return results.parent / ".work" / results.name


def _lock(results: Path, name: str, mode: int) -> IO[str]:
    work_folder(results).mkdir(parents=True, exist_ok=True)
    stream = (work_folder(results) / f"{name}.lock").open("a+")
    try:
        fcntl.flock(stream, mode)
    except BaseException:
        stream.close()
        raise
    return stream


def lock_run(results: Path) -> IO[str]:
    """Held, until it is closed, by the one run that may start jobs for these results."""
    try:
        return _lock(results, "run", fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(
            f"Another run is writing {results}. Wait for it to end, then run this command again."
        ) from None


def lock_job(results: Path) -> IO[str]:
    return _lock(results, "jobs", fcntl.LOCK_SH)


def lock_out_jobs(results: Path) -> IO[str]:
    """Waits for the jobs that are running, and holds back any other until it is closed."""
    return _lock(results, "jobs", fcntl.LOCK_EX)


def wait_for_orphans(results: Path) -> None:
    """Jobs outlive a Snakemake that was killed. Let them end, and keep what they finish."""
    if not work_folder(results).is_dir():
        return
    try:
        _lock(results, "jobs", fcntl.LOCK_EX | fcntl.LOCK_NB).close()
    except BlockingIOError:
        try:
            run = lock_run(results)
        except InputError:
            return  # They belong to a live run.
        with run:
            print(f"Waiting for the jobs of an interrupted run in {results}.", file=sys.stderr)
            lock_out_jobs(results).close()

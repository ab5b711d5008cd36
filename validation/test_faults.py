"""Kills, a cold compile cache and a full disk, on a tiny study with real fits."""

import os
import random
import resource
import signal
import time

import pytest
from workspace import Workspace, jobs_in

from jointdyn.audit.agreement import same_numbers
from jointdyn.audit.verify import verify
from jointdyn.store.entries import entries
from jointdyn.store.records import read_records

KILLS = 20


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    space = Workspace.create(tmp_path_factory.mktemp("undisturbed"))
    space.run(cores=1)
    return space


def finished(space):
    """The jobs that count as done. Each must be whole."""
    records = [r for r in read_records(space.results) if r.status == "done"]
    assert all(entry.intact for entry in entries(space.results))
    records = [record for record in records if record.intact(space.results)]
    return {record.job.id: record.fingerprint for record in records}


def assert_same_results(space, undisturbed):
    assert verify(space.results).faults == []
    assert finished(space).keys() == finished(undisturbed).keys()
    files = [*undisturbed.results.rglob("*.nc"), *undisturbed.results.rglob("*.csv")]
    assert len(files) > 6
    for file in files:
        assert same_numbers(file, space.results / file.relative_to(undisturbed.results)), file


def test_kills_at_random_moments(undisturbed, tmp_path):
    """Each run resumes the last. One that gets to its end is checked, and a new one begun."""
    moments = random.Random(20)
    longest = max(record.usage["seconds"] for record in read_records(undisturbed.results))
    kills, completed = 0, 0
    space = Workspace.create(tmp_path / "0")
    while kills < KILLS:
        before = finished(space)
        process = space.start()
        deadline = time.monotonic() + moments.uniform(0.5, 4 + 1.5 * longest)
        while process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        output = process.communicate()[0]
        output += space.last_log() if any(space.folder.glob(".snakemake/log/*")) else ""
        after = finished(space)
        assert before.items() <= after.items()
        assert not jobs_in(output) & before.keys()
        if process.returncode == -signal.SIGKILL:
            kills += 1
            print(f"kill {kills} cut", sorted(jobs_in(output) - after.keys()), "after", len(after))
        else:
            assert process.returncode == 0, output
            assert_same_results(space, undisturbed)
            completed += 1
            space = Workspace.create(tmp_path / str(completed))
    space.run()
    assert_same_results(space, undisturbed)


def test_parallel_fits_on_a_cold_compile_cache(undisturbed, tmp_path):
    space = Workspace.create(tmp_path / "run")
    cache = tmp_path / "cache"
    space.variables = {
        "PYTENSOR_FLAGS": f"base_compiledir={cache}",
        "NUMBA_CACHE_DIR": str(cache / "numba"),
    }
    space.run(cores=2)
    assert any(cache.rglob("*.nbc"))
    assert_same_results(space, undisturbed)
    space.run("--forcerun", "fit", cores=8)
    assert_same_results(space, undisturbed)


def test_writes_that_fail_as_on_a_full_disk(undisturbed, tmp_path):
    space = Workspace.create(tmp_path)
    room = (undisturbed.results / "fits/wide/posterior.nc").stat().st_size - 1000
    output = space.run(
        succeeds=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "fit/wide" in jobs_in(output)
    assert "did not finish: the disk is full" in space.shown and "Errno" not in space.shown
    assert "data/study" in finished(space)
    assert not list(space.results.rglob("*.nc"))
    space.run()
    assert_same_results(space, undisturbed)

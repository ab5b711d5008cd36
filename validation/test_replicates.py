"""A simulation study through Snakemake, as it grows, with its audit trail."""

import zipfile

import pandas as pd
from repeated import REPEATED
from workspace import Workspace, jobs_in

from jointdyn.audit.bundle import bundle
from jointdyn.audit.rerun import rerun
from jointdyn.audit.verify import verify
from jointdyn.store.records import read_records


def batches(space):
    records = read_records(space.results)
    return {r.job.name: r.fingerprint for r in records if r.job.step == "replicates"}


def test_more_replicates_run_only_the_new_batch_and_compile_nothing(tmp_path):
    space = Workspace.create(tmp_path, REPEATED)
    space.variables["PYTENSOR_FLAGS"] = f"base_compiledir={tmp_path / 'cache'}"
    space.run(cores=1)
    before, compiled = batches(space), set(tmp_path.glob("cache/**/*.nbc"))
    space.edit("count: 2", "count: 4")
    ran = {job for job in jobs_in(space.run(cores=1)) if job.startswith(("replicates/", "design/"))}
    assert ran == {"replicates/n40+main+0003-0004"}
    assert compiled and set(tmp_path.glob("cache/**/*.nbc")) == compiled
    assert len(before) == 1 and before.items() < batches(space).items()
    assert pd.read_csv(space.results / "tables/outcomes.csv")["replicate"].tolist() == [1, 2, 3, 4]

    assert verify(space.results).faults == []
    agreed = {outcome.job: outcome.agrees for outcome in rerun(space.results)}
    assert agreed["replicates/n40+main+0001-0002"] and all(agreed.values())
    with zipfile.ZipFile(bundle(space.results)) as archive:
        assert "coverage averages" in archive.read("report.html").decode()

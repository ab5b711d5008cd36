"""A simulation study through Snakemake, as it grows, with its audit trail."""

import zipfile

import numpy as np
import pandas as pd
from repeated import REPEATED
from scipy import special, stats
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


def test_the_prior_alone_leaves_a_nu_of_5_short_of_coverage_in_44_subjects():
    """An exact posterior on a grid, with no jointdyn in it. Each subject has 5 residuals."""
    rng, nu = np.random.default_rng(1), 2 + np.geomspace(0.05, 150, 120)
    scales = nu[:, None] * np.exp(np.linspace(-1, 1, 21))
    covered = {"default": [], "centred on 5": []}
    for _ in range(600):
        tails = np.log1p(5 * rng.f(5, 5, 44) / scales[..., None]).sum(axis=-1)
        level = -44 * (2.5 * np.log(scales) + special.betaln(2.5, nu / 2)[:, None])
        likelihood = special.logsumexp(level - (5 + nu[:, None]) / 2 * tails, axis=1)
        for hits, scale in zip(covered.values(), (10, 1.5), strict=True):
            prior = stats.gamma.logpdf(nu - 2, 2, scale=scale) + np.log(nu - 2)
            weights = special.softmax(likelihood + prior)
            hits.append(0.025 < np.interp(5, nu, weights.cumsum() - weights / 2) < 0.975)
    coverage = {name: np.mean(hits) for name, hits in covered.items()}
    print(coverage)
    assert coverage["default"] < 0.87 and coverage["centred on 5"] > 0.95

"""What a dry run would do after each kind of change.

Each starts from a copy of a finished run, with new file times and no .snakemake/.
"""

import os
import re
import shutil
from importlib import metadata

import pandas as pd
import pytest
from workspace import jobs_in


@pytest.fixture
def space(tiny_run, tmp_path):
    copy = tiny_run.copy_to(tmp_path / "copy")
    shutil.rmtree(copy.folder / ".snakemake")
    return copy


@pytest.fixture
def everything(tiny_run):
    return jobs_in(tiny_run.output)


def computed(jobs):
    return {job for job in jobs if job.startswith(("data/", "fit/"))}


def append(path):
    path.write_text(path.read_text() + "\nEDITED = True\n")


def pretend_installed(space, name, version):
    site = space.folder.with_name("site")
    (site / f"{name}-{version}.dist-info").mkdir(parents=True)
    (site / f"{name}-{version}.dist-info" / "METADATA").write_text(
        f"Name: {name}\nVersion: {version}\n"
    )
    space.paths.append(site)


def test_a_second_run_does_nothing(tiny_run):
    assert "Nothing to be done" in tiny_run.run()


def test_touching_and_reinstalling_do_nothing(space, tmp_path):
    space.install_copy(tmp_path / "reinstalled")
    pretend_installed(space, "pymc", metadata.version("pymc"))
    for path in [*space.results.glob("steps/data/*"), *tmp_path.glob("reinstalled/**/*.*")]:
        os.utime(path, (2**32, 2**32))
    assert space.would_run() == set()


def test_raw_data_with_an_older_time(space, everything):
    path = space.folder / "visits.csv"
    path.write_text(path.read_text().replace("ZQX-7001", "ZQX-7000"))
    os.utime(path, (0, 0))
    assert space.would_run() == everything
    assert not (space.folder / "results" / "_set_aside").exists()


def test_a_prior_of_one_variant(space):
    space.edit("normal(0, 0.5)", "normal(0, 0.6)")
    jobs = space.would_run()
    assert computed(jobs) == {"fit/narrow"}
    assert not any(job.endswith("/wide") for job in jobs)


def test_the_seed(space, everything):
    space.edit("seed: 7", "seed: 8")
    assert space.would_run() == everything - {"data/study"}


def test_code_that_a_fit_imports_indirectly(space, everything, tmp_path):
    space.install_copy(tmp_path / "edited")
    append(space.library / "inference" / "backend" / "tape.py")
    assert space.would_run() == everything - {"data/study"}


def test_comments_and_docstrings_do_nothing(space, tmp_path):
    space.install_copy(tmp_path / "edited")
    for path in [*space.library.rglob("*.py"), *space.source.glob("workflow/scripts/*.py")]:
        documented = re.sub(r'(def .*:\n +""")', r"\1So. ", path.read_text())
        path.write_text(f"# A comment.\n{documented}")
    assert space.would_run() == set()


@pytest.mark.parametrize(
    ("file", "steps"),
    [
        ("reports/report.py", {"report"}),
        ("analysis/jointdyn/figures/markers.py", {"figures", "report"}),
        ("analysis/jointdyn/assessment/compare.py", {"compare", "figures", "report"}),
    ],
)
def test_a_caption_a_figure_or_the_comparison(space, tmp_path, file, steps):
    space.install_copy(tmp_path / "edited")
    append(space.source / file)
    append(space.library / "simulation" / "trial.py")
    assert space.would_run() == {f"{step}/all" for step in (*steps, "manifest")}


def test_a_package_version(space, everything):
    pretend_installed(space, "arviz_stats", "0.0.1")
    assert space.would_run() == everything - {"data/study"}


def test_a_dropped_variant(space):
    space.edit("    narrow:", "    # narrow:")
    assert computed(jobs_in(space.run("results/tiny/comparison.csv"))) == set()
    assert list(pd.read_csv(space.results / "comparison.csv")["fit"]) == ["wide"]


def test_an_output_that_was_altered(space):
    append(space.results / "fits" / "wide" / "summary.csv")
    assert computed(space.would_run()) == {"fit/wide"}


def test_a_misspelt_prior_stops_the_run_before_any_fit(space):
    space.edit('score.time: "normal(0, 0.5)"', 'score.tme: "normal(0, 0.5)"')
    output = space.run(succeeds=False)
    assert "no fit has a parameter 'score.tme'" in output.partition("Error: ")[2]
    assert computed(jobs_in(output)) == set()

"""What a Snakemake user expects of any workflow. `.ci/run` also has it pass --lint."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from itertools import pairwise

import pandas as pd
import pytest
from manual import blocks


@pytest.fixture
def space(tiny_run, tmp_path):
    return tiny_run.copy_to(tmp_path / "copy")


def test_the_rule_graph_reads_as_the_analysis(tiny_run):
    tiny_run.run("--rulegraph")
    names = dict(re.findall(r'(\d+)\[label = "(\w+)"', tiny_run.shown))
    edges = {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", tiny_run.shown)}
    chain = ["data", "fit", "checks", "compare", "figures", "report", "manifest", "all"]
    assert set(pairwise(chain)) <= edges


def test_the_summary_lists_the_documented_files_and_what_is_out_of_date(space):
    def plans():
        space.run("--summary")
        table = space.shown[space.shown.index("output_file") :]
        return pd.read_csv(io.StringIO(table), sep="\t", index_col=0)["plan"]

    assert set(plans()) == {"no update"}
    space.edit("normal(0, 0.5)", "normal(0, 0.6)")
    after = plans()
    assert after["results/tiny/fits/wide/posterior.nc"] == "no update"
    assert after["results/tiny/fits/narrow/posterior.nc"] == "update pending"
    assert after["results/tiny/comparison.csv"] == "update pending"


def test_snakemakes_report_holds_the_results(space):
    space.run("--report", "workflow.zip")
    with zipfile.ZipFile(space.folder / "workflow.zip") as zipped:
        names = {name.rpartition("/")[2] for name in zipped.namelist()}
    assert {"comparison.csv", "counts.csv", "posterior_predictive.png"} <= names


def test_any_result_is_a_target(space):
    wanted = ["tables/ratios.csv", "figures/forest.pdf", "fits/wide/checks/qq.csv"]
    before = [(space.results / name).read_bytes() for name in wanted]
    shutil.rmtree(space.results)
    space.run(*(f"results/tiny/{name}" for name in wanted))
    assert [(space.results / name).read_bytes() for name in wanted] == before
    assert not (space.results / "report.html").exists()
    assert "tables/absent.csv" in space.run("results/tiny/tables/absent.csv", succeeds=False)


def test_a_users_snakefile_adds_a_rule_to_the_module(space):
    """It has no profile and no hook, and its own output must follow an edit of the study."""
    (space.folder / "Snakefile").write_text(blocks("extending.md", "snakemake")[0])
    best = space.folder / "best.txt"

    def run():
        done = subprocess.run(
            [sys.executable, "-m", "snakemake", "--cores", "1", "best.txt"],
            cwd=space.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    run()
    ranked = pd.read_csv(space.results / "comparison.csv").sort_values("rank")["fit"].tolist()
    assert best.read_text() == ranked[0]
    space.edit(f"    {ranked[0]}:", f"    # {ranked[0]}:")
    assert "rule fit" not in run()
    assert best.read_text() == ranked[1]
    assert "Nothing to be done" in run()

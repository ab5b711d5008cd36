"""The steps in one process, on the model structure that tests/inference compiles."""

import pandas as pd
import pytest
import yaml
from manual import blocks
from toy_model import CURRENT
from workspace import jobs_of

import jointdyn
from jointdyn.errors import InputError
from jointdyn.features.calibration.figures import write_figures
from jointdyn.features.calibration.steps import write_batch, write_models
from jointdyn.features.calibration.summary import write_summary
from jointdyn.features.calibration.validation import is_control
from jointdyn.report.page import Report
from jointdyn.report.render import render
from jointdyn.report.text import Html
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits

DESIGN = {
    "subjects": 15,
    "covariates": {"arm": {"levels": {"a": 1, "b": 1}}},
    "visits": {"every": 0.5},
    "follow_up": 2,
    "parameters": {
        "y.Intercept": 2,
        "y.time": 0.5,
        "y.sigma": 0.3,
        "y.sd(Intercept)": 0.8,
        "y.sd(time)": 0.3,
        "event.Intercept": -1,
        "event.arm[b]": 0,
        "event.value(y)": 0.2,
        "event.baseline.log_shape": 0,
    },
}
STUDY = {
    "name": "small",
    "calibration": {"count": 2, "batch": 2},
    "data": {"visits": "simulated", "id": "id", "time": "year", "time_unit": "year"},
    "markers": [{"name": "y", "value": "y"}],
    "event": CURRENT,
    "simulation": DESIGN,
    "sampler": {"warmup": 40, "draws": 40, "max_draws": 40, "restarts": 0},
}


def page_of(study, results):
    files = [path.relative_to(results).as_posix() for path in results.rglob("*.*")]
    provenance = {file: {"job": "step/all", "record": "record.json"} for file in files}
    return Html(render(Report(study, results, provenance), shipped("reports"))).striptags()


def test_unconverged_and_lost_fits_are_counted_in_the_report(tmp_path):
    study = load_study(STUDY | {"calibration": {"count": 4, "batch": 2}})
    write_models(study, tmp_path)
    write_batch(study, "main", 1, 2, tmp_path / "batch")
    write_summary(study, {"main/0001-0002": tmp_path / "batch"}, tmp_path)
    assert "figures/ecdf-main.png" in write_figures(study, tmp_path, tmp_path)

    [model] = pd.read_csv(tmp_path / "tables/calibration.csv").itertuples()
    assert (model.verdict, model.not_converged, model.failed) == ("incomplete", 2, 2)
    ranks = pd.read_csv(tmp_path / "tables/ranks.csv")
    assert {"event.value(y)", "log likelihood: event", "log likelihood"} < set(ranks["quantity"])
    assert set(ranks["replicate"]) == {1, 2}
    page = page_of(study, tmp_path)
    assert "Calibration does not pass. main is incomplete: 2 replicates failed." in page
    assert "Of 4 fits, 2 did not converge" in page


@pytest.mark.parametrize(
    ("own", "control", "expected"),
    [
        (range(0, 100, 5), range(20), ["Calibration passes for a:", "b is rejected, by y.time."]),
        (range(20), range(0, 100, 5), ["does not pass. a is rejected", "b should be rejected"]),
    ],
)
def test_the_reports_verdict_follows_the_ranks(tmp_path, own, control, expected):
    variants = {"model": {"a": {}, "b": {"simulation.changes": {"y.error": "skew_t"}}}}
    study = load_study(STUDY | {"variants": variants, "calibration": {"count": 20, "batch": 20}})
    batches = {}
    for name, ranks in (("a", own), ("b", control)):
        folder = batches[f"{name}/0001-0020"] = tmp_path / name
        folder.mkdir()
        rows = pd.DataFrame({"replicate": range(1, 21)})
        rows.assign(status="converged", error=None).to_csv(folder / "outcomes.csv", index=False)
        rows = rows.assign(quantity="y.time", rank=ranks, autocorrelation=0)
        rows.to_csv(folder / "ranks.csv", index=False)
    write_summary(study, batches, tmp_path)
    page = page_of(study, tmp_path)
    assert [words for words in expected if words not in page] == []


def test_more_replicates_or_models_rerun_no_batch():
    def batches(count, errors):
        changes = {"calibration": {"count": count, "batch": 2}, "variants": {"y.error": errors}}
        jobs = jobs_of(load_study(STUDY | changes)).values()
        return {job.key for job in jobs if job.step == "calibration"}

    fewer, more = batches(2, ["normal"]), batches(4, ["skew_t", "normal"])
    assert (len(fewer & more), len(more)) == (1, 4)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data": STUDY["data"] | {"visits": "trial.csv"}}, "data.visits: simulated"),
        ({"simulation": DESIGN | {"entry": "uniform(0, 1)"}}, "simulation.entry"),
        ({"simulation": None}, "no such section"),
        ({"approach": "separate"}, "Remove `approach`"),
        ({"comparison": {"draws": 40}}, "ranks among 99 draws"),
        ({"priors": {"parameters": {"y.tim": "normal(0, 1)"}}}, "no fit has a parameter 'y.tim'"),
        ({"variants": {"y.error": ["skew_normal"]}}, "calibration of skew_normal: .*y.delta"),
    ],
)
def test_a_study_that_cannot_be_calibrated_is_refused_before_any_fit(changes, words):
    with pytest.raises(InputError, match=words):
        jointdyn.check(STUDY | changes)


def test_the_shipped_study_has_one_control():
    models = fits(load_study(shipped("config/calibration.yaml")))
    assert [name for name, fit in models.items() if is_control(fit)] == ["wrong_likelihood"]


def test_the_manuals_example_passes_the_check():
    models = fits(jointdyn.check(yaml.safe_load(blocks("calibration.md", "yaml")[0])).study)
    assert [name for name, fit in models.items() if is_control(fit)] == ["control"]

"""The default bundle of each kind of study, searched for planted ids and values."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from planted import leaks
from workspace import TINY_STUDY, Workspace, tiny_visits

from jointdyn.audit.bundle import bundle

TINY = yaml.safe_load(TINY_STUDY)
BASE = TINY | {
    "data": TINY["data"] | {"visits_where": '`Patient ` != "ZQX-7002"'},
    "markers": [{"name": "score", "value": "score", "where": 'initials != "ZQX-3"'}],
    "variants": {},
    "sampler": {"draws": 100, "max_draws": 100, "restarts": 0},
}
KINDS = {
    "questions": {
        "event": TINY["event"] | {"covariates": "arm + age"},
        "variants": {"data.visits_where": [f'patient != "ZQX-700{n}"' for n in (4, 5)]},
        "scenarios": {"without_one": {"event.status": 'died & initials != "ZQX-6"'}},
        "treatment": {"column": "arm", "reference": "a", "times": [6]},
        "prediction": {"landmarks": [3], "horizons": [5], "folds": 2},
    },
    "decay": {
        "markers": [
            {"name": "score", "value": "score", "standardise": True, "courses": ["linear"]},
            {"name": "viral", "value": "load", "mean": "biexponential", "first_rate": "score"},
        ],
        "event": {
            "first_decrease": "score",
            "model": "accelerated_failure_time",
            "law": "dirichlet_process",
            "association": ["viral.log_rate1"],
        },
        "variants": {"approach": ["two_step"]},
    },
    "competing": {
        "markers": [{"name": "score", "value": "score", "fixed": "ns(time, df=2) + age:site"}],
        "event": TINY["event"]
        | {
            "status": None,
            "causes": {"one": 'died & arm == "a"', "two": 'died & arm == "b"'},
            "baseline": "spline",
            "covariates": "bs(age, df=3)",
        },
    },
    "changing": {
        "data": BASE["data"]
        | {"episodes": "stays.csv", "episodes_where": 'patient != "ZQX-7002"', "varying": ["load"]}
        | {"rules": {"late_covariate": "first", "unmatched_id": "drop"}},
        "markers": [{"name": "score", "value": "score", "fixed": "time + arm + scale(dose)"}],
        "event": TINY["event"] | {"start": "since", "covariates": "arm + dose + ns(load, df=2)"},
        "treatment": {"column": "arm", "reference": "a", "times": [6]},
        "prediction": {"landmarks": [3], "horizons": [5]},
    },
    "discrete": {
        "markers": [{"name": "high", "value": "score > 4", "outcome": "bernoulli", "random": "1"}],
        "event": TINY["event"] | {"model": "general_hazard", "association": ["high.Intercept"]},
    },
}


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="it needs Poppler's pdftotext")
@pytest.mark.parametrize("kind", KINDS)
def test_no_file_of_the_bundle_holds_one(kind, tmp_path):
    space = Workspace.create(tmp_path, yaml.safe_dump(BASE | KINDS[kind], sort_keys=False))
    table = tiny_visits()
    number = table["patient"].str[-2:].astype(int)
    days = 30 * table["month"]
    table = table.assign(
        initials="ZQX-" + number.astype(str),
        arm=np.where(number % 2, "a", "b"),
        site=np.where(number == 9, "alone", "shared"),
        load=(np.log10(1e5 * np.exp(-0.3 * days) + 300) + table["score"] / 5).round(7),
    )
    table.to_csv(tmp_path / "visits.csv", index=False)
    own = table.groupby("patient")[["followed", "died"]].first().reset_index()
    cut, doses = (own["followed"] / 2.1).round(7), np.random.default_rng(0).lognormal(size=(2, 30))
    first = own.assign(since=0.0, followed=cut, died=False, dose=doses[0].round(7))
    stays = pd.concat([first, own.assign(since=cut, dose=doses[1].round(7))])
    stays.to_csv(tmp_path / "stays.csv", index=False)
    table = pd.concat([table, stays[["since", "dose"]]])
    space.run(cores=1)
    with zipfile.ZipFile(bundle(space.results)) as zipped:
        zipped.extractall(tmp_path / "bundle")
    found = {name.rpartition(".")[2] for name in leaks(space.results, table)}
    assert {"csv", "json", "nc", "pdf"} <= found, "the search finds what is there"
    assert leaks(tmp_path / "bundle", table) == set()

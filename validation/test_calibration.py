"""The negative controls of the shipped calibration, and a small one through the workflow."""

import subprocess
import sys

import pandas as pd
import pytest
import yaml
from samplers import calibrate, prior_sampler

from jointdyn.features.calibration.experiment import Experiment
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.variants import fits

STUDY = shipped("config/calibration.yaml")


@pytest.mark.parametrize("name", ["skew_t", "general_hazard"])
def test_a_sampler_that_returns_the_prior_is_rejected_by_the_log_likelihood(name):
    study = fits(load_study(STUDY))[name]
    experiment = Experiment(study, name)
    cases = map(experiment.case, range(1, study.calibration.count + 1))
    tests, _ = calibrate(prior_sampler, experiment, cases)
    print(f"\n{name}\n{tests.to_string(index=False)}")
    rejected = set(tests["quantity"][tests["rejected"]])
    assert "log likelihood" in rejected
    assert all(quantity.startswith("log likelihood") for quantity in rejected)


def test_the_workflow_passes_a_model_and_rejects_a_wrong_likelihood(tmp_path):
    study = yaml.safe_load(STUDY.read_text())
    models = study["variants"]["model"]
    study["variants"]["model"] = {name: models[name] for name in ("normal", "wrong_likelihood")}
    priors = study["priors"]["parameters"]
    study["priors"]["parameters"] = {
        name: law for name, law in priors.items() if name in study["simulation"]["parameters"]
    }
    study["calibration"] = {"count": 30, "batch": 30}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    for arguments in ("run study.yaml", "verify results/calibration", "bundle results/calibration"):
        command = [sys.executable, "-m", "jointdyn", *arguments.split()]
        subprocess.run(command, cwd=tmp_path, check=True)
    results = tmp_path / "results/calibration"
    verdicts = pd.read_csv(results / "tables/calibration.csv", index_col="fit")["verdict"]
    assert verdicts.to_dict() == {"normal": "passed", "wrong_likelihood": "rejected"}
    assert "Calibration passes" in (results / "report.html").read_text(encoding="utf-8")

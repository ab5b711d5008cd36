"""The pages on simulation, prediction and treatment: their keys, and their examples."""

import shlex
from pathlib import Path

import pytest
import yaml
from designs import shipped_study, stated_fit
from manual import blocks, page

import jointdyn
from jointdyn.cli.app import main
from jointdyn.features.forecast.section import Enrol, Forecast
from jointdyn.features.power.section import Joint, Power
from jointdyn.features.treatment.section import Treatment
from jointdyn.study.simulation import Covariate, Simulation, Visits


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("simulation.md", (Simulation, Visits, Covariate)),
        ("treatment.md", (Treatment,)),
        ("forecasts.md", (Forecast, Enrol, Power, Joint)),
    ],
)
def test_every_key_is_described(name, sections):
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if f"`{key}`" not in page(name)} == set()


@pytest.mark.parametrize(("key", "study"), [("prediction", "pbc"), ("treatment", "ddi_vs_ddc")])
def test_a_section_is_that_of_a_shipped_study(key, study):
    assert yaml.safe_load(blocks(f"{key}.md", "yaml")[0]) == {key: shipped_study(study)[key]}


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text(blocks("simulation.md", "yaml")[0])
    trial = jointdyn.simulate("study.yaml", subjects=2)
    stated_fit(trial, draws=40).save("results/pbc/fits/main")
    trial.visits.to_csv("new.csv", index=False)
    for name in ("simulation.md", "prediction.md"):
        exec(blocks(name, "python")[0], {})
        for line in blocks(name, "sh")[0].splitlines():
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line)[1:])
            assert stop.value.code == 0
    assert all(map(Path.is_file, map(Path, ["drawn/truth.csv", "predictions/event.csv"])))

"""The manual's examples, run as they are written."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import yaml
from manual import blocks, page

import jointdyn
from jointdyn.cli.app import main
from jointdyn.study.load import load_study
from jointdyn.study.parts import Event, Marker, Priors
from jointdyn.study.schema import Comparison, Sampler, Study
from jointdyn.study.source import Data, Rules
from jointdyn.study.variants import fits


def test_every_key_is_in_the_reference():
    text = page("study-file.md") + page("data.md")
    sections = (Study, Data, Rules, Marker, Event, Priors, Sampler, Comparison)
    keys = {key for section in sections for key in section.model_fields} - {"folder"}
    assert {key for key in keys if f"`{key}`" not in text} == set()


def test_every_link_and_anchor_exists():
    def prose(path):
        return re.sub(r"(?ms)^```.*?^```", "", path.read_text(encoding="utf-8"))

    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", prose(path).lower())
        return {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}

    root, broken = Path(__file__).parents[1], []
    for path in [root / "README.md", *root.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose(path)):
            target = path.parent / (file or path.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {file}#{anchor}")
    assert broken == []


def test_the_tutorial_up_to_the_plan_of_its_run(tmp_path, monkeypatch, capfd):
    """validation/test_tutorial.py follows it to the report."""
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("tutorial.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        with pytest.raises(SystemExit) as stop:
            main(arguments + ["--dry-run"] * (arguments[0] == "run"))
        assert stop.value.code == 0
    output = "".join(capfd.readouterr())
    assert set(blocks("tutorial.md", "text")[0].splitlines()) <= set(output.splitlines())
    assert "fit/main" in output
    study, variants = blocks("tutorial.md", "yaml")
    assert Path("study.yaml").read_text().endswith(study)
    assert Path("example.csv").read_text().startswith(blocks("tutorial.md", "csv")[0])
    for addition, number in ((variants, 2), (blocks("study-file.md", "yaml")[0], 4)):
        Path("more.yaml").write_text(study + addition)
        assert len(fits(jointdyn.check("more.yaml").study)) == number


def test_the_adam_example(tmp_path):
    (tmp_path / "s.yaml").write_text(blocks("data.md", "yaml")[0])
    ids, elapsed = list("abcd"), [-7, -1, 0, 7]
    # ADaM calls the first dose's day 1, and the day before it -1.
    observed = pd.DataFrame({"USUBJID": sorted(ids * 4), "ADY": [-7, -1, 1, 8] * 4, "DTYPE": ""})
    visits = pd.concat([observed, observed[3::4].assign(DTYPE="LOV")]).assign(PARAMCD="ALB")
    times = {
        "USUBJID": ids,
        "AVAL": [1, 31, 20, 31],
        "CNSR": [0, 1, 0, 2],
        "PARAMCD": "TTDE",
        "TRTP": list("AABB"),
    }
    pyreadstat.write_xport(visits.assign(AVAL=range(20)), tmp_path / "adlb.xpt")
    pyreadstat.write_xport(pd.DataFrame(times), tmp_path / "adtte.xpt")
    trial = jointdyn.check(tmp_path / "s.yaml").trial
    assert trial.events["cause"].tolist() == [1, 0, 1, 0]
    assert trial.events["lower"].tolist() == times["AVAL"]
    assert trial.measurements["albumin"]["time"].tolist() == elapsed * 4
    assert trial.measurements["albumin"]["value"].tolist() == list(range(16))


@pytest.mark.parametrize("keys", re.findall(r"`(\{.*?\})`", page("from-jmbayes2.md")))
def test_each_translation_from_r_passes_the_check(public_study, keys):
    public_study("pbc")
    study, changes = yaml.safe_load(blocks("from-jmbayes2.md", "yaml")[0]), yaml.safe_load(keys)
    variants = changes.get("variants", {"row": {"changed": changes}})
    assert len(jointdyn.check(study | {"variants": variants}).trial) == 312


@pytest.mark.parametrize("text", blocks("from-jmbayes2.md", "yaml"))
def test_each_study_for_users_of_r_is_valid(text):
    assert fits(load_study(yaml.safe_load(text)))

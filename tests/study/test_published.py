"""`findings.published` needs the model that the findings are about."""

import pytest
import yaml

from jointdyn.errors import InputError
from jointdyn.shipped import shipped
from jointdyn.simulation.files import write_table_and_study
from jointdyn.simulation.trial import simulate_trial
from jointdyn.study.load import load_study

KEY = {"paper": "huang_hu_dagne_2014", "cd4": "cd4", "viral": "viral"}
ALL = ["viral.log_rate1", "viral.rate2", "cd4.time"]


def content(name="a5055", **published):
    found = yaml.safe_load(shipped(f"config/{name}.yaml").read_text())
    return found | {"findings": {"published": KEY | published}}


def test_only_the_shipped_hiv_studies_of_real_data_set_it():
    studies = map(load_study, shipped("config").glob("*.yaml"))
    asking = {study.name for study in studies if study.findings.published}
    assert asking == {"a5055", "a5055_by_arm", "a5055_scenarios", "actg315"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s["findings"]["published"].update(cd4="cd8"), "cd4: there is no marker 'cd8'"),
        (lambda s: s["findings"]["published"].update(viral="cd4"), "of a biexponential cd4"),
        (lambda s: s["findings"]["published"].update(paper="huang"), "huang_hu_dagne_2014"),
        (lambda s: s["markers"][1].pop("first_rate"), "cd4 in the `first_rate`"),
        (lambda s: s["event"].update(association=ALL[:2]), r"needs cd4.time or slope\(cd4\) in"),
        (lambda s: s.update(event=None, variants={}, primary=None), "viral.rate2 in event"),
        (lambda s: s.update(approach="separate"), "approach: joint"),
        (lambda s: s["findings"].update(parameters={"event.cd4.time": 1}), "judged per SD"),
    ],
)
def test_another_model_is_refused(change, message):
    study = content()
    change(study)
    with pytest.raises(InputError, match=message):
        load_study(study)


def test_a_simulated_trials_own_study_file_does_not_ask_for_it(tmp_path):
    write_table_and_study(simulate_trial(load_study(content("default"))), tmp_path)
    assert load_study(tmp_path / "study.yaml").findings.published is None

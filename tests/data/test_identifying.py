import numpy as np
import pandas as pd
import pytest

import jointdyn

SUBJECT = np.repeat(np.arange(60), 6)
VISITS = pd.DataFrame(
    {
        "USUBJID": [f"01-{k}" for k in SUBJECT],
        "SUBJID": 1000 + SUBJECT,
        "SITE": SUBJECT // 6,
        "NUMBER": SUBJECT % 6,
        "SAMPLE": [f"S{k}" for k in range(360)],
        "TWIN": np.where(SUBJECT == 3, "01-4", ""),
        "AGE": 20 + SUBJECT // 2,
        "PARAMCD": np.tile(["ALB", "ALB", "ALP"], 120),
        "day": np.tile(np.arange(6), 60),
        "y": np.random.default_rng(0).uniform(1, 99, 360).round(2),
    }
)


@pytest.mark.parametrize(
    ("condition", "shareable"),
    [
        ('PARAMCD == "ALB"', True),
        ('PARAMCD in ["ALB", "ALP"] and AGE >= 21 and y < 98', True),
        ("SITE != 3 and day != 2", True),
        ('`usubjid` != "01-7"', False),
        ('PARAMCD == "ALB" and SUBJID not in [1007, 1008]', False),
        ("SUBJID != 9999", False),
        ("SUBJID < 1050", False),
        ("abs(SUBJID - 1007) > 0", False),
        ("not (SITE == 3 and NUMBER == 2)", False),
        ('SAMPLE != "S17"', False),
        ('SITE > 0 or TWIN == "01-4"', False),
    ],
)
def test_a_condition_is_shareable_unless_it_singles_out_subjects(condition, shareable):
    data = {"id": "USUBJID", "time": "day", "time_unit": "day", "visits_where": condition}
    study = {"name": "lab", "data": data, "markers": [{"name": "y", "value": "y"}]}
    assert jointdyn.check(study, VISITS).trial.conditions == {condition: shareable}


def test_the_counts_list_no_ids_that_a_status_compares():
    data = {"id": "USUBJID", "time": "day", "time_unit": "day"}
    event = {"time": "end", "status": "SUBJID in [1001, 1002, 1003]"}
    study = {"name": "lab", "data": data, "markers": [{"name": "y", "value": "y"}]}
    study["event"] = event | {"model": "proportional_hazards"}
    few = VISITS[:36].assign(end=lambda rows: rows["SUBJID"] - 990)
    assert "100" not in " ".join(jointdyn.check(study, few).counts["what"])


def test_a_formula_cannot_put_a_second_id_in_a_parameters_name():
    data = {"id": "USUBJID", "time": "day", "time_unit": "day"}
    marker = {"name": "y", "value": "y", "fixed": "time + I(SUBJID == 1007)"}
    with pytest.raises(jointdyn.InputError, match="ids would be stored"):
        jointdyn.check({"name": "lab", "data": data, "markers": [marker]}, VISITS)

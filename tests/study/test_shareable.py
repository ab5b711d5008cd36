import json
import subprocess
import sys

import pytest
from small_trial import study

from jointdyn.data.prepare import used_columns
from jointdyn.features.scenarios.section import scenarios
from jointdyn.study.load import load_study
from jointdyn.study.shareable import shareable
from jointdyn.study.variants import fits, override, primary_fit

NAMING = [
    "id != 4711",
    "`I D` != 4711",
    'SUBJID not in ["4711", "4712"]',
    "!(SUBJID %in% c(4711))",
    "SUBJID in (4711,)",
    "abs(SUBJID - 4711) > 0",
    "SUBJID = 4711",
]


def names(loaded):
    return list(fits(loaded)), primary_fit(loaded), list(scenarios(loaded))


@pytest.mark.parametrize("condition", NAMING)
def test_no_key_that_reads_columns_keeps_a_condition(condition):
    plain = study()
    sections = {"data": plain.data, "cd4": plain.markers[0], "event": plain.event}
    planted = [override(plain, {"event.causes": {"a.b": condition}})]
    for name, section in sections.items():
        for key, field in type(section).model_fields.items():
            if (key != "id" and field.annotation in (str, str | None)) or key.endswith("er_limit"):
                planted.append(override(plain, {f"{name}.{key}": condition}))
    reading = [one for one in planted if condition in used_columns(one)]
    assert len(reading) >= 15
    for one in reading:
        assert "4711" not in json.dumps(shareable(one))


def test_variants_and_scenarios_keep_their_names_and_lose_their_ids_and_folders():
    one, other = "SUBJID != 4711", "SUBJID != 4712"
    whole = study(
        variants={
            "data.visits_where": [None, one, other],
            "data.visits": ["4711/visits.csv", "4712/visits.csv"],
            "rows": {"all": None, "some": {"markers.cd4.where": one}},
        },
        primary="visits_where_3-visits_1-some",
        scenarios={"cd4.where": [one, other], "own": {"event.status": f"dead and {one}"}},
    )
    shared = shareable(whole)
    assert "471" not in json.dumps([shared, names(whole)])
    assert names(load_study(shared)) == names(whole)
    assert list(scenarios(whole)) == ["cd4.where-2", "own"]
    assert scenarios(whole)["own"].in_shareable_words([]) == "event.status: withheld"


def test_a_study_file_of_0_2_0_keeps_its_primary_fit():
    whole = study(variants={"data.visits_where": ["id != 1", "id != 4711"]}, primary="id_4711")
    assert fits(whole)[primary_fit(whole)].data.visits_where == "id != 4711"
    assert "4711" not in json.dumps(shareable(whole))


def test_the_rest_of_the_study_is_as_it_was():
    whole = study(
        data={
            "time": "day - 1",
            "visits_where": 'test == "ALB"',
            "levels": {"status": ["<5", ">5"]},
        },
        variants={"cd4.fixed": ["time + I(age > 60)", "time"]},
    )
    assert shareable(whole)["data"]["visits_where"] == "withheld"
    assert shareable(whole, ['test == "ALB"', whole.event.status]) == whole.model_dump()


def test_it_imports_no_pandas():
    code = "import sys, jointdyn.study.shareable; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

import subprocess
import sys

import pytest
import yaml
from small_trial import mapping

from jointdyn.errors import InputError
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study

TEXT = """\
name: 007
seed: 010
title: no
data: {visits: data/v.csv, id: on, time: 1e3, time_unit: day, missing: [-0999, 1.50]}
markers:
  - {name: y, value: n, standardise: yes, lower_limit: 5e1, upper_limit: ULOQ}
"""


def refusal(tmp_path, text):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        load_study(tmp_path / "s.yaml")
    assert "s.yaml" in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_stays_as_typed_and_numbers_are_read_by_the_schema(tmp_path, encoding):
    (tmp_path / "s.yaml").write_text(TEXT, encoding=encoding, newline="\r\n")
    study = load_study(tmp_path / "s.yaml")
    assert (study.name, study.title, study.seed) == ("007", "no", 10)
    assert (study.data.id, study.data.time, study.data.missing) == ("on", "1e3", ["-0999", "1.50"])
    marker = study.markers[0]
    assert (marker.value, marker.standardise) == ("n", True)
    assert (marker.lower_limit, marker.upper_limit) == (50.0, "ULOQ")
    assert study.data.folder == tmp_path
    assert str(tmp_path) not in study.model_dump_json()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT + "seed: 3\n", "line 7: the key 'seed' is repeated"),
        (TEXT + "sampler: {draw: 10}\n", "sampler.draw: unknown key. Did you mean 'draws'?"),
        (TEXT.replace("standardise", "standardize"), "Did you mean 'standardise'?"),
        (TEXT.replace("unit: day", "unit: days"), "data.time_unit: should be 'hour', 'day'"),
        (TEXT.replace("id: on", "id: on, folder: /"), "data.folder: unknown key"),
        (TEXT.replace("007", "../up"), "name: it names a folder"),
        (TEXT + "format_version: 2\n", "needs a newer jointdyn"),
        (TEXT + "effects: !!python/object/apply:print [1]\n", "line 7"),
        (TEXT + "\tprimary: x\n", "line 7"),
        ("", "`jointdyn init` writes one"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, words):
    assert words in refusal(tmp_path, text)


def test_all_faulty_keys_come_together(tmp_path):
    message = refusal(tmp_path, yaml.safe_dump(mapping(event={"statsu": "x"}, sede=1)))
    assert "2 problems" in message and "'status'" in message and "'seed'" in message


@pytest.mark.parametrize("path", sorted(shipped("config").glob("*.yaml")), ids=lambda p: p.stem)
def test_a_shipped_study_survives_being_stored(path):
    study = load_study(path)
    assert load_study(study.model_dump(mode="json"), path.parent) == study


def test_planning_imports_nothing_heavy():
    code = (
        "import sys, jointdyn.cli.app, jointdyn.data.sources as s, jointdyn;"
        "s.data_slice(jointdyn.load_study(sys.argv[1]));"
        "print({'pandas', 'pymc', 'matplotlib', 'formulaic'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, shipped("config/a5055.yaml")]
    assert subprocess.check_output(command, text=True).strip() == "set()"


@pytest.mark.parametrize("form", ["[{}]", "{{<<: [{}]}}"])
def test_nested_aliases_are_refused_before_they_are_written_out(tmp_path, form):
    lines = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 20)]
    (path := tmp_path / "study.yaml").write_text("\n".join(["a0: &a0 {x: y}", *lines]))
    with pytest.raises(InputError, match="aliases written out"):
        load_study(path)


def test_a_mapping_that_another_parser_read_is_measured_too():
    loop: list = []
    loop.append(loop)
    with pytest.raises(InputError, match="aliases written out"):
        load_study({"name": "loop", "variants": {"seed": loop}})


def test_a_long_list_of_problems_is_cut():
    with pytest.raises(InputError, match=r"^4,0\d\d problems") as caught:
        load_study({f"key{n}": 1 for n in range(4000)})
    assert len(str(caught.value).splitlines()) == 22

"""Only a part knows which part it is."""

import ast
import re
from pathlib import Path

import pytest

import jointdyn
from jointdyn.files import read_json
from jointdyn.inference.stored import model_from_json
from jointdyn.model.events import EVENT_MODELS
from jointdyn.model.families import FAMILIES
from jointdyn.model.means import MEANS
from jointdyn.model.part import keys_of

ROOT = Path(__file__).parents[2]
LIBRARY = Path(jointdyn.__file__).parent
HOMES = [LIBRARY / "model" / name for name in ("means", "families", "events")]
REGISTRIES = {"mean": MEANS, "outcome": FAMILIES, "model": EVENT_MODELS}
REGISTRIES |= {key: more for part in EVENT_MODELS.values() for key, more in part.chooses.items()}
NAMES = {name for parts in REGISTRIES.values() for name in parts}
MODULES = {part.__module__ for parts in REGISTRIES.values() for part in parts.values()}
OWN_KEYS = keys_of(MEANS, FAMILIES, EVENT_MODELS).model_fields.keys()


def outside_the_parts(pattern):
    folders = (LIBRARY, ROOT / "reports", ROOT / "workflow")
    files = [file for folder in folders for file in folder.rglob(pattern)]
    return [file for file in files if file.parent not in HOMES]


def asks(node):
    """Whether it imports a part, compares a choice with a part's name, or reads a part's key."""
    match node:
        case ast.ImportFrom(module=module, names=names):
            return bool(MODULES & {module, *(f"{module}.{alias.name}" for alias in names)})
        case ast.Compare() | ast.Match():
            words = {getattr(x, "attr", getattr(x, "value", None)) for x in ast.walk(node)}
            return bool(words & REGISTRIES.keys() and words & NAMES)
        case ast.Attribute(value=owner, attr=key):
            is_section = re.search(r"\b(marker|m|event|markers\[.*\])$", ast.unparse(owner))
            return key in OWN_KEYS and bool(is_section)
    return False


@pytest.mark.parametrize(
    "code",
    [
        "marker.mean == 'linear'",
        "one['outcome'] in ('poisson', 'bernoulli')",
        "match x.baseline:\n case 'spline': pass",
        "study.event.tie_scales",
        "from jointdyn.model.means.biexponential import Biexponential",
        "from jointdyn.model.events import hazard",
    ],
)
def test_each_way_of_asking_is_seen(code):
    assert any(map(asks, ast.walk(ast.parse(code))))


def test_no_other_code_asks_which_part_it_has():
    found = [
        f"{file.name}:{node.lineno}"
        for file in outside_the_parts("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if asks(node)
    ]
    assert found == []


def test_no_template_or_rule_asks_either():
    asking = re.compile(
        rf"""\.({"|".join(REGISTRIES)}) +(==|!=|(not )?in) +\W+({"|".join(NAMES)})\b"""
    )
    files = outside_the_parts("*.jinja") + outside_the_parts("*.smk")
    assert files
    assert [file.name for file in files if asking.search(file.read_text("utf-8"))] == []


def test_a_fit_stored_with_keys_that_it_ignored_opens_as_the_same_model():
    stored = read_json(next((ROOT / "tests").glob("**/stored_by_0.2.0/**/model.json")))
    stored["study"]["event"] |= {"knots": 3}
    stored["study"]["markers"][0] |= {"tails": "visit", "beyond_limit": "half_limit"}
    model = model_from_json(stored)
    assert {"knots", "tails"} <= {
        *model.study.event.idle_keys(),
        *model.study.markers[0].idle_keys(),
    }
    priors = [
        (label, str(prior))
        for parameter in model.parameters
        for label, prior in zip(parameter.labels, parameter.priors, strict=True)
    ]
    assert priors == [(row["parameter"], row["prior"]) for row in stored["priors"]]

"""Design matrices for new rows, against those that tests/reference/formulas.R wrote."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jointdyn.data.coding import Coding
from jointdyn.errors import InputError

TEXT = (Path(__file__).parents[1] / "reference" / "formulas.txt").read_text()
TABLES = dict(block.split("\n", 1) for block in re.split(r"(?m)^# ", TEXT)[1:])
SUBJECTS, VISITS, NEW = (
    pd.read_csv(io.StringIO(TABLES.pop(name))) for name in ("subjects", "visits", "new")
)


def parts(name):
    """A column's name without the punctuation and order in which the two differ."""
    name = re.sub(r"\b(AND|OR|NOT|C)\b|TRUE|\.0\b|[^\w:]", "", name.upper())
    return sorted(part.replace("NSTIME1", "NSTIME") for part in name.split(":"))


# R's columns for these are not what they seem to say.
TRAPS = [
    *("time:age + time:arm", "(time + arm)**2:age", "(time * arm):age"),
    *("time + -age", "time + age + -age", "-age + time"),
    *("arm * (1 + time)", "(1 + time):arm", "arm * (time - 1)"),
]


@pytest.mark.parametrize("formula", TRAPS)
def test_rs_traps_are_refused(formula):
    with pytest.raises(InputError, match=r"Add the term|Write a - b|Move it outside"):
        Coding.learn(formula, SUBJECTS, VISITS["time"].to_numpy(float))


@pytest.mark.parametrize("formula", [formula for formula in TABLES if formula not in TRAPS])
def test_a_formula_gives_rs_columns(formula):
    theirs = pd.read_csv(io.StringIO(TABLES[formula]))
    visits = (VISITS["time"].to_numpy(float), VISITS["subject"].to_numpy())
    coding = Coding.learn(f"~ {formula}", SUBJECTS, *visits)
    ours = [parts(name) for name in coding.names]
    assert sorted(ours) == sorted(map(parts, theirs.columns))
    order = [ours.index(parts(name)) for name in theirs.columns]
    np.testing.assert_allclose(coding.matrix(NEW)[:, order], theirs, rtol=1e-8, atol=1e-10)

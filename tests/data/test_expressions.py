"""Blank cells in conditions."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from small_trial import changed, checked, counted, refusal, study, trial, typed_visits

from jointdyn.data.expressions import chosen_rows, evaluate
from jointdyn.data.ledger import Ledger
from jointdyn.data.table import read_table

CELLS = "id,DTYPE,n,FL,lab,none\n0,,1,Y,5,\n1,LOV,,,not done,\n2,LOCF,99,N,,\n3,,,Y,7,\n"
CHOSEN = {
    'DTYPE == ""': [0, 3],
    "'' == DTYPE": [0, 3],
    "is.na(DTYPE)": [0, 3],
    'DTYPE != ""': [1, 2],
    "!is.na(DTYPE)": [1, 2],
    'DTYPE != "LOV"': [0, 2, 3],
    '!(DTYPE == "LOV")': [0, 2, 3],
    '!DTYPE %in% c("LOV", "LOCF")': [0, 3],
    'DTYPE not in ["LOV"]': [0, 2, 3],
    'DTYPE %in% c("", "LOV")': [0, 1, 3],
    'DTYPE %in% c(NA, "LOV")': [0, 1, 3],
    "n %in% c(NA, 1)": [0, 1, 3],
    "n != 99": [0, 1, 3],
    "n != id + 1": [1, 2, 3],
    'n == ""': [1, 3],
    "is.na(n + 1)": [1, 3],
    "n < 50": [0],
    "n < 50 | is.na(n)": [0, 1, 3],
    "!(n > 50)": [0, 1, 3],
    "FL": [0, 3],
    "!FL": [1, 2],
    "is.na(lab)": [1, 2],
    'none == ""': [0, 1, 2, 3],
    'none != "LOV"': [0, 1, 2, 3],
    "none != 1 & is.na(none)": [0, 1, 2, 3],
    'none == "LOV" | none > 0 | none': [],
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "txt": lambda frame, path: frame.to_csv(path, index=False, na_rep="NA"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.assign(none=None).to_parquet(path),
    "rds": lambda frame, path: rdata.write_rds(path, frame),
    "xpt": lambda frame, path: pyreadstat.write_xport(frame.assign(none=""), path),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}


def cells():
    frame = pd.read_csv(io.StringIO(CELLS))
    return frame.astype(object).where(frame.notna(), None).astype({"id": float, "n": float})


def table_of(source):
    return read_table(source, "visits", set(cells().columns), study().data, Ledger())


@pytest.mark.parametrize("ending", WRITERS)
def test_filters_in_every_format(tmp_path, ending):
    WRITERS[ending](cells().astype({"none": float}), tmp_path / f"v.{ending}")
    table = table_of(tmp_path / f"v.{ending}")
    chosen = {c: np.flatnonzero(chosen_rows(table, c, "where", True)).tolist() for c in CHOSEN}
    assert table.origin.ledger.problems == [] and chosen == CHOSEN


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from(list(CHOSEN)), st.sampled_from(list(CHOSEN)))
def test_filters_combine_as_sets(first, second):
    table, a, b = table_of(cells()), set(CHOSEN[first]), set(CHOSEN[second])
    for form, rows in (("({}) | ({})", a | b), ("({}) & !({})", a - b)):
        assert set(np.flatnonzero(chosen_rows(table, form.format(first, second), "", True))) == rows


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('DTYPE != "LOV"', [np.nan, 0, 1, np.nan]),
        ("n == 1", [1, np.nan, 0, np.nan]),
        ('DTYPE != ""', [0, 1, 1, 0]),
        ('FL == "Y" & !is.na(FL)', [1, 0, 0, 1]),
    ],
)
def test_outside_a_filter_a_blank_stays_open_unless_it_is_named(condition, expected):
    values = evaluate(table_of(cells()), condition, "status", truth=True)
    np.testing.assert_array_equal(values.numbers, expected)


def test_a_blank_status_is_not_an_event():
    assert "status is missing" in refusal(changed((8, "died", "")), event={"status": "died != 0"})


def test_blanks_that_a_comparison_of_size_leaves_out_are_counted():
    prepared = trial(data={"visits_where": "cd4 > 0"})
    assert counted(prepared, "visits", "of these, with no cd4") == 1


def test_a_markers_filter_keeps_blank_rows():
    frame = typed_visits().assign(DTYPE="")
    frame = pd.concat([frame, frame.tail(1).assign(DTYPE="LOV", rna=np.nan)])
    assert checked(frame, cd4={"where": 'DTYPE != "LOV"'}).digest == checked().digest


def test_an_r_column_of_na_alone_is_blank():
    path = Path(__file__).with_name("classes.rds")
    assert checked(path, data={"visits_where": 'nothing != "LOV"'}).digest == checked().digest


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("cd4 != NA", "write is.na("),
        ('arm != "NA"', "write is.na(arm)"),
        ('arm != "C"', "no cell of 'arm' holds 'c'"),
        ('arm == ""', "data.visits_where chooses none of its rows"),
    ],
)
def test_a_filter_that_cannot_mean_what_it_says(condition, words):
    assert words in refusal(data={"visits_where": condition})

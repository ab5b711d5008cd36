"""A trial small enough to check by eye, and ways to vary it."""

import io

import pandas as pd
import pytest

from jointdyn.errors import InputError
from jointdyn.preflight import check_study
from jointdyn.study.load import load_study

CSV = """\
id,arm,site,age,day,rna,cd4,cd8,end,died
007,A,Zürich,41.5,0,52000.5,300,1000,100,1
007,A,Zürich,41.5,14,1234.5,330,1000,100,1
007,A,Zürich,41.5,28,20,320,1000,100,1
7,B,São Paulo,35.25,0,91000,200,800,60,0
7,B,São Paulo,35.25,15,700.25,,,60,0
7,B,São Paulo,35.25,30,55,190,800,60,0
12,A,São Paulo,58,0,8000,410,900,45,1
12,A,São Paulo,58,45,310,450,900,45,1
31,B,Zürich,29,0,150000,150,1200,200,0
40,B,Zürich,63.125,0,64000,280,700,90,1
40,B,Zürich,63.125,20,2100,310,700,90,1
"""
IDS = ["7", "12", "31", "40", "007"]


def visits():
    """Every cell as text. Position i is row i + 1 of a DataFrame, and row i + 2 of a file."""
    return pd.read_csv(io.StringIO(CSV), dtype=str, keep_default_na=False)


def typed_visits():
    return pd.read_csv(io.StringIO(CSV), dtype={"id": str})


def changed(*cells):
    """The visits with each (position, column, text) set."""
    frame = visits()
    for position, column, text in cells:
        frame.loc[position, column] = text
    return frame


def mapping(data=(), viral=(), cd4=(), event=(), **top):
    content = {
        "name": "small",
        "data": {
            "visits": "visits.csv",
            "id": "id",
            "time": "day",
            "time_unit": "day",
            **dict(data),
        },
        "markers": [
            {"name": "cd4", "value": "cd4", "fixed": "time + site", **dict(cd4)},
            {
                "name": "viral",
                "value": "rna",
                "transform": "log10",
                "lower_limit": 50,
                **dict(viral),
            },
        ],
        "event": {
            "time": "end",
            "status": "died",
            "model": "proportional_hazards",
            "covariates": "arm + age",
            **dict(event),
        },
    }
    return content | top


def study(**changes):
    return load_study(mapping(**changes))


def checked(table=None, subjects=None, rules=None, **changes):
    if rules:
        changes["data"] = {**changes.get("data", {}), "rules": rules}
    tables = {"visits": visits() if table is None else table}
    return check_study(
        study(**changes), tables | ({} if subjects is None else {"subjects": subjects})
    )


def trial(*tables, **changes):
    return checked(*tables, **changes).trial


def refusal(*tables, **changes):
    with pytest.raises(InputError) as caught:
        checked(*tables, **changes)
    return str(caught.value)


def rows_of(prepared, marker, subject):
    rows = prepared.measurements[marker]
    return rows[prepared.ids[rows["subject"]] == subject]


def counted(prepared, part, words):
    return sum(c.number for c in prepared.counts if c.part == part and words in c.what)

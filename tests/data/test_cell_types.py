"""A file's column types are honoured or refused by name. classes.R wrote the classes.* files."""

import datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from small_trial import checked, refusal, rows_of, trial, typed_visits, visits

from jointdyn.data.formats import Request, from_frame
from jointdyn.data.grid import plain_name

RDS, SAV, DTA = (Path(__file__).with_name(f"classes.{end}") for end in ("rds", "sav", "dta"))
EACH = pytest.mark.parametrize("path", [RDS, SAV, DTA], ids=lambda path: path.suffix)


@pytest.fixture(scope="module")
def clean():
    return checked().digest


def covariate(table, name, **changes):
    return trial(table, event={"covariates": name}, **changes).covariates[name]


def levels(table, name, **changes):
    return list(covariate(table, name, **changes).cat.categories)


@pytest.mark.parametrize(
    ("path", "time", "end"),
    [
        (RDS, "weeks", "end_hours"),
        (RDS, "before + week", "end_days"),
        (RDS, "clock", "end"),
        (SAV, "clock", "end"),
    ],
)
def test_durations_are_converted_wherever_a_time_is_read(clean, path, time, end):
    assert checked(path, data={"time": time}, event={"time": end}).digest == clean


def test_durations_follow_the_time_unit():
    keys = {"time": "end_days", "entry": "week"}
    prepared = trial(RDS, data={"time": "weeks", "time_unit": "year"}, event=keys)
    np.testing.assert_allclose(rows_of(prepared, "cd4", "007")["time"] * 365.25, [0, 14, 28])
    np.testing.assert_allclose(prepared.events["lower"] * 365.25, [60, 45, 200, 90, 100])
    np.testing.assert_allclose(prepared.events["entry"] * 365.25, 7)


def test_a_duration_is_never_converted_twice():
    data = {"time": "weeks", "time_unit": "week"}
    assert "name it bare" in refusal(RDS, data=data, event={"time": "end_days / 7"})
    frame = typed_visits().assign(end=lambda frame: pd.to_timedelta(frame["end"], unit="D"))
    for time in ("end / 7", "(end + 1) / 7"):
        assert "name it bare" in refusal(frame, data={"time_unit": "week"}, event={"time": time})


@pytest.mark.parametrize(
    "changes",
    [
        {"event": {"covariates": "end_hours"}},
        {"cd4": {"value": "end_hours"}},
        {"data": {"visits_where": "end_hours < 100"}},
    ],
)
def test_a_duration_in_another_unit_is_no_plain_number(changes):
    message = refusal(RDS, **changes)
    assert "column 'end_hours'" in message and "in hours, and the study counts days" in message


def test_durations_are_numbers_where_no_unit_is_in_doubt(clean):
    assert covariate(RDS, "end_days").tolist() == [60, 45, 200, 90, 100]
    assert checked(RDS, data={"visits_where": "weeks >= 0 & weeks <= end_hours"}).digest == clean


@pytest.mark.parametrize(
    ("path", "column"),
    [
        *[(path, "declared") for path in (RDS, SAV)],
        *[(path, "ranged") for path in (RDS, SAV)],
        *[(path, "tagged") for path in (RDS, DTA)],
        *[(path, "not_done") for path in (RDS, SAV, DTA)],
        (RDS, "deferred"),
    ],
)
def test_declared_missing_values_are_missing(clean, path, column):
    assert checked(path, cd4={"value": column}).digest == clean


@pytest.mark.parametrize(("path", "column"), [(RDS, "flag"), (SAV, "flag"), (RDS, "with_na")])
def test_missing_text_is_blank(path, column):
    assert len(trial(path, data={"visits_where": f'{column} != ""'}).measurements["viral"]) == 10


@EACH
def test_a_labelled_code_among_numbers_must_be_settled(clean, path):
    assert "'999' is labelled 'refused'" in refusal(path, cd4={"value": "refused"})
    for missing in (999, "refused"):
        assert checked(path, cd4={"value": "refused"}, data={"missing": [missing]}).digest == clean


def test_an_unknown_on_a_labelled_scale_is_no_score(tmp_path):
    frame = typed_visits().assign(pain=[1, 2] * 5 + [3])
    labels = {"pain": {1: "None", 2: "Severe", 3: "Unknown"}}
    path = write(frame, tmp_path / "v.sav", variable_value_labels=labels)
    assert "'3' is labelled 'Unknown'" in refusal(path, cd4={"value": "pain"})
    prepared = trial(path, cd4={"value": "pain"}, data={"missing": ["unknown"]})
    assert sorted(prepared.measurements["cd4"]["value"]) == [1] * 5 + [2] * 5


@EACH
def test_value_labels_are_levels_in_the_order_of_their_codes(path):
    group = covariate(path, "group")
    assert list(group.cat.categories) == ["B", "A"] and group.tolist() == list("BABBA")
    for stated in (["A", "B"], ["10", "2"]):
        assert levels(path, "group", data={"levels": {"group": stated}}) == stated
    assert "'2' has no value label" in refusal(path, event={"covariates": "partly"})


@EACH
@pytest.mark.parametrize("status", ["status", "status == 1", 'status == "deceased"'])
def test_a_condition_takes_a_code_or_its_label(clean, path, status):
    assert checked(path, event={"status": status}).digest == clean


@EACH
def test_dates(clean, path):
    assert checked(path, data={"time": "date", "start": "start"}).digest == clean


@pytest.mark.parametrize(
    ("name", "shown", "origin", "per_day"),
    [
        ("v.dta", "%tdDD/NN/CCYY", "1960-01-01", 1),
        ("v.dta", "%tcCCYY.NN.DD_HH:MM", "1960-01-01", 86_400_000),
        ("v.xpt", "WORDDATE18.", "1960-01-01", 1),
        ("v.xpt", "DTDATE9.", "1960-01-01", 86_400),
        ("v.sav", "EDATE10", "1582-10-14", 86_400),
    ],
)
def test_any_display_of_a_date(tmp_path, clean, name, shown, origin, per_day):
    frame = typed_visits().assign(start="2020-02-25")
    first = (datetime.date(2020, 2, 25) - datetime.date.fromisoformat(origin)).days
    frame["day"] = (frame["day"] + first) * float(per_day)
    write(frame, tmp_path / name, variable_format={"day": shown})
    assert checked(tmp_path / name, data={"start": "start"}).digest == clean


def write(frame, path, **options):
    writer = {".xpt": "xport"}.get(path.suffix, path.suffix[1:])
    getattr(pyreadstat, f"write_{writer}")(frame, path, **options)
    return path


def test_stata_months_are_refused_and_its_floats_keep_their_decimals(tmp_path):
    path = write(typed_visits(), tmp_path / "v.dta", variable_format={"day": "%tm"})
    assert "column 'day' has Stata's format '%tm'" in refusal(path)
    frame = typed_visits().assign(dose=np.float32(0.1), big=np.float32(2**24 + 2))
    frame.to_stata(path, version=118)
    assert len(trial(path, data={"visits_where": "dose == 0.1"})) == 5
    assert "two ids may have become one" in refusal(path, data={"id": "big"})


@EACH
def test_a_character_column_of_digits_is_a_factor(path):
    assert levels(path, "centre") == ["0702", "701"]
    message = refusal(path, event={"covariates": "age_text"})
    assert "column 'age_text'" in message and "numbers that are stored as text" in message


def test_digits_as_text_are_a_factor_unless_every_column_is_text(tmp_path):
    centre = visits()["arm"].map({"A": "701", "B": "702"})
    frame = typed_visits().assign(centre=centre)
    frame.to_parquet(tmp_path / "v.parquet")
    for table in (frame, tmp_path / "v.parquet", write(frame, tmp_path / "v.xpt")):
        assert levels(table, "centre") == ["701", "702"]
    assert covariate(visits().assign(centre=centre), "centre").tolist()[:2] == [702, 701]


def test_integer64_keeps_every_digit():
    data = {"id": "long_id", "visits_where": f"long_id != {2**53 + 4}"}
    prepared = trial(RDS, data=data, cd4={"value": "long"})
    assert prepared.ids.tolist() == [str(2**53 + i) for i in (1, 2, 3, 5)]
    assert rows_of(prepared, "cd4", str(2**53 + 2))["value"].tolist() == [2e10, 1.9e10]


@pytest.mark.parametrize(
    ("column", "words"),
    [("grams", "'units'"), ("surv", "'Surv'"), ("listed", "list"), ("complex", "complex")],
)
def test_other_r_classes_are_refused_by_name(column, words):
    message = refusal(RDS, cd4={"value": column})
    assert f"classes.rds: column {column!r} has" in message and words in message


def with_column(folder, name, array):
    table = pa.Table.from_pandas(typed_visits().drop(columns=name, errors="ignore"))
    pq.write_table(table.append_column(name, array), folder / "v.parquet")
    return folder / "v.parquet"


def test_arrow_types(tmp_path, clean):
    frame = typed_visits()
    for name, array in (
        ("day", pa.array(frame["day"] * 86_400, pa.duration("s"))),
        ("age", pa.array([Decimal(str(age)) for age in frame["age"]], pa.decimal128(9, 3))),
        ("cd4", pa.array(frame["cd4"]).cast(pa.uint16())),
        ("died", pa.array(frame["died"] == 1)),
        ("site", pa.array(frame["site"]).cast(pa.binary())),
    ):
        path = with_column(tmp_path, name, array)
        for table in (path, pd.read_parquet(path, dtype_backend="pyarrow")):
            assert checked(table, data={"decimal": "comma"}).digest == clean, name


@pytest.mark.parametrize(
    ("kind", "first"),
    [(pa.int64(), 2**62), (pa.uint64(), 2**63), (pa.decimal128(38, 2), Decimal(10**24))],
)
def test_long_ids_in_parquet(tmp_path, kind, first):
    ids = [None, *(first + int(i) for i in pd.factorize(visits()["id"])[0][1:])]
    path = with_column(tmp_path, "id", pa.array(ids, kind))
    prepared = trial(path, data={"visits_where": "!is.na(id)"})
    assert prepared.ids.tolist() == [str(first + i) for i in range(5)]


def test_a_categorical_of_numbers_is_a_factor(tmp_path):
    codes = pa.array(visits()["arm"].map({"A": 10, "B": 2})).dictionary_encode()
    assert levels(with_column(tmp_path, "dose", codes), "dose") == ["2", "10"]
    frame = typed_visits().assign(dose=pd.Categorical(codes.to_pylist()))
    frame.to_parquet(tmp_path / "v.parquet")
    assert levels(tmp_path / "v.parquet", "dose") == levels(frame, "dose") == ["2", "10"]


@pytest.mark.parametrize(
    "cells",
    [
        [[1.0]] * 11,
        [{"a": 1}] * 11,
        [datetime.time(8)] * 11,
        pd.period_range("2020-01", periods=11, freq="M"),
        pd.interval_range(0, 11),
    ],
)
def test_other_types_are_refused_by_name(tmp_path, cells):
    frame = typed_visits().assign(age=cells)
    frame.to_parquet(tmp_path / "v.parquet")
    for table in (frame, tmp_path / "v.parquet"):
        assert "column 'age' has" in refusal(table)


def test_an_unknown_arrow_extension_is_refused(tmp_path):
    table = pa.Table.from_pandas(typed_visits())
    age = pa.field("age", pa.float64(), metadata={"ARROW:extension:name": "arrow.r.vctrs"})
    pq.write_table(table.set_column(3, age, table["age"]), tmp_path / "v.parquet")
    assert "column 'age' has the Arrow type 'arrow.r.vctrs'" in refusal(tmp_path / "v.parquet")


@pytest.mark.parametrize("as_objects", [False, True])
def test_a_frame_and_its_parquet_copy_are_prepared_alike(tmp_path, as_objects):
    frame = typed_visits().astype(object) if as_objects else typed_visits()
    is_a = frame["arm"] == "A"
    columns = {
        "reversed": pd.Categorical(np.where(is_a, 1, 2), [2, 1]),
        "binned": pd.cut(typed_visits()["age"], [0, 40, 99]),
        "digits": np.where(is_a, "1", "2"),
        "mixed": [1 if a else "2" for a in is_a],
        "logical": is_a.astype(object).mask(frame.index == 1),
    }
    frame = frame.assign(**columns)
    cells = from_frame(frame, Request("visits", "id", set(map(plain_name, frame)))).cells
    cells.to_parquet(tmp_path / "v.parquet", index=False)
    for name in columns:
        pd.testing.assert_series_equal(
            covariate(tmp_path / "v.parquet", name), covariate(frame, name)
        )
    assert levels(frame, "reversed") == ["2", "1"] and covariate(frame, "mixed").dtype == float


def test_a_repeated_name_is_refused_in_every_format(tmp_path):
    frame = typed_visits().assign(twice=1.0, twicf=2.0)
    for name in ("v.xpt", "v.dta"):
        path = write(frame, tmp_path / name)
        path.write_bytes(path.read_bytes().replace(b"twicf", b"twice"))
    table = pa.Table.from_pandas(frame).rename_columns({"twicf": "twice"})
    pq.write_table(table.replace_schema_metadata(), tmp_path / "v.parquet")
    frame = frame.rename(columns={"twicf": "twice"})
    frame.to_excel(tmp_path / "v.xlsx", index=False)
    frame.to_csv(tmp_path / "v.csv", index=False)
    for source in (frame, RDS, *tmp_path.iterdir()):
        assert "'twice', as the name is repeated" in refusal(source, cd4={"value": "twice"})
        assert len(trial(source)) == 5


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "mac_roman", "iso8859_15"])
@pytest.mark.parametrize("name", ["v.xpt", "v.dta", "v.sav"])
def test_any_codec_in_a_package_file(tmp_path, clean, name, encoding):
    frame = typed_visits().replace({"Zürich": "Z#rich", "São Paulo": "S#o Paulo"})
    path = write(frame, tmp_path / name)
    raw = path.read_bytes().replace(b"Z#r", "Zür".encode(encoding))
    path.write_bytes(raw.replace(b"S#o", "São".encode(encoding)))
    assert checked(path, data={"encoding": encoding}).digest == clean
    assert "data.encoding" in refusal(path, data={"encoding": "utf_8"})
    assert "data.encoding" in refusal(path)


def test_an_unknown_encoding_is_named():
    assert "data.encoding: 'wlatin1' is not the name" in refusal(data={"encoding": "wlatin1"})

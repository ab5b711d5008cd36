"""A reader for each kind of file."""

import base64
import gzip
import re
import warnings
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data import grid
from jointdyn.data.cell_types import cell_text, settle, unreadable
from jointdyn.data.grid import Declared, RawTable, matches, used_places
from jointdyn.data.limits import MAX_BYTES, MAX_ROWS, check_size
from jointdyn.errors import InputError
from jointdyn.study.messages import listing, nearest
from jointdyn.study.text import decode, not_text

# Display formats that make a number a date: the seconds in its unit, and its day 0.
# With no day 0 it is a duration. pyreadstat knows only some of them, and wraps durations at 24 h.
_SAS_TIMES = {
    r"DATETIME|DATEAMPM|DTDATE|MDYAMPM|NLDATM\w*|(IS|[EB])8601D[TNZ]": (1, "1960-01-01"),
    r"DATE|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQ)[BCDNPS]?|(IS|[EB])8601DA|(WEEK|WORD)DAT[EX]"
    r"|MONYY|YYMON|JULIAN|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)": (86_400, "1960-01-01"),
    r"TIME|TIMEAMPM|TOD|HHMM|MMSS|HOUR|(IS|[EB])8601TM": (1, None),
}
_STATA_TIMES = {r"%-?t[cC].*": (0.001, "1960-01-01"), r"%-?t?d.*": (86_400, "1960-01-01")}
_SPSS_TIMES = {
    r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR": (1, "1582-10-14"),
    r"[DM]?TIME": (1, None),
}
_PACKAGES: dict[str, tuple[str, Mapping[str, tuple[float, str | None]]]] = {
    ".xpt": ("read_xport", _SAS_TIMES),
    ".sas7bdat": ("read_sas7bdat", _SAS_TIMES),
    ".dta": ("read_dta", _STATA_TIMES),
    ".sav": ("read_sav", _SPSS_TIMES),
    ".zsav": ("read_sav", _SPSS_TIMES),
}


@dataclass(frozen=True)
class Request:
    """What a study wants of a file. Names are in the form that `plain_name` gives."""

    role: str
    id: str
    wanted: set[str]
    table: str | None = None
    encoding: str | None = None


def read_file(path: Path, request: Request) -> RawTable:
    if not path.is_file():
        raise InputError(
            f"there is no such file in {path.parent}. Correct data.{request.role}; "
            "a relative path starts at the study file."
        )
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    try:
        return _READERS.get(path.suffix.lower(), _text)(path, request)
    except (InputError, UnicodeError):
        raise
    except Exception as error:  # Each library has its own errors for a damaged file.
        if "requested encoding" in str(error):  # ReadStat's words.
            raise not_text(request.encoding) from error
        raise InputError(
            f"it cannot be read as a {path.suffix} file ({str(error)[:200]!r}). Export it again."
        ) from error


def from_frame(frame: pd.DataFrame, request: Request) -> RawTable:
    """The cells come out in types that Parquet stores, and that read back from it unchanged."""
    check_size(len(frame), MAX_ROWS, "rows")
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame] or [])
    has_numbers = any(dtype.kind in "fiu" for dtype in frame.dtypes)
    return _typed(frame, request, has_numbers)


def _typed(frame: pd.DataFrame, request: Request, has_numbers: bool = True) -> RawTable:
    header = [str(name).strip() for name in frame.columns]
    cells = frame.set_axis(header, axis=1).set_axis(np.arange(1, len(frame) + 1))
    used = cells.iloc[:, used_places(header, request.wanted)]
    return RawTable(header, settle(used, request.encoding, has_numbers))


def _declared(
    header: list[str], columns: Mapping[str, tuple[Any, Declared]], request: Request
) -> RawTable:
    frame = pd.DataFrame({name: cells for name, (cells, _) in columns.items()})
    declared = {name.strip(): said for name, (_, said) in columns.items()}
    return RawTable(header, from_frame(frame, request).cells, declared=declared)


def _text(path: Path, request: Request) -> RawTable:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        raw = stream.read(MAX_BYTES + 1)
    check_size(len(raw), MAX_BYTES, "bytes")
    check_size(max(raw.count(b"\n"), raw.count(b"\r")) - 1, MAX_ROWS, "rows")
    if raw.startswith((b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise InputError(f"it is not a text file. Give it its true ending: {', '.join(_READERS)}.")
    return grid.from_text(decode(raw, request.encoding), request.wanted)


def _workbook(path: Path, request: Request) -> RawTable:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(item.file_size for item in archive.infolist()), MAX_BYTES, "bytes")
    with CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    heads = {
        name: [cell for row in sheet.to_python(nrows=grid.HEADER_ROWS) for cell in row]
        for name, sheet in sheets.items()
    }
    rows = sheets[_choose(heads, request, "sheet")].to_python(skip_empty_area=False)
    return grid.from_rows((list(map(cell_text, row)) for row in rows), request.wanted)


def _parquet(path: Path, request: Request) -> RawTable:
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(path)
    check_size(about.num_rows, MAX_ROWS, "rows")
    schema = about.schema.to_arrow_schema()
    if written := (about.metadata or {}).get(b"ARROW:schema"):
        # Only the writer's own schema says that a column of numbers was categorical.
        schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(base64.b64decode(written)))
    used = [schema.field(i) for i in used_places(schema.names, request.wanted)]
    for column in used:
        if extension := (column.metadata or {}).get(b"ARROW:extension:name"):
            raise unreadable(column.name, f"the Arrow type {extension.decode()!r}")
    frame = pd.read_parquet(path, columns=[c.name for c in used], dtype_backend="numpy_nullable")
    frame = frame.reset_index([n for n in frame.index.names if n and n not in frame] or [])
    factors = {c.name for c in used if pyarrow.types.is_dictionary(c.type)}
    described = (schema.pandas_metadata or {}).get("columns", [])
    factors |= {c["name"] for c in described if c["pandas_type"] == "categorical"}
    frame = frame.astype({name: "category" for name in frame if name in factors})
    has_numbers = any(map(pyarrow.types.is_integer, schema.types)) or any(
        map(pyarrow.types.is_floating, schema.types)
    )
    return RawTable(schema.names, _typed(frame, request, has_numbers).cells)


def _r(path: Path, request: Request) -> RawTable:
    from jointdyn.data.r_frames import RFile

    file = RFile(path, request.encoding)
    frame = _choose(file.headers, request, "data frame")
    header = file.headers[frame]
    columns = {header[i]: file.column(frame, i) for i in used_places(header, request.wanted)}
    return _declared(header, columns, request)


def _package(path: Path, request: Request) -> RawTable:
    """A file of SAS, Stata or SPSS. Values that it declares missing arrive as missing."""
    import pyreadstat

    reader, times = _PACKAGES[path.suffix.lower()]

    def read(**options: Any) -> Any:
        # Latin-1 hands the bytes over unchanged, to a codec whose name iconv may not know.
        encoding = request.encoding and "ISO-8859-1"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "column .* is duplicated")
            return getattr(pyreadstat, reader)(path, encoding=encoding, **options)

    def text(cell: Any) -> Any:
        recode = request.encoding and isinstance(cell, str)
        return cell.encode("latin-1").decode(request.encoding) if recode else cell

    _, about = read(metadataonly=True)
    check_size(about.number_rows or 0, MAX_ROWS, "rows")
    # pyreadstat renames a repeated column.
    header = [re.sub(r"_duplicated\d+$", "", text(name)) for name in about.column_names]
    used = [about.column_names[i] for i in used_places(header, request.wanted)]
    frame, about = read(usecols=used, row_limit=MAX_ROWS + 1, disable_datetime_conversion=True)
    columns = {}
    for name in used:
        cells, stored = frame[name], about.readstat_variable_types[name]
        if stored == "string":
            cells = cells.map(text) if request.encoding else cells
        else:
            cells = cells.astype("float32" if stored == "float" else float)
            cells = _as_time(text(name), cells, about.original_variable_types[name] or "", times)
        labels = about.variable_value_labels.get(name, {})
        labels = {text(code): text(label) for code, label in labels.items()}
        columns[text(name)] = cells, Declared(labels, is_character=stored == "string")
    return _declared(header, columns, request)


def _as_time(
    name: str, cells: pd.Series, shown: str, times: Mapping[str, tuple[float, str | None]]
) -> pd.Series:
    for pattern, (seconds, origin) in times.items():
        if re.fullmatch(f"(?:{pattern})[0-9.]*", shown, re.IGNORECASE):
            elapsed = (cells.astype(float) * seconds * 1000).round().astype("timedelta64[ms]")
            return elapsed if origin is None else elapsed + np.datetime64(origin, "ms")
    if re.match("%-?t[wmqhb]", shown):
        raise unreadable(name, f"Stata's format {shown!r}, which does not count days")
    return cells


def _choose(headers: Mapping[str, list[Any]], request: Request, kind: str) -> str:
    """The table that the study names, or else the only one that has the id column."""
    key = f"data.{request.role}_table"
    if request.table is not None:
        if request.table not in headers:
            raise InputError(
                f"{key}: no {kind} {request.table!r}. {nearest(request.table, headers)}"
            )
        return request.table
    candidates = [name for name, header in headers.items() if matches(header, {request.id})]
    if len(candidates) > 1:
        raise InputError(f"more than one {kind} has ids: {listing(candidates)}. Name one in {key}.")
    return (candidates or list(headers))[0]


_READERS: dict[str, Callable[[Path, Request], RawTable]] = {
    ".gz": _text,
    ".xlsx": _workbook,
    ".xlsm": _workbook,
    ".xls": _workbook,
    ".ods": _workbook,
    ".parquet": _parquet,
    ".rda": _r,
    ".rdata": _r,
    ".rds": _r,
    **dict.fromkeys(_PACKAGES, _package),
}

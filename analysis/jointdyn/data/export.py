"""Tables for people to open in a spreadsheet, which read back as the text that was written."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from jointdyn.files import atomic

# Where a formula could start: at a cell's start or, where a spreadsheet splits cells at semicolons
# or tabs, after one. A text's own apostrophes there get one more, so that the guard can be undone.
_PLACES = (
    ("^", r"['\s]*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r\n]"),
    (r"(?<=[;\t\r\n])", r"'*[ \"]*[=+\-@]"),
)
_UNGUARDED = re.compile("|".join(f"{place}(?={formula})" for place, formula in _PLACES))
_GUARD = re.compile("|".join(f"{place}'(?={formula})" for place, formula in _PLACES))
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?")


def export_csv(frame: pd.DataFrame, path: Path, *, simulated: bool = False) -> None:
    """Write a table without its index. Text that could start a formula gets an apostrophe."""
    frame = frame.assign(simulated=True) if simulated else frame
    safe = _with_text(frame, lambda x: x if _NUMBER.fullmatch(x) else _UNGUARDED.sub("'", x))
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, encoding="utf-8", lineterminator="\n")


def read_export(path: Path, **options: Any) -> pd.DataFrame:
    """A table that `export_csv` wrote, without its apostrophes. `options` are pandas's."""
    return _with_text(pd.read_csv(path, **options), lambda text: _GUARD.sub("", text))


def _with_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def changed(cell: object) -> object:
        return change(cell) if isinstance(cell, str) else cell

    found = frame.rename(columns=changed)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            cells = frame.iloc[:, position].astype(object).map(changed)
            found.isetitem(position, cells.astype(dtype) if dtype == "str" else cells)
    return found

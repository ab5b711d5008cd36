"""The column types of pandas and Arrow, brought down to the few that jointdyn reads."""

import datetime
import numbers
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd

from jointdyn.errors import InputError
from jointdyn.study.text import decode

_READABLE = (str, bytes, numbers.Real, np.bool_, Decimal, datetime.date, uuid.UUID)


def unreadable(name: str, kind: str) -> InputError:
    return InputError(
        f"column {name!r} has {kind}, which jointdyn does not read. "
        "Convert it to plain numbers, text, dates or a factor."
    )


def cell_text(cell: object, encoding: str | None = None) -> str:
    """A cell of a mixed column as text that reads back as the same value."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return decode(cell, encoding)
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return ""
    if isinstance(cell, float | np.floating | Decimal):
        text = repr(float(str(cell))).removesuffix(".0")
        # A fourth decimal says that the point does not separate thousands.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def settle(cells: pd.DataFrame, encoding: str | None, has_numbers: bool) -> pd.DataFrame:
    """Each column as numbers, logicals, text, dates, durations, or a factor with text levels.

    Digits that are stored as text are labels, unless the table stores every number as text.
    """
    columns = {name: _plain(str(name), column, encoding) for name, column in cells.items()}
    if has_numbers or any(column.dtype.kind in "fiu" for column in columns.values()):
        for name, column in columns.items():
            if isinstance(column.dtype, pd.StringDtype) and _all_match(column, "[0-9]*"):
                columns[name] = column.astype("str").astype("category")
    return pd.DataFrame(columns, index=cells.index)


def _plain(name: str, cells: pd.Series, encoding: str | None) -> pd.Series:
    if isinstance(cells.dtype, pd.ArrowDtype):
        import pyarrow

        array = pyarrow.array(cells)
        cells = array.to_pandas(integer_object_nulls=True).set_axis(cells.index)
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = cells.cat.categories
        texts = [decode(c, encoding) if isinstance(c, bytes) else str(c) for c in levels]
        return _factor(cells.cat.codes, texts)
    if cells.dtype == object:
        return _objects(name, cells, encoding)
    if cells.dtype.kind not in "fiubmM" and not isinstance(cells.dtype, pd.StringDtype):
        raise unreadable(name, f"the type {cells.dtype}")
    return cells


def _factor(codes: pd.Series, texts: list[str]) -> pd.Series:
    merged, levels = pd.factorize(pd.Series(texts, dtype="str"))
    return pd.Series(pd.Categorical.from_codes(np.append(merged, -1)[codes], levels), codes.index)


def _objects(name: str, cells: pd.Series, encoding: str | None) -> pd.Series:
    kinds = set(map(type, cells.dropna()))
    if kinds and all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in kinds):
        return pd.to_timedelta(cells)
    if odd := sorted(kind.__name__ for kind in kinds if not issubclass(kind, _READABLE)):
        raise unreadable(name, f"cells of the type {odd[0]}")
    if Decimal in kinds:
        # A whole decimal may be an id, with more digits than a float holds.
        whole = [int(c) if _is_whole_decimal(c) else c for c in cells]
        cells = pd.Series(whole, cells.index, dtype=object)
    texts = pd.Series([cell_text(cell, encoding) for cell in cells], cells.index, dtype="str")
    texts = texts.mask(cells.isna() | (texts == ""))
    if not all(issubclass(kind, str | bytes) for kind in kinds):
        if _all_match(texts, "0|-?[1-9][0-9]{0,17}"):
            return texts.astype("int64[pyarrow]").astype("Int64")
        if kinds <= {int, float, Decimal} and not _all_match(texts, "[0-9]+"):
            return cells.mask(cells.isna()).astype(float)
    return texts


def _is_whole_decimal(cell: object) -> bool:
    return isinstance(cell, Decimal) and cell.is_finite() and cell == cell.to_integral_value()


def _all_match(texts: pd.Series, pattern: str) -> bool:
    return bool(texts.dropna().drop_duplicates().str.fullmatch(pattern).all())

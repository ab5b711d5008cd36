"""The data frames in R's .rda and .rds files.

rdata's own conversion drops the attributes that give a column its meaning, and all but the last
column of a name. So the columns are taken from its parse tree, and only those that a study uses.
"""

import codecs
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType, parse_file

from jointdyn.data.cell_types import unreadable
from jointdyn.data.grid import Declared
from jointdyn.errors import InputError

_CLASSES = {
    *("factor", "ordered", "Date", "IDate", "POSIXct", "POSIXt", "difftime", "hms", "integer64"),
    *("haven_labelled", "haven_labelled_spss", "labelled", "labelled_spss", "vctrs_vctr"),
    *("AsIs", "glue", "ts", "table", "matrix", "array"),
    *("numeric", "double", "integer", "logical", "character"),
}
_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_UNITS = {"secs": "second", "mins": "minute", "hours": "hour", "days": "day", "weeks": "week"}


class RFile:
    """`headers` holds the column names of each data frame."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):  # It warns of an unusual file name.
                parsed = parse_file(path)
        except (AssertionError, NotImplementedError):
            raise InputError(
                "it cannot be read: it is damaged, or holds objects such as fitted models. "
                "Save the data frame alone with saveRDS()."
            ) from None
        native = parsed.extra.encoding or "ascii"
        # R in the C locale passes UTF-8 through unmarked.
        self.encoding = encoding or ("utf-8" if codecs.lookup(native).name == "ascii" else native)
        top = parsed.object
        objects = self._pairs(top) or {path.stem: top}
        if top.info.type is RObjectType.VEC and not self._is_frame(top):
            objects = dict(zip(self._attribute(top, "names"), top.value, strict=False))
        self.frames = {name: item for name, item in objects.items() if self._is_frame(item)}
        if not self.frames:
            raise InputError(
                "it holds no data frame. Save one with saveRDS(as.data.frame(x), ...)."
            )
        self.headers = {
            name: [title or "" for title in self._attribute(frame, "names")]
            for name, frame in self.frames.items()
        }

    def column(self, frame: str, place: int) -> tuple[pd.Series, Declared]:
        name, vector = self.headers[frame][place], self.frames[frame].value[place]
        classes = self._attribute(vector, "class")
        if odd := [kind for kind in classes if kind not in _CLASSES]:
            raise unreadable(name, f"the R class {odd[0]!r}")
        # R's scale() leaves a matrix of one column.
        if vector.info.type not in _VECTORS or np.prod(self._attribute(vector, "dim")[1:]) != 1:
            raise unreadable(name, "an R list, a matrix or complex numbers")
        if "integer64" in classes:
            whole = np.asarray(vector.value, np.float64).view(np.int64)
            cells = pd.Series(pd.arrays.IntegerArray(whole, whole == np.iinfo(np.int64).min))
        else:
            cells = self._cells(vector)
        cells = cells.mask(cells.isin(self._attribute(vector, "na_values")))
        if ends := self._attribute(vector, "na_range"):
            cells = cells.mask(cells.between(*ends).fillna(False))
        if "factor" in classes:
            levels = pd.Series(self._attribute(vector, "levels"), dtype="str")
            texts = levels.reindex(cells.fillna(0).to_numpy(int) - 1)
            return pd.Series(pd.Categorical(texts, levels.dropna().unique())), Declared()
        if "Date" in classes:
            return pd.to_datetime(cells.astype(float), unit="D"), Declared()
        if "POSIXct" in classes:
            return self._moments(name, vector, cells), Declared()
        unit = _UNITS[self._attribute(vector, "units")[0]] if "difftime" in classes else None
        attributes, labels = self._pairs(vector.attributes), {}
        if (coded := attributes.get("labels") or attributes.get("value.labels")) is not None:
            labels = dict(zip(self._cells(coded), self._attribute(coded, "names"), strict=False))
        return cells, Declared(labels, unit, vector.info.type is RObjectType.STR)

    def _moments(self, name: str, vector: RObject, seconds: pd.Series) -> pd.Series:
        zone = next(iter(self._attribute(vector, "tzone")), "")
        if not zone:
            # R shows such a moment in the local zone, so the file does not say which day it is on.
            raise InputError(
                f"column {name!r} holds a date-time with no time zone, so its day is ambiguous. "
                'In R, convert it with as.Date(format(x)), or set attr(x, "tzone").'
            )
        return pd.to_datetime(seconds.astype(float), unit="s", utc=True).dt.tz_convert(zone)

    def _is_frame(self, item: RObject) -> bool:
        return item.info.type is RObjectType.VEC and "data.frame" in self._attribute(item, "class")

    def _attribute(self, item: RObject, name: str) -> list[Any]:
        found = self._pairs(item.attributes).get(name)
        return [] if found is None else self._cells(found).replace({np.nan: None}).tolist()

    def _pairs(self, pairs: RObject | None) -> dict[str, RObject]:
        """The items of a pairlist by name: an object's attributes, or a workspace's objects."""
        items = {}
        while pairs is not None and pairs.info.type is RObjectType.LIST and pairs.tag is not None:
            symbol = pairs.tag.referenced_object or pairs.tag
            items[str(self._text(symbol.value))], pairs = pairs.value
        return items

    def _cells(self, vector: RObject) -> pd.Series:
        if vector.info.type is RObjectType.STR:
            return pd.Series([self._text(item) for item in vector.value], dtype="str")
        if vector.info.type is RObjectType.REAL:
            return pd.Series(np.ma.filled(vector.value, np.nan), dtype=float)
        kind = "boolean" if vector.info.type is RObjectType.LGL else "Int64"
        return pd.Series(np.ma.getdata(vector.value), dtype=kind).mask(
            np.ma.getmaskarray(vector.value)
        )

    def _text(self, item: RObject) -> str | None:
        if item.value is None:
            return None
        marked = "utf-8" if item.info.gp & CharFlags.UTF8 else self.encoding
        return item.value.decode("latin-1" if item.info.gp & CharFlags.LATIN1 else marked)

"""A raw table, whose columns are found by name."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from jointdyn.data.columns import Column, Origin
from jointdyn.data.formats import Request, from_frame, read_file
from jointdyn.data.grid import plain_name
from jointdyn.data.ledger import Indices, Ledger, Mask
from jointdyn.data.wide import lengthened
from jointdyn.errors import InputError
from jointdyn.study.messages import listing, nearest
from jointdyn.study.source import Data
from jointdyn.study.text import not_text

type Source = Path | pd.DataFrame


@dataclass
class Table:
    """`subject` numbers each row's subject. `joined` holds the other table's columns by row."""

    origin: Origin
    header: list[str]
    rows: Indices
    columns: list[Column]
    subject: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    joined: "Table | None" = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, which: Indices | Mask) -> "Table":
        columns = [column.take(which) for column in self.columns]
        return Table(self.origin, self.header, self.rows[which], columns)

    def find(self, name: str) -> list[Column]:
        """The columns of this name; failing that, of this name in another case or spacing."""
        return (
            [column for column in self.columns if column.name == name]
            or [column for column in self.columns if plain_name(column.name) == plain_name(name)]
            or (self.joined.find(name) if self.joined is not None else [])
        )

    def column(self, name: str, key: str) -> Column:
        """The column that a key of the study names. If there is none, a spoiled one stands in."""
        found = self.find(name)
        if len(found) == 1:
            return found[0]
        if found:
            problem = f"more than one column could be {name!r} ({key}): "
            problem += f"{listing([column.name for column in found])}. Rename all but one."
        else:
            header = [*self.header, *(self.joined.header if self.joined is not None else [])]
            problem = f"there is no column {name!r} ({key}). {nearest(name, header)}"
        self.origin.ledger.problems.append(f"{self.origin.name}: {problem}")
        return self.spoiled_column(name)

    def spoiled_column(self, name: str) -> Column:
        column = Column.of(name, pd.Series(np.nan, index=self.rows), self.origin)
        column.spoiled[:] = True
        return column


def read_table(source: Source, role: str, wanted: set[str], data: Data, ledger: Ledger) -> Table:
    """One of the study's tables, without its empty rows."""
    name = source.name if isinstance(source, Path) else f"the {role} table"
    plain = {plain_name(column) for column in wanted}
    request = Request(
        role, plain_name(data.id), plain, getattr(data, f"{role}_table"), data.encoding
    )
    try:
        "".encode(data.encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(
            f"data.encoding: {data.encoding!r} is not the name of an encoding. Use one of "
            "Python's, such as utf-8, cp1252 (SAS's WLATIN1), latin-1 or shift_jis."
        ) from None
    try:
        raw = (
            read_file(source, request) if isinstance(source, Path) else from_frame(source, request)
        )
        if role == "visits" and data.wide:
            ledger.count(role, "read, with a column for each visit", "rows", len(raw.cells))
            raw = lengthened(raw, data.wide, str(data.time))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except UnicodeError:
        raise InputError(f"{name}: {not_text(data.encoding)}") from None
    ledger.problems += [f"{name}, {problem}" for problem in raw.problems]
    origin = Origin(name, data, ledger, raw.delimiter)
    columns = [
        Column.of(str(title), cells, origin, raw.declared.get(str(title)))
        for title, cells in raw.cells.items()
    ]
    origin.texts = [c.texts for c in columns if c.is_text and plain_name(c.name) != request.id]
    table = Table(origin, raw.header, raw.cells.index.to_numpy(), columns)
    filled = np.zeros(len(table), bool)
    for column in columns:
        filled |= column.codes >= 0
    ledger.count(role, "read", "rows", len(table), always=True)
    ledger.count(role, "left out: empty in every column used", "rows", int((~filled).sum()))
    return table.take(filled)

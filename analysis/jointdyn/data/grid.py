"""Finding the table in rows of cells, as delimited text and worksheets hold them."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.errors import InputError
from jointdyn.study.messages import listing

HEADER_ROWS = 100
_BATCH = 5_000
_DELIMITERS = ",;\t| "


@dataclass(frozen=True)
class Declared:
    """What a file says of a column besides its cells. `unit` is a duration's, such as `week`."""

    labels: Mapping[Any, str] = field(default_factory=dict)
    unit: str | None = None
    is_character: bool = False


@dataclass
class RawTable:
    """The columns that a study may use, indexed by the row numbers that a user would see."""

    header: list[str]
    cells: pd.DataFrame
    delimiter: str | None = None
    problems: list[str] = field(default_factory=list)
    declared: dict[str, Declared] = field(default_factory=dict)


def plain_name(name: str) -> str:
    """A column's name without regard to case, or to what separates its words."""
    return re.sub(r"[\s_.]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def matches(header: Iterable[object], wanted: set[str]) -> int:
    return len(wanted & {plain_name(str(name)) for name in header})


def used_places(header: Sequence[str], wanted: set[str]) -> list[int]:
    """Where the study's columns stand. A name that it uses may stand only once."""
    used = [i for i, name in enumerate(header) if plain_name(name) in wanted]
    if repeated := [name for name, n in Counter(header[i].strip() for i in used).items() if n > 1]:
        raise InputError(
            f"more than one column could be {listing(repeated)}, as the name is repeated. "
            "Rename all but one."
        )
    return used


def from_text(text: str, wanted: set[str]) -> RawTable:
    """The delimiter is the one under which some row shows most of the study's columns."""
    lines = io.StringIO(text, newline="")
    head = list(itertools.islice(lines, HEADER_ROWS))

    def fit(delimiter: str) -> tuple[int, int]:
        rows = list(csv.reader(head, delimiter=delimiter, skipinitialspace=True))
        found = max((matches(row, wanted) for row in rows), default=0)
        return found, 0 if found or delimiter == " " else max(map(len, rows), default=0)

    reader = None
    try:
        delimiter = max(_DELIMITERS, key=fit)
        rows = itertools.chain(head, map(str.strip, lines) if delimiter == " " else lines)
        reader = csv.reader(rows, delimiter=delimiter, skipinitialspace=True, strict=True)
        table = from_rows(reader, wanted)
    except csv.Error as error:
        place = f"by line {reader.line_num}, " if reader else ""
        raise InputError(
            f"{place}a quotation mark is unclosed or misplaced ({error}). Correct it, or save the "
            "table again as CSV."
        ) from None
    table.delimiter = delimiter
    return table


def from_rows(rows: Iterator[Sequence[str]], wanted: set[str]) -> RawTable:
    """Rows above the header are titles. A row of another width is never guessed at."""
    head = list(itertools.islice(rows, HEADER_ROWS))
    if not any(map(_filled, head)):
        raise InputError("it is empty. Export the table again.")
    start = max(range(len(head)), key=lambda i: (matches(head[i], wanted), _filled(head[i])))
    body = head[start + 1 :]
    header, widths = _header(head[start], [row for row in body if _filled(row)])
    used = used_places(header, wanted)
    parts, ragged, number = [], [], start + 2
    for batch in itertools.batched(itertools.chain(body, rows), _BATCH):
        regular = np.isin(np.fromiter(map(len, batch), int, len(batch)), widths)
        for i in np.flatnonzero(~regular):
            if _filled(batch[i]):
                ragged.append(number + int(i))
        kept = list(itertools.compress(batch, regular))
        columns = {i: pd.array(list(map(itemgetter(i), kept)), dtype="str") for i in used}
        parts.append(pd.DataFrame(columns, index=number + np.flatnonzero(regular)))
        number += len(batch)
    cells = pd.concat(parts) if parts else pd.DataFrame(columns=used, dtype="str")
    table = RawTable(header, cells.set_axis([header[i] for i in used], axis=1))
    if ragged:
        table.problems.append(
            f"row {listing(ragged)}: the number of cells differs from the header's {len(header)} "
            f"(row {start + 1}). Quote cells that hold the separator, complete short rows, and "
            "delete notes and code fences."
        )
    return table


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _header(names: Sequence[str], sample: list[Sequence[str]]) -> tuple[list[str], list[int]]:
    """The column names, and the widths that a row may have."""
    header = [name.strip() for name in names]
    widths = [len(header)]
    if sample and all(len(row) == len(header) + 1 for row in sample):
        if not any(row[-1].strip() for row in sample):
            widths.append(len(header) + 1)
        elif len({row[0] for row in sample if row[0].isdigit()}) == len(sample):
            # R's write.table gives its row names no heading.
            return ["", *header], [len(header) + 1]
    while not header[-1]:
        header.pop()
    return header, [*widths, len(header)]

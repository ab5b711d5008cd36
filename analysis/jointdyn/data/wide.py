"""A table with a column for each visit, as one with a row for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jointdyn.data.grid import Declared, RawTable, plain_name
from jointdyn.data.limits import MAX_ROWS, check_size
from jointdyn.errors import InputError
from jointdyn.study.messages import nearest


def lengthened(raw: RawTable, wide: Mapping[str, Sequence[str | None]], time: str) -> RawTable:
    """Each row keeps its number in the file. Among the columns of `time`, a number is a time."""
    visits = len(next(iter(wide.values())))
    check_size(len(raw.cells) * visits, MAX_ROWS, "visits")
    new = set(map(plain_name, wide))
    cells = raw.cells[[name for name in raw.cells if plain_name(name) not in new]]
    cells, declared = pd.concat([cells] * visits), dict(raw.declared)
    for name, entries in wide.items():
        parts, said = [], []
        for entry in entries:
            stated = float(pd.to_numeric(entry or "", errors="coerce"))
            if entry is None or (plain_name(name) == plain_name(time) and np.isfinite(stated)):
                parts.append(pd.Series(stated, raw.cells.index))
            else:
                parts.append(raw.cells[column := _named(raw, entry, name)])
                said.append(raw.declared.get(column, Declared()))
        if len({x.unit for x in said}) > 1:
            raise InputError(f"data.wide.{name}: its columns differ in their unit. Give them one.")
        labels = {code: label for x in said for code, label in x.labels.items()}
        if any(labels[code] != label for x in said for code, label in x.labels.items()):
            raise InputError(
                f"data.wide.{name}: its columns label a value differently. Match them."
            )
        declared[name] = replace(said[0], labels=labels) if said else Declared()
        cells[name] = _stacked(parts).array
    return replace(raw, header=[*raw.header, *wide], cells=cells, declared=declared)


def _named(raw: RawTable, entry: str, key: str) -> str:
    found = [str(name) for name in raw.cells if plain_name(str(name)) == plain_name(entry)]
    if entry not in found and len(found) != 1:
        hint = nearest(entry, raw.header)
        raise InputError(f"there is no column {entry!r} (data.wide.{key}). {hint}")
    return entry if entry in found else found[0]


def _stacked(parts: list[pd.Series]) -> pd.Series:
    """Columns of several types become text. An empty one has no type of its own."""
    types = [part.dtype for part in parts if part.notna().any()] or [np.dtype(float)]
    if all(kind == types[0] for kind in types) and types[0].kind not in "biu":
        blank = pd.Series(None, parts[0].index, types[0])
        return pd.concat([part if part.notna().any() else blank for part in parts])
    is_number = all(kind.kind in "fiub" for kind in types)
    return pd.concat([part.astype(float if is_number else "str") for part in parts])

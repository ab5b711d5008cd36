"""The Jinja environment of the report's prose: where templates are, and what they may call."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from html import unescape
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Undefined

from jointdyn.assessment import wording
from jointdyn.report import derived, text
from jointdyn.report.text import BLANK, Html
from jointdyn.study.labels import capital

_SUFFIX = ".html.jinja"
_LINE_BREAK = re.compile(r" *\n\s*")
_BLOCK = re.compile(r" (?=<(?:p|ul|li|h\d|figure|details|tr)\b)")
_NUMERIC = re.compile(r"(ratio )?[<>\N{MINUS SIGN}∞ ]*[\d∞][^a-df-z]*(to [^a-df-z]*)?")


class Macros:
    """A template's macros, as functions whose HTML a notebook shows."""

    def __init__(self, sources: Path, name: str, names: dict[str, object]) -> None:
        self._module = _environment(sources).get_template(name + _SUFFIX).make_module(names)

    def __getattr__(self, name: str) -> Callable[..., Html]:
        macro = getattr(self._module, name)
        return lambda *arguments, **options: _tidy(macro(*arguments, **options))

    def __dir__(self) -> list[str]:
        return [name for name in vars(self._module) if not name.startswith("_")]


def render_page(sources: Path, **names: object) -> str:
    return _environment(sources).get_template(f"page{_SUFFIX}").render(names).lstrip()


def has_template(sources: Path, name: str) -> bool:
    return any((folder / f"{name}{_SUFFIX}").is_file() for folder in _folders(sources))


def _folders(sources: Path) -> list[Path]:
    """A feature's or a part's template is beside its code, unless `sources` has one instead."""
    return [sources / "templates", Path(__file__).parents[1]]


def _tidy(html: str) -> Html:
    """A template's line breaks are for its reader. The page has a line for each block."""
    return Html(_BLOCK.sub("\n", _LINE_BREAK.sub(" ", html.strip())))


@cache
def _environment(sources: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_folders(sources)),
        autoescape=True,
        undefined=StrictUndefined,
        extensions=["jinja2.ext.do"],
    )
    of_values = (text.fixed, text.whole, text.probability, text.percent, text.plain, capital)
    of_rows = (derived.verdict,)
    alike: dict[Any, Any] = {text.number: text.numbers, text.interval: text.intervals}
    of_lists = (text.counted, text.code, text.series, text.names, text.anchor)
    of_tables = (rows, each, where, without, groups, largest, grid)
    environment.filters |= {f.__name__: _on_columns_too(f) for f in (*of_values, *of_rows)}
    environment.filters |= {f.__name__: _on_columns_too(f, many) for f, many in alike.items()}
    environment.filters["estimate"] = _on_columns_too(derived.estimate, derived.estimates)
    environment.filters |= {
        f.__name__: f for f in (*of_lists, *of_tables, text.to_error, text.to_errors)
    }
    environment.tests["known"] = pd.notna
    environment.globals |= {"wording": wording, "derived": derived, "BLANK": BLANK}
    return environment


def _on_columns_too(
    function: Callable[..., str], together: Callable[..., list[str]] | None = None
) -> Callable[..., Any]:
    """Given a column, it formats each value; given a table, each row. `together` does all alike."""

    def applied(value: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(value, pd.Series | pd.DataFrame):
            return function(value, *arguments, **options)
        items = rows(value) if isinstance(value, pd.DataFrame) else value
        if together:
            return pd.Series(together(items, *arguments, **options), value.index, object)
        return pd.Series([function(x, *arguments, **options) for x in items], value.index, object)

    return applied


def rows(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.to_dict("records")


def each(table: pd.DataFrame, macro: Callable[..., str], *arguments: Any) -> pd.Series:
    """A column of cells, from a macro that words one row."""
    return pd.Series([_tidy(macro(row, *arguments)) for row in rows(table)], table.index, object)


def where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows that have all of these values."""
    for column, value in values.items():
        table = table[table[column] == value] if len(table) else table
    return table


def without(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    return table.drop(where(table, **values).index)


def groups(table: pd.DataFrame, by: str | list[str]) -> list[tuple[Any, pd.DataFrame]]:
    """In order of appearance."""
    return list(table.groupby(by, sort=False)) if len(table) else []


def largest(table: pd.DataFrame, column: str) -> dict[Any, Any]:
    """The row that is furthest from 0 in this column."""
    return rows(table.loc[[table[column].abs().idxmax()]])[0]


def grid(cells: Mapping[str, Iterable[Any]]) -> dict[str, Any]:
    """Columns as a page lays them out. One that is undefined, as in `x if false`, is left out."""
    columns = {
        title: [BLANK if pd.isna(cell) else cell for cell in column]
        for title, column in cells.items()
        if type(column) is not Undefined
    }
    converged = columns.pop("converged", None)
    body = list(zip(*columns.values(), strict=True))
    return {
        "titles": list(columns),
        "numeric": [
            all(cell in ("", BLANK) or _NUMERIC.fullmatch(unescape(str(cell))) for cell in column)
            for column in columns.values()
        ],
        "rows": body,
        "marked": [not cell for cell in converged or [True] * len(body)],
    }

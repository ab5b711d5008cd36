"""Phrases that error messages share."""

import difflib
import itertools
from collections.abc import Collection, Iterable

from jointdyn.errors import InputError

MOST_PROBLEMS = 20


def listing(items: Collection[object], most: int = 10) -> str:
    """The first few items. Text is quoted, so that nothing in it can act on a terminal."""
    first = itertools.islice(items, most)
    shown = [repr(str(item)[:60]) if isinstance(item, str) else str(item) for item in first]
    return ", ".join(shown) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, or else lists them."""
    names = {candidate.casefold(): candidate for candidate in known}
    if close := difflib.get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"Choose from {listing(list(names.values()), 30)}."


def refuse(problems: Iterable[str]) -> None:
    """Raise the problems, if there are any, as one error of a readable length."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) > 1:
        rest = len(distinct) - MOST_PROBLEMS
        shown = distinct[:MOST_PROBLEMS] + [f"and {rest:,} more."] * (rest > 0)
        raise InputError("\n- ".join([f"{len(distinct):,} problems:", *shown]))
    if distinct:
        raise InputError(distinct[0])

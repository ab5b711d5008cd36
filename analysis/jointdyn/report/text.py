"""Numbers and lists as text or HTML. Whatever is not `Html` already is escaped on its way in."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from markupsafe import Markup

BLANK = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


class Html(Markup):
    def _repr_html_(self) -> str:
        return str(self)


def join(parts: Iterable[object], between: str = "\n") -> Html:
    return Html(between).join(part for part in parts if part)  # type: ignore[misc]


def paragraph(template: str, *values: object) -> Html:
    """The template is the report's own HTML, and the values are text."""
    return Html(f"<p>{template}</p>").format(*values)


def code(text: object) -> Html:
    return Html("<code>{}</code>").format(text)


def series(items: Iterable[object]) -> Html:
    """As in "a, b and c"."""
    *first, last = [*items] or [""]
    return join([join(first, ", "), last], " and ")


def names(items: Iterable[object], most: int | None = None) -> Html:
    """A series in code, which may end in how many more there are."""
    coded = [*map(code, items)]
    rest = len(coded) - len(coded[:most])
    return series([*coded[:most], *([f"{rest} more"] if rest else [])])


def anchor(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower())


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 3) -> str:
    """To `digits` significant figures."""
    if math.isnan(value):
        return BLANK
    if math.isinf(value):
        return "∞" if value > 0 else f"{MINUS}∞"
    if value == 0:
        return "0"
    if _is_plain(value):
        return fixed(value, _places(value, digits))
    return f"{value:.{digits - 1}e}".replace("-", MINUS)


def _is_plain(value: float) -> bool:
    return 1e-7 <= abs(value) < 1e9


def _places(value: float, digits: int) -> int:
    return max(digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]), 0)


def _shared(places: list[int | None]) -> list[int | None]:
    """A column has one number of decimals, unless its rows are of very different sizes."""
    known = [count for count in places if count is not None]
    if known and max(known) - min(known) <= 2:
        return [None if count is None else max(known) for count in places]
    return places


def numbers(values: Iterable[float], digits: int = 3) -> list[str]:
    """A table's column."""
    values = list(values)
    places = _shared([_places(x, digits) if _is_plain(x) else None for x in values])
    return [
        number(x, digits) if n is None else fixed(x, n) for x, n in zip(values, places, strict=True)
    ]


def to_errors(values: Iterable[float], errors: Iterable[float]) -> list[str]:
    """A table's column, with at least two figures of each value's SD."""
    places = _shared([_places(error, 2) if _is_plain(error) else None for error in errors])
    pairs = zip(values, places, strict=True)
    return [number(x) if n is None or abs(x) >= 1e9 else fixed(x, n) for x, n in pairs]


def to_error(value: float, error: float) -> str:
    return to_errors([value], [error])[0]


def fixed(value: float, places: int = 1) -> str:
    return f"{value:z,.{places}f}".replace("-", MINUS) if math.isfinite(value) else number(value)


def whole(value: float) -> str:
    return fixed(value, 0)


def plain(value: float, digits: int = 6) -> str:
    """A number that someone chose, such as a time or a power."""
    return f"{value:.{digits}g}"


def percent(share: float, places: int = 0) -> str:
    return BLANK if math.isnan(share) else f"{share:.{places}%}"


def interval(row: Mapping[str, Any], digits: int = 3, prefix: str = "") -> str:
    """A median and its limits, to the same decimal place."""
    return intervals([row], digits, prefix)[0]


def intervals(
    rows: Iterable[Mapping[str, Any]], digits: int = 3, prefix: str = "", most: int | None = None
) -> list[str]:
    """A table's column. Probabilities, say, need no more than `most` decimals."""
    lines = [[float(row[prefix + key]) for key in ("q50", "q2.5", "q97.5")] for row in rows]
    places = [_interval_places(line, digits) for line in lines]
    places = _shared([min(most if n is None else n, most) for n in places] if most else places)
    return [
        "{} ({} to {})".format(*(number(x, digits) if n is None else fixed(x, n) for x in line))
        for line, n in zip(lines, places, strict=True)
    ]


def _interval_places(line: list[float], digits: int) -> int | None:
    """Enough to show the interval's width, and that a positive lower limit is not 0."""
    _, lower, upper = line
    sizes = [abs(x) for x in line if x and math.isfinite(x)]
    if not sizes or not _is_plain(max(sizes)):
        return None
    width = upper - lower if _is_plain(upper - lower) else max(sizes) / 10
    places = max(min(_places(max(sizes), digits), 2), _places(width, digits - 1))
    if lower > 0:
        places = max(places, min(_places(lower, 1), places + 2))
    return places


def probability(value: float) -> str:
    """Draws cannot show that something is certain."""
    if math.isnan(value):
        return BLANK
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"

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
    scientific = f"{value:.{digits - 1}e}"
    power = int(scientific.partition("e")[2])
    text = f"{value:,.{max(digits - 1 - power, 0)}f}" if -5 < power < 7 else scientific
    return text.replace("-", MINUS)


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
    """A median and its limits, to the same decimal place where that loses nothing."""
    values = [float(row[prefix + key]) for key in ("q50", "q2.5", "q97.5")]
    powers = [math.floor(math.log10(abs(x))) for x in values if x and math.isfinite(x)] or [0]
    places = max(digits - 1 - max(powers), 1 - min(powers) if values[1] > 0 else 0, 0)
    alike = places < 7 and max(powers) < 7 and places + max(powers) < 6
    middle, lower, upper = (fixed(x, places) if alike else number(x, digits) for x in values)
    return f"{middle} ({lower} to {upper})"


def probability(value: float) -> str:
    """Draws cannot show that something is certain."""
    if math.isnan(value):
        return BLANK
    return "> 0.999" if value > 0.999 else "< 0.001" if value < 0.001 else f"{value:.3f}"

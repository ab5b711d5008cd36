"""The terms that link a marker to the event."""

import re
from typing import Literal, cast

from jointdyn.errors import InputError

Kind = Literal["effect", "value", "slope", "area"]
_WHOLE = re.compile(r"\s*value\(\s*(\w+)\.(\w+)\s*\)\s*")


def is_whole(text: str) -> bool:
    """Whether it is like `value(sld.log_growth)`: an effect with its intercept and covariates."""
    return bool(_WHOLE.fullmatch(text))


def parse_term(text: str) -> tuple[Kind, str, str | None]:
    """`cd4.time` is ("effect", "cd4", "time") and `value(cd4)` is ("value", "cd4", None)."""
    if call := re.fullmatch(r"\s*(value|slope|area)\(\s*(\w+)\s*\)\s*", text):
        return cast(Kind, call[1]), call[2], None
    if effect := _WHOLE.fullmatch(text) or re.fullmatch(r"\s*(\w+)\.(\S.*?)\s*", text):
        return "effect", effect[1], effect[2]
    raise InputError(
        f"{text!r} is not an association term. "
        "Write marker.effect, value(marker.effect), value(marker), slope(marker) or area(marker)."
    )

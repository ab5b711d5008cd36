"""The texts of a study that may name a subject or a folder, and their removal."""

import re
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import Any

WITHHELD = "withheld"
# The keys whose texts are expressions over raw columns, wherever a variant may put them.
_EXPRESSION = re.compile(
    r"\.(\w*where|time|start|value|\w+_limit|censored_\w+|status|lower|upper|entry|first_decrease"
    r"|trials|state|entered|ongoing|event\.(causes|times)\..*)$"
)
_USERS_KEYS = re.compile(r"\.(labels|data\.levels|(priors|findings|simulation)\.parameters)\.")
_COMPARES = re.compile(r"""[=<>]|\bin\b%?\s*(c\s*)?[-(\["'.\d]""")

type Change = Callable[[str, str], str]


def rewrite(settings: Any, change: Change, key: str = "") -> Any:
    """Change each text by its dotted key, inside the variants too."""
    if isinstance(settings, dict):
        return {k: rewrite(value, change, f"{key}.{k}") for k, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [rewrite(item, change, key) for item in settings]
    return change(key, settings) if isinstance(settings, str) else settings


def is_expression(key: str) -> bool:
    return bool(_EXPRESSION.search(key)) and not _USERS_KEYS.search(key)


def is_condition(key: str, text: str) -> bool:
    """Only the data can tell `test == "ALB"` from `SUBJID == "1015"`, so either may be an id."""
    return is_expression(key) and bool(_COMPARES.search(text))


def conditions_in(settings: dict[str, Any]) -> list[str]:
    found = []

    def note(key: str, text: str) -> str:
        if is_condition(key, text):
            found.append(text)
        return text

    rewrite(settings, note)
    return found


def table_role(key: str) -> str | None:
    """The table whose path this key gives."""
    found = re.search(r"\.data\.(visits|subjects|episodes)$", key)
    return found[1] if found else None


def file_alone(key: str, text: str) -> str:
    return PurePath(text).name if table_role(key) else text


def withholding(cleared: Collection[str] = ()) -> Change:
    """Removes folders, and every condition but those that the data have `cleared`."""
    return lambda key, text: (
        WITHHELD if is_condition(key, text) and text not in cleared else file_alone(key, text)
    )


def is_private(key: str, value: Any) -> bool:
    return rewrite({key: value}, withholding()) != rewrite({key: value}, lambda _, text: text)

"""A study's settings as aggregate files may hold them."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from jointdyn.study.schema import Study

WITHHELD = "withheld"


def shareable(study: Study) -> dict[str, Any]:
    """The settings as records hold them: with no folder, and no row filter that lists subjects."""
    names_id = re.compile(rf"(?<!\w){re.escape(study.data.id.strip())}(?!\w)", re.IGNORECASE)

    def rewrite(key: str, text: str) -> str:
        lists_ids = key.endswith("_where") and names_id.search(text)
        return WITHHELD if lists_ids else _file_alone(key, text)

    return _rewrite(study.model_dump(), rewrite)


def _file_alone(key: str, text: str) -> str:
    return PurePath(text).name if key.endswith((".data.visits", ".data.subjects")) else text


def _rewrite(settings: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Change each text by its dotted key, inside the variants too."""
    if isinstance(settings, dict):
        return {k: _rewrite(value, change, f"{key}.{k}") for k, value in settings.items()}
    if isinstance(settings, list | tuple):
        return [_rewrite(item, change, key) for item in settings]
    return change(key, settings) if isinstance(settings, str) else settings

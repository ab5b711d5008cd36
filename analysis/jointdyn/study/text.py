"""Bytes to text."""

import math

from charset_normalizer import CharsetMatch, from_bytes

from jointdyn.errors import InputError

_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le"]


def decode(raw: bytes, encoding: str | None = None) -> str:
    if encoding:
        return raw.decode(encoding).removeprefix("\ufeff")
    matches = from_bytes(raw, cp_isolation=_USUAL_ENCODINGS, threshold=math.inf)
    if not matches:
        raise not_text(encoding)
    # The library ranks by how the text looks, and so takes UTF-8 of mixed scripts for cp1252.
    return str(min(matches, key=_rank))


def not_text(encoding: str | None) -> InputError:
    return InputError(
        f"its text is not in {encoding or 'the expected encoding'}. Save it as UTF-8, or name a "
        "data file's encoding in data.encoding, such as cp1252 for SAS's WLATIN1."
    )


def _rank(match: CharsetMatch) -> list[bool]:
    readings = match.could_be_from_charset
    return ["\0" in str(match)[:4], *(name not in readings for name in _USUAL_ENCODINGS)]

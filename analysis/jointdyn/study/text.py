"""Bytes to text."""

import chardet

from jointdyn.errors import InputError

_USUAL_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le", "cp1252"]


def decode(raw: bytes, encoding: str | None = None) -> str:
    codec = (
        encoding
        or chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_USUAL_ENCODINGS)[
            "encoding"
        ]
    )
    try:
        return raw.decode(codec or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise not_text(encoding) from None


def not_text(encoding: str | None) -> InputError:
    return InputError(
        f"its text is not in {encoding or 'the expected encoding'}. Save it as UTF-8, or name a "
        "data file's encoding in data.encoding, such as cp1252 for SAS's WLATIN1."
    )

"""From a mapping to a `Study`, with every fault put in plain words."""

from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from jointdyn.study.labels import Label
from jointdyn.study.messages import nearest, refuse
from jointdyn.study.schema import Study


def validate(mapping: Mapping[str, Any], context: str = "") -> Study:
    try:
        return Study.model_validate(mapping)
    except ValidationError as error:
        problems = [context + _describe(detail) for detail in error.errors()]
    refuse(problems)
    raise AssertionError("a failed validation has a problem")


def _describe(detail: ErrorDetails) -> str:
    location = detail["loc"]
    key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
    match detail["type"]:
        case "extra_forbidden":
            return f"{key}: unknown key. {nearest(str(location[-1]), _keys_at(location[:-1]))}"
        case "missing":
            return f"{key}: this key is required."
        case "less_than_equal" if key == "format_version":
            return f"{key}: this study file needs a newer jointdyn."
        case "model_type" | "dict_type":
            return f"{key}: expected a section of `key: value` lines."
        case "list_type":
            return f"{key}: expected a list, such as [a, b]."
        case "value_error":
            return f"{key}: {detail['msg'].removeprefix('Value error, ')}"
    if (given := detail["input"]) is None:
        return f"{key}: it has no value. Give one, or remove the key."
    shown = f", not {given!r}" if isinstance(given, str | int | float) else ""
    return f"{key}: {detail['msg'].replace('Input should', 'should')}{shown}."


def _keys_at(location: tuple[int | str, ...]) -> list[str]:
    section: type[BaseModel] = Label if location[:1] == ("labels",) else Study
    for piece in location:
        if isinstance(piece, str) and piece in section.model_fields:
            section = next(_sections_in(section.model_fields[piece].annotation), section)
    return [key for key, field in section.model_fields.items() if not field.exclude]


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections_in(argument)

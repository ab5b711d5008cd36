"""The `scenarios` section: departures from the primary model, one at a time."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from jointdyn.errors import InputError
from jointdyn.study.conditions import is_private, rewrite, withholding
from jointdyn.study.messages import listing, refuse
from jointdyn.study.schema import Study
from jointdyn.study.source import TABLES
from jointdyn.study.validation import FOLDER_NAME, unsupported
from jointdyn.study.variants import MAX_FITS, Changes, fits, label_of, override, primary_fit

PRIMARY = "primary"
_OF_A_FIT = (
    *("seed", "data", "markers", "event", "effects", "approach"),
    *("time_scale", "priors", "sampler", "findings", "forecast"),
)
# A name made from such a value would show a folder, or the subjects that a filter lists.
_PRIVATE = tuple(f"data.{role}{end}" for role in TABLES for end in ("", "_where"))


@dataclass(frozen=True)
class Scenario:
    changes: Changes
    study: Study

    @property
    def in_words(self) -> str:
        """As typed, so it may name subjects."""
        return _written(self.changes)[1:-1]

    def in_shareable_words(self, cleared: Collection[str]) -> str:
        return _written(rewrite(self.changes, withholding(cleared)))[1:-1]


def scenarios(study: Study) -> dict[str, Scenario]:
    """By name. A listed value that the primary model already has is no scenario."""
    if not study.scenarios:
        return {}
    primary = fits(study)[primary_fit(study)]
    found: dict[str, Scenario] = {}
    for key, entry in study.scenarios.items():
        for name, changes in _entries(key, entry):
            changed = override(primary, changes, f"scenario {name}: ", "scenarios")
            if changed == primary and isinstance(entry, list):
                continue
            if not FOLDER_NAME.fullmatch(name) or name.casefold() in map(
                str.casefold, (PRIMARY, *found)
            ):
                raise InputError(
                    f"scenarios: {name!r} cannot name a folder, or is taken. Give the scenario a "
                    "name of letters, digits and _, as in `name: {key: value}`."
                )
            refuse(f"scenario {name}: {problem}" for problem in _problems(primary, changed))
            found[name] = Scenario(changes, changed)
            if len(found) > MAX_FITS:
                raise InputError(f"scenarios: there are more than {MAX_FITS}. Split the study.")
    return found


def every_fit(study: Study) -> dict[str, Study]:
    """The variants and the scenarios, as a message would name them."""
    variants = {f"variant {name}": fit for name, fit in fits(study).items()}
    return variants | {f"scenario {name}": one.study for name, one in scenarios(study).items()}


def _entries(key: str, entry: Any) -> list[tuple[str, Changes]]:
    if entry and isinstance(entry, dict):
        return [(key, entry)]
    if not (entry and isinstance(entry, list)):
        raise InputError(
            f"scenarios: {key} must be a key with a list of values, as in `viral.knots: [2, 4]`, "
            "or a name with the keys that it changes, as in `name: {key: value}`."
        )
    if key in _PRIVATE or any(isinstance(value, dict) for value in entry):
        raise InputError(
            f"scenarios: a value of {key} cannot name a scenario. Give each one a name, as in "
            f"`name: {{{key}: value}}`."
        )
    return [
        (f"{label_of(key)}-{place if is_private(key, value) else label_of(value)}", {key: value})
        for place, value in enumerate(entry, 1)
    ]


def _problems(primary: Study, changed: Study) -> Iterator[str]:
    yield from unsupported(changed)
    for key in Study.model_fields:
        if key not in _OF_A_FIT and getattr(changed, key) != getattr(primary, key):
            yield f"{key} has no bearing on a scenario. Vary a key under {listing(_OF_A_FIT)}."


def _written(value: Any) -> str:
    """As a study file has it on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_written, value)) + "]"
    return "null" if value is None else str(value)

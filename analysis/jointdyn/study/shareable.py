"""A study's settings as aggregate files may hold them."""

from collections.abc import Collection
from typing import Any

from jointdyn.features.scenarios.section import scenarios
from jointdyn.study.conditions import Change, file_alone, rewrite, withholding
from jointdyn.study.schema import Study
from jointdyn.study.variants import axis, primary_fit


def shareable(study: Study, cleared: Collection[str] = ()) -> dict[str, Any]:
    """The settings with no folder, and no condition that might name a subject.

    `cleared` are conditions that the data have shown to name nobody.
    """
    return rewritten(study, file_alone if study.data.is_simulated else withholding(cleared))


def rewritten(study: Study, change: Change) -> dict[str, Any]:
    """The settings with their texts changed. Every fit and scenario keeps its name."""
    settings = study.model_dump()
    for key, values in study.variants.items():
        if rewrite({key: values}, change) != {key: values}:
            settings["variants"][key] = dict(axis(key, values))
    if study.primary:
        settings["primary"] = primary_fit(study)
    if rewrite(study.scenarios, change) != study.scenarios:
        settings["scenarios"] = {name: one.changes for name, one in scenarios(study).items()}
    return rewrite(settings, change)

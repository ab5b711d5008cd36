"""The step that stops a simulation study whose fits cannot suit its trials, before any batch."""

from pathlib import Path

from jointdyn.preflight import check_generating_models
from jointdyn.study.schema import Study


def check(study: Study, out: Path) -> None:
    check_generating_models(study)

"""How a fit that is not the joint one departs from it."""

from typing import Any

from jointdyn.report.templates import Macros
from jointdyn.report.text import Html
from jointdyn.shipped import shipped
from jointdyn.study.schema import Study


def approach_in_words(model: Study, facts: dict[str, Any]) -> Html:
    return Macros(shipped("reports"), "model", {}).approach(model, facts)

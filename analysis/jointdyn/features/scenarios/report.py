"""What the scenarios' template needs besides their table."""

from typing import Any

from jointdyn.features.scenarios.names import with_labels
from jointdyn.features.scenarios.section import PRIMARY, scenarios
from jointdyn.report.page import Report
from jointdyn.report.templates import Macros
from jointdyn.study.schema import Study


def scenario_sections(report: Report) -> Macros:
    stated = scenarios(report.study)
    # The first finished fit under each approach that is not the primary one's, with its facts.
    approaches: dict[str, tuple[Study, Any]] = {}
    for name, scenario in stated.items():
        stored, model = report.json(f"scenarios/{name}/model.json"), scenario.study
        if stored and model.approach != report.model.approach:
            approaches.setdefault(model.approach, (model, stored["facts"]))
    return report.template(
        "features/scenarios/report",
        all=with_labels(report.study, report.read("tables/scenarios.csv")),
        stated=stated,
        approaches=approaches.values(),
        PRIMARY=PRIMARY,
    )

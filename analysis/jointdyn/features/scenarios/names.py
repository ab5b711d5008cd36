"""A conclusion's name in the table, and in a reader's words."""

from typing import Any

import pandas as pd

from jointdyn.assessment.wording import finding_name
from jointdyn.features.scenarios.section import scenarios
from jointdyn.study.labels import Labels
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit


def plain_name(model: Study, finding: Any) -> str:
    return finding_name(model.model_copy(update={"labels": Labels()}), finding)


def with_labels(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    if "term" not in table:
        return table
    models, names = {name: x.study for name, x in scenarios(study).items()}, {}
    for _, row in table.dropna(subset="term").drop_duplicates("conclusion").iterrows():
        model = models.get(row["scenario"]) or fits(study)[primary_fit(study)]
        conclusion = row["conclusion"]
        names[conclusion] = conclusion.replace(plain_name(model, row), finding_name(model, row))
    return table.assign(conclusion=table["conclusion"].replace(names))

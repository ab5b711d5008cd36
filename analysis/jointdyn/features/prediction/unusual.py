"""Why a prediction lies outside what the fitted trial can speak for."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointdyn.data.paths import every_value
from jointdyn.model.joint import JointModel
from jointdyn.model.tensors import Array

UNCHECKED = "not checked against the trial's ranges, which a fit of jointdyn 0.2.0 lacks"
_HISTORY = "the measurements are far outside the fitted trial, so check their units and times"
# Without ranges, a landmark beyond this many of the model's time scales is still surely outside.
_FURTHEST = 5

type Mark = tuple[Array, str]


def follow_up_end(model: JointModel) -> float:
    return model.facts["ranges"]["follow_up"][1] if "ranges" in model.facts else np.inf


def marked(
    model: JointModel, covariates: pd.DataFrame, subjects: pd.DataFrame, *curves: pd.DataFrame
) -> list[pd.DataFrame]:
    """Each table with `unusual` and `reason`. A subject is unusual if any of their rows is."""
    own = [(subjects["unusual"].to_numpy(), _HISTORY)]
    own += _outside(model, covariates, subjects["landmark"].to_numpy())
    end, unit = follow_up_end(model), model.study.data.time_unit
    too_late = f"times after {unit} {end:g} are past the trial's follow-up"
    tables, any_late = [], np.zeros(len(subjects), bool)
    for table in curves:
        if len(table):
            subject = pd.Index(subjects["id"]).get_indexer(table["id"])
            late = table["time"].to_numpy() > end * (1 + 1e-9)
            any_late[subject[late]] = True
            marks = [(applies[subject], reason) for applies, reason in own]
            table = _with_reasons(model, table, [*marks, (late, too_late)])
        tables.append(table)
    return [_with_reasons(model, subjects, [*own, (any_late, too_late)]), *tables]


def _outside(model: JointModel, covariates: pd.DataFrame, landmarks: Array) -> Iterator[Mark]:
    if "ranges" not in model.facts:
        yield landmarks > _FURTHEST * model.time_scale, "the landmark is far past any follow-up"
        return
    ranges, unit = model.facts["ranges"], model.study.data.time_unit
    centres = {x.column: x.numbers(covariates) == 0 for x in model.centres}
    for name, is_new in centres.items():
        yield is_new, f"the fit has no effect for this {name}, so it is taken as a new one"
    for name, known in ranges["covariates"].items():
        if name in covariates and name not in centres:
            (low, high), values = known["ends"], every_value(covariates, [name])[name]
            outside = (values < low) | (values > high)
            why = f"{name} is outside the trial's range, about {low:g} to {high:g}"
            if known["two_valued"]:
                outside, why = ~values.isin([low, high]), f"{name} is not {low:g} or {high:g}"
            yield outside.groupby(level=0).any().to_numpy(), why
    first, last = ranges["follow_up"]
    yield (
        (landmarks < first) | (landmarks > last),
        f"the landmark is outside the trial's follow-up, about {unit} {first:g} to {last:g}",
    )


def _with_reasons(model: JointModel, table: pd.DataFrame, marks: list[Mark]) -> pd.DataFrame:
    reasons = np.full(len(table), "", object)
    for applies, reason in marks:
        reasons[applies] += f"; {reason}"
    unusual = reasons != ""
    if "ranges" not in model.facts:
        reasons += f"; {UNCHECKED}"
    return table.assign(unusual=unusual, reason=[text.removeprefix("; ") for text in reasons])

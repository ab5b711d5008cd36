"""Hazard ratios that change with time, each as one curve."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.assessment.draws import Fitted, evenly
from jointdyn.assessment.parameters import change_of
from jointdyn.assessment.tables import stack
from jointdyn.data.paths import every_value
from jointdyn.inference.diagnostics import bands
from jointdyn.model.predictor import Predictor
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Arrays
from jointdyn.study.formulas import crossed_with_time

_SUBJECTS = 300


def ratios_over_time(fitted: Fitted) -> pd.DataFrame:
    """The log ratio is averaged over the subjects' other covariates, at typical markers."""
    tables = []
    for cause in fitted.model.causes:
        for predictor in cause.predictors().values():
            if not any(columns.coding.nodes for columns in predictor.formulas):
                continue
            times = fitted.event_grid()
            rows = fitted.crossed(evenly(len(fitted.trial), _SUBJECTS), times)
            for about, columns in (
                *_covariates(fitted, predictor, rows),
                *_links(fitted, predictor, rows),
            ):
                draws = about["per"] * sum(
                    np.outer(fitted.fit.draws(name), x.reshape(-1, len(times)).mean(axis=0))
                    for name, x in columns.items()
                )
                found = bands(np.exp(draws.clip(max=700))) | {"p_above_1": (draws > 0).mean(axis=0)}
                tables.append(pd.DataFrame({"cause": cause.name} | about | {"time": times} | found))
    return stack(tables)


type _Curves = Iterator[tuple[dict[str, Any], Arrays]]


def _links(fitted: Fitted, predictor: Predictor, rows: Rows) -> _Curves:
    columns = predictor.multipliers(rows)
    for feature in predictor.features.values():
        own = [one for one in predictor.coefficients if one.feature is feature]
        if own[0].columns and own[0].columns.coding.nodes:
            change = change_of(fitted.model, feature.label, feature, own[0].columns)
            about = {"term": feature.label, "kind": "association"} | change
            yield about, {one.key: columns[one.key] for one in own}


def _covariates(fitted: Fitted, predictor: Predictor, rows: Rows) -> _Curves:
    """Each level against the first, or a number against itself less 1."""
    coding = predictor.covariates.columns.coding
    typical = {one.key: one.feature.centre for one in predictor.coefficients}

    def at(name: str, value: Any) -> Arrays:
        table = rows.covariates.assign(**{name: value})
        columns = predictor.multipliers(replace(rows, covariates=table))
        return {key: x * typical.get(key, 1) for key, x in columns.items()}

    for name in crossed_with_time(coding.formula):
        column = every_value(fitted.trial.covariates, [name])[name]
        first, *others = levels = column.drop_duplicates().sort_values().tolist()
        is_factor = any(x.replace("`", "") in (name, f"C({name})") for x in coding.levels)
        if is_factor or column.dtype == "category":
            against = {"per": 1.0, "change": "level", "against": str(first)}
            pairs = [({"term": f"{name}[{x}]"} | against, first, x) for x in others]
        else:
            own = 0.0 if levels == [0, 1] else rows.covariates[name].to_numpy()
            pairs = [({"term": name, "per": 1.0, "change": "rise", "rise": 1.0}, own, own + 1)]
        for about, before, after in pairs:
            old, new = at(name, before), at(name, after)
            yield about | {"kind": "covariate"}, {key: new[key] - old[key] for key in new}

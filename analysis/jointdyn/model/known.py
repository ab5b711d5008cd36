"""Covariate markers that a fit takes as known: as measured, or as a first step estimated them.

What is known of each subject travels in extra columns of `Trial.covariates`, so that it follows
the subject into any `Rows`, and never into the stored model, which is not patient-level.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from jointdyn.data.observed import count_sources, series_of
from jointdyn.data.trial import Trial
from jointdyn.model.effects import SD, Effects
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree, numeric
from jointdyn.study.parts import Marker


def column(kind: str, label: str) -> str:
    """No formula can name a column that holds a backtick, so none of the user's is like this."""
    return f"`{kind} {label}"


def is_known(name: str) -> bool:
    return name.startswith("`")


class KnownCurve(Curve):
    def __init__(self, context: Context, marker: Marker) -> None:
        super().__init__(marker)
        self.declare(context, {})
        self.effects, self.depends_on = [], []

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return design["value"]


class ObservedCurve(KnownCurve):
    def __init__(self, context: Context, marker: Marker, used_by: list[str]) -> None:
        super().__init__(context, marker)
        self.column = column("series", self.name)
        context.fact(f"{self.name}.sources", lambda trial: count_sources(trial, self.name, used_by))

    def attach(self, trial: Trial) -> Trial:
        if self.column in trial.covariates:
            return trial
        series = series_of(trial, self.name, self.centre)
        return replace(trial, covariates=trial.covariates.assign(**{self.column: series}))

    def design(self, rows: Rows) -> Tree:
        values, (owners, series) = np.empty(len(rows)), pd.factorize(rows.covariates[self.column])
        for owner, own in pd.Series(owners).groupby(owners).indices.items():
            values[own] = series[owner].at(rows.time[own])
        return {"value": values}


class EstimatedCurve(KnownCurve):
    """`first` is the marker's curve in the first step, whose `parameters` are not this fit's."""

    def __init__(self, context: Context, marker: Marker) -> None:
        super().__init__(context, marker)
        apart = replace(context, parameters=[], constants={})
        self.first = marker.curve
        self.first.declare(apart, {})
        self.breaks = self.first.breaks
        self.first_effects = [*self.first.effects, *marker.family.effects]
        self.law = Effects(apart, self.first_effects, [marker], correlated=False)
        self.parameters = apart.parameters

    def design(self, rows: Rows) -> Tree:
        return {"value": self.at_means(self.first.design, self.first.value, rows)}

    def at_means(
        self, design: Callable[[Rows], Tree], value: Callable[..., Tensor], rows: Rows
    ) -> Array:
        """A part of the first step, at the posterior means of its parameters and effects."""
        if not len(rows):
            return np.zeros(0)
        table, p = rows.covariates, self._means(rows.covariates)
        b = {label: table[column("effect", label)].to_numpy() for label in self.law.labels}
        return numeric(value)(p, b, design(replace(rows, subject=np.arange(len(rows)))))

    def effect_sd(self, trial: Trial, label: str) -> float:
        """The posterior mean of an effect's SD between subjects."""
        return float(self._means(trial.covariates)[SD][self.law.labels.index(label)])

    def _means(self, table: pd.DataFrame) -> Arrays:
        p = {}
        for parameter in self.parameters:
            means = np.array([table[column("mean", label)].iloc[0] for label in parameter.labels])
            p[parameter.key] = means[0] if parameter.is_scalar else means
        self.law.pool(p)
        return p

"""Subjects in groups: strata, with a baseline each, and centres, with an effect each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.data.coarse import CROWD
from jointdyn.data.coding import grouped
from jointdyn.data.trial import Trial
from jointdyn.model.parameters import SD, Context
from jointdyn.model.part import Fitted, Named, Part
from jointdyn.model.special import pooled
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
from jointdyn.study.priors import law

# Facts that are not learnt: that subjects may be of new centres, and that small ones count as new.
NEW_CENTRES, SMALL_WITHHELD = "new_centres", "small_centres_withheld"
_MOST_WHITENED = 40


class Groups:
    """The combinations of these columns' levels that the fitted trial has."""

    def __init__(self, context: Context, columns: Sequence[str]) -> None:
        def learn(trial: Trial) -> dict[str, list[Any]]:
            group, labels = grouped(trial.covariates, columns)
            return {"labels": labels, "sizes": np.bincount(group).tolist()}

        facts = context.fact(f"groups of {', '.join(columns)}", learn)
        self.columns, self.labels, self.sizes = columns, facts["labels"], np.array(facts["sizes"])

    def places(self, covariates: pd.DataFrame) -> Array:
        """Each row's group, or -1 for one that is new."""
        group, labels = grouped(covariates, self.columns)
        return pd.Index(self.labels).get_indexer(pd.Index(labels))[group]


class Centres(Part):
    """An intercept for each level of a column, normal with mean 0. It belongs to the population.

    Its owner sets `intercepts`, the keys that a shift of every centre could stand in for, and any
    `carrier`: the subject's effect that adds to the same sum.
    """

    def __init__(
        self, context: Context, prefix: str, column: str, scale: float, variance: float
    ) -> None:
        """`scale` is the prior's, and `variance` roughly that of one subject's word on it."""
        self.groups, self.column, self.variance = Groups(context, [column]), column, variance
        self.key, self.sd = f"{prefix}effect({column})", f"{prefix}sd({column})"
        self.intercepts: list[str] = []
        self.carrier: str | None = None
        self._effects = lambda: [effect.label for effect in context.effects]
        self.is_small = self.groups.sizes < CROWD
        self.is_unknown = self.is_small & bool(context.facts.get(SMALL_WITHHELD))
        # A new centre's effect is one more of its subject's own, over the SD.
        self.own_effect = f"{self.key} if new" if context.facts.get(NEW_CENTRES) else None
        context.scalar(self.sd, law("half_normal", scale), "deviation", 0.3 * scale)
        labels = [f"{self.key}[{at}]" for at in range(len(self.groups.labels))]
        priors, few = [law("normal", 0, 1)] * len(labels), len(labels) <= _MOST_WHITENED
        context.vector(self.key, labels, priors, "other", 0, exchangeable=True, is_whitened=few)
        context.centres.append(self)

    def straighten(self, p: Tensors) -> Tensor:
        """Large centres are moved by their effects, and small ones by those over the SD."""
        sizes, sd = self.groups.sizes, p[self.sd]
        between = p[SD][self._effects().index(self.carrier)] ** 2 if self.carrier else 0
        weights, hold = sizes / sizes.sum(), sd**2 * sizes.sum() / (self.variance + between)
        p[self.key], log_jacobian = pooled(p[self.key], pt.constant(weights), hold)
        for key in self.intercepts:
            p[key] = p[key] - sd * (weights * p[self.key]).sum()
        return log_jacobian

    def settle(self, p: Tensors) -> None:
        p[self.key] = p[self.key] * p[self.sd]

    def numbers(self, covariates: pd.DataFrame) -> Array:
        """Centres count from 1. Number 0 is a new one, whose effect is 0 unless it has its own."""
        place = self.groups.places(covariates)
        return np.where(self.is_unknown[place], 0, place + 1)

    def design(self, covariates: pd.DataFrame, subject: Array) -> Arrays:
        design = {f"{self.key}:centre": self.numbers(covariates)}
        return design | ({f"{self.key}:subject": subject} if self.own_effect else {})

    def value(self, p: Tensors, b: Tensors, design: Tensors) -> Tensor:
        centre = design[f"{self.key}:centre"]
        known = pt.concatenate([np.zeros(1), p[self.key]])[centre]
        if self.own_effect not in b:
            return known
        own = b[str(self.own_effect)][design[f"{self.key}:subject"]]
        return known + pt.eq(centre, 0) * p[self.sd] * own

    def departures(self, p: Tensors, design: Tensors) -> Tensor:
        """Each row's centre against the average subject's, which the intercept stands for."""
        sizes = self.groups.sizes
        return self.value(p, {}, design) - (sizes / sizes.sum() * p[self.key]).sum()

    def take_stated(self, stated: dict[str, float]) -> Named:
        """Only the SD is stated. Each simulated trial draws its own centres."""
        return {self.key: np.zeros(len(self.groups.labels))}

    def tables(self, fitted: Fitted, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
        """The effect of a centre of a few subjects would tell of them, so it is left out."""
        columns = {
            "parameter": self.sd,
            "centre": self.groups.labels,
            "subjects": self.groups.sizes,
        }
        table = pd.DataFrame(columns | fitted.bands(fitted.all_values[self.key]))
        return {"centres": table[~self.is_small]}

    def test_quantities(self, values: Arrays) -> Arrays:
        return {f"{self.key}[{at}]": values[self.key][:, at] for at in (0, -1)}

"""The model's own functions on NumPy arrays, for one draw of the population values at a time.

`p` is that draw, and `effects` has a row for each of `model.effect_labels` and a column a subject.
A call costs about half a millisecond plus its arithmetic, so stack many rows into one design.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from jointdyn.model.families.base import Family
from jointdyn.model.joint import JointModel
from jointdyn.model.part import Term
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors, Tree, numeric


@dataclass(frozen=True)
class Measurements:
    """The law of a marker's measurements at some rows, given the effects, before any limit.

    Only `record` and `shares` know of zeros that the family models apart.
    """

    family: Family
    p: Arrays  # with the family's values by row
    mean: Array
    log_u: Array
    _log_cdf: Callable[..., Array]

    def expected(self) -> Array:
        return self.family.expected(self.mean, self.p)

    def draw(self, rng: np.random.Generator, copies: int | None = None) -> Array:
        mean = self.mean if copies is None else np.tile(self.mean, (copies, 1))
        return self.family.draw(rng, self.p, mean, self.log_u)

    def record(self, rng: np.random.Generator) -> Array:
        return self.family.record(rng, self.p, self.mean, self.log_u)

    def shares(self) -> Arrays:
        return self.family.shares(self.mean, self.p)

    def cdf(self, value: Array) -> Array:
        return np.exp(self._log_cdf(self.p, value, self.mean, self.log_u))


class Evaluator:
    def __init__(self, model: JointModel) -> None:
        self.model = model
        self._curves = {name: self.of(marker.curve.value) for name, marker in model.markers.items()}
        self._by_row = {name: self.of(m.family.by_row) for name, m in model.markers.items()}
        self._log_cdfs = {
            name: numeric(marker.family.log_cdf) for name, marker in model.markers.items()
        }
        self._log_survivals = [self.of(cause.log_survival) for cause in model.causes]
        self._log_hazards = [self.of(cause.log_hazard) for cause in model.causes]
        self._terms = numeric(self._flat_terms)
        self._entry_terms = numeric(lambda p, data: _pairs(model.entry_terms(p, data)))
        self.effects_log_density = numeric(model.effects_log_density)

    def of(self, function: Callable[[Tensors, Tensors, Tree], Tree]) -> Callable[..., Tree]:
        """Any part's function of (p, b, design), as one of (p, effects, design) on arrays."""
        return numeric(partial(self._with_labels, function))

    def _with_labels(
        self, function: Callable[..., Tree], p: Tensors, effects: Tensor, design: Tree
    ) -> Tree:
        return function(p, self.model.by_label(effects), design)

    def curve(self, marker: str, p: Arrays, effects: Array, design: Tree) -> Array:
        """The error-free course on the modelled scale, for `markers[marker].curve.design`."""
        return self._curves[marker](p, effects, design)

    def _log_u(self, marker: str, effects: Array, design: Tree) -> Array:
        label = self.model.markers[marker].tail_effect
        if label is None:
            return np.zeros(())
        return effects[self.model.effect_labels.index(label), design["subject"]]

    def log_cdf(self, marker: str, p: Arrays, value: Array, mean: Array, log_u: Array) -> Array:
        """Log P(a continuous measurement <= value). The three arrays are vectors or scalars."""
        return self._log_cdfs[marker](p, value, mean, log_u)

    def measurements(self, marker: str, p: Arrays, effects: Array, design: Tree) -> Measurements:
        """For `markers[marker].design`."""
        by_row = self._by_row[marker](p, effects, design["family"]) if design["family"] else {}
        return Measurements(
            self.model.markers[marker].family,
            p | by_row,
            self.curve(marker, p, effects, design["design"]),
            self._log_u(marker, effects, design["design"]),
            self._log_cdfs[marker],
        )

    def draw_effects(self, rng: np.random.Generator, p: Arrays, covariates: pd.DataFrame) -> Array:
        """For a new subject at each row."""
        law, subjects = self.model.effects, len(covariates)
        standard = rng.standard_normal((len(law.labels), subjects))
        normal = law.from_standard(p, standard, law.groups(covariates))
        tails = [marker.family.draw_log_u(rng, p, subjects) for marker in self.model.tailed]
        return np.vstack([normal, *tails])

    def log_survivals(self, p: Arrays, effects: Array, designs: Tree) -> Array:
        """Minus each cause's cumulative hazard (cause, row), for `event.survival_designs`."""
        pairs = zip(self._log_survivals, designs, strict=True)
        return np.stack([function(p, effects, design) for function, design in pairs])

    def log_survival(self, cause: int, p: Arrays, effects: Array, design: Tree) -> Array:
        """For `causes[cause].survival_design`."""
        return self._log_survivals[cause](p, effects, design)

    def log_hazard(self, cause: int, p: Arrays, effects: Array, design: Tree) -> Array:
        """For `causes[cause].hazard_design`."""
        return self._log_hazards[cause](p, effects, design)

    def _flat_terms(self, p: Tensors, effects: Tensor, data: Tree) -> Tree:
        return [_pairs(terms) for terms in self.model.terms(p, effects, data).values()]

    def log_likelihoods(self, p: Arrays, effects: Array, data: Tree) -> Array:
        """Given the effects, by factor in `data` and subject; without `entry_correction`.

        A t marker's factor includes the ratio of log u's law to the normal that
        `effects_log_density` gives it, so the two add up to the joint density.
        """
        return np.stack(
            [_total(pairs, effects.shape[1]) for pairs in self._terms(p, effects, data)]
        )

    def entry_correction(self, p: Arrays, data: Tree, subjects: int) -> Array:
        if "entry" not in data:
            return np.zeros(subjects)
        return _total(self._entry_terms(p, {"entry": data["entry"]}), subjects)


def _pairs(terms: list[Term]) -> Tree:
    return [(term.subject, term.values) for term in terms]


def _total(pairs: Tree, subjects: int) -> Array:
    return np.sum([np.bincount(index, values, subjects) for index, values in pairs], axis=0)

"""The subjects' random effects and their covariance."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pytensor.tensor as pt

from jointdyn.errors import InputError
from jointdyn.model.parameters import SD, Context
from jointdyn.model.part import Effect, Named, Part
from jointdyn.model.regression import Columns
from jointdyn.model.special import log_normal_density
from jointdyn.model.tensors import Array, Arrays, Tensor, Tensors
from jointdyn.study.parts import Marker
from jointdyn.study.priors import law

CORRELATION, ROOT = "effects.correlation", "effects.correlation_root"
LEVEL_SD = "effects.sd_by_level"


class Effects(Part):
    """Normal with mean zero. The LKJ prior is beta laws on (partial correlation + 1) / 2.

    `p[SD]` has an entry an effect. Where SDs differ between the levels of a factor, it is their
    root mean square, and subjects with the same level of every such factor form a group.
    """

    def __init__(
        self,
        context: Context,
        effects: list[Effect],
        markers: Sequence[Marker],
        *,
        correlated: bool,
    ) -> None:
        self.labels = [effect.label for effect in effects]
        self.sd_names = [f"{effect.marker}.sd({effect.name})" for effect in effects]
        by_name = {marker.name: marker for marker in markers}
        by = [_factor(by_name[x.marker], x.name) if x.marker in by_name else None for x in effects]
        self._declare_sds(context, effects, by)

        apart = {marker.name for marker in markers if marker.effects == "independent"}
        # A frailty that was correlated with a marker's effects would stand for an association.
        apart |= {effect.marker for effect in effects} - by_name.keys()
        blocks = [x.label if x.marker in apart else "" if correlated else x.marker for x in effects]
        size = len(effects)
        self.pairs = [(i, j) for i in range(size) for j in range(i) if blocks[i] == blocks[j]]
        # How far a partial correlation's beta shape exceeds the LKJ shape.
        self.extra_shape = [(blocks[j:].count(blocks[j]) - 2) / 2 for _, j in self.pairs]
        if self.pairs:
            names = [_correlation_label(effects[j], effects[i]) for i, j in self.pairs]
            declared = context.vector(
                CORRELATION, names, [law("lkj", 2)] * len(names), "correlation", 0.5
            )
            stated = {
                (blocks[j], prior)
                for (_, j), prior in zip(self.pairs, declared.priors, strict=True)
            }
            if len(stated) > len(dict(stated)):
                raise InputError(
                    "priors.parameters: an lkj prior is on a whole correlation matrix. "
                    "Name all of its entries, as in `*corr(*`."
                )
            declared.prior_on.update(dict.fromkeys(names, "the correlation matrix"))

    def _declare_sds(self, context: Context, effects: list[Effect], by: list[str | None]) -> None:
        self.factors = {x: Columns(context, f"effects.by {x}", f"0 + {x}") for x in by if x}
        self._sizes = [len(columns.names) for columns in self.factors.values()]
        self.group_count = math.prod(self._sizes)
        in_group = np.indices(self._sizes).reshape(len(self._sizes), self.group_count)
        level = dict(zip(self.factors, in_group, strict=True))
        names: list[str] = []
        self.level_names: dict[str, list[str]] = {}  # by the name of each pooled SD
        owners, places = [], []
        for at, (factor, name) in enumerate(zip(by, self.sd_names, strict=True)):
            own = [f"{name[:-1]} | {x})" for x in self.factors[factor].names] if factor else [name]
            places.append(len(names) + level.get(factor or "", np.zeros(self.group_count, int)))
            self.level_names |= {name: own} if factor else {}
            names += own
            owners += [at] * len(own)
        if not effects:
            return
        self._places = np.array(places)  # among the declared SDs, by effect and group
        self._averaging = np.eye(len(effects))[owners] / np.bincount(owners)
        scales = np.array([effects[at].prior_scale for at in owners])
        priors = [law("half_normal", scale) for scale in scales]
        context.vector(LEVEL_SD if self.factors else SD, names, priors, "deviation", 0.4 * scales)

    def groups(self, covariates: pd.DataFrame) -> Array:
        """Each row's group."""
        group = np.zeros(len(covariates), int)
        for columns, size in zip(self.factors.values(), self._sizes, strict=True):
            group = group * size + columns.coding.matrix(covariates).argmax(axis=1)
        return group

    def sds(self, p: Tensors) -> Tensor:
        """By effect and group. Like `pool`, it takes arrays too."""
        return p[LEVEL_SD][self._places] if self.factors else p[SD][:, None]

    def pool(self, p: Tensors) -> None:
        if self.factors:
            p[SD] = (p[LEVEL_SD] ** 2 @ self._averaging) ** 0.5

    def from_standard(self, p: Arrays, standard: Array, group: Array) -> Array:
        """The effects that independent standard normals stand for, a column a subject."""
        return self.sds(p)[:, group] * (p[ROOT] @ standard)

    def straighten(self, p: Tensors) -> Tensor:
        self.pool(p)  # An event's own `straighten` reads it.
        return 0.0

    def quantities(self, p: Tensors) -> Tensors:
        return {name: p[SD][self.sd_names.index(name)] for name in self.level_names}

    def take_stated(self, stated: dict[str, float]) -> Named:
        """A level whose own SD is not stated has the effect's."""
        for name in self.level_names.keys() & stated.keys():
            common = stated.pop(name)
            for label in self.level_names[name]:
                stated.setdefault(label, common)
        return {}

    def _lower_triangle(self, entries: Tensor) -> Tensor:
        size = len(self.labels)
        placement = np.zeros((len(self.pairs), size * size))
        placement[np.arange(len(self.pairs)), [i * size + j for i, j in self.pairs]] = 1
        return pt.dot(entries, placement).reshape((size, size))

    def settle(self, p: Tensors) -> None:
        size = len(self.labels)
        self.pool(p)
        if not size:
            return
        if not self.pairs:
            p[ROOT] = pt.constant(np.eye(size))
            return
        partial = self._lower_triangle(2 * p[CORRELATION] - 1)
        log_left = pt.dot(pt.log1p(-partial * partial), np.triu(np.full((size, size), 0.5), 1))
        p[ROOT] = (partial + np.eye(size)) * pt.exp(log_left)
        rows, columns = np.array(self.pairs).T
        p[CORRELATION] = (p[ROOT][rows] * p[ROOT][columns]).sum(axis=-1)

    def axes(self, p: Tensors, labels: Sequence[str]) -> Tensor:
        """Orthonormal columns: the directions of the standard normals that move these effects."""
        found: list[Tensor] = []
        for label in labels:
            row = p[ROOT][self.labels.index(label)]
            for earlier in found:
                row -= (row * earlier).sum() * earlier
            found.append(row / pt.sqrt((row * row).sum()))
        return pt.stack(found, axis=1)

    def completed(self, reported: Arrays, leading: tuple[int, ...]) -> Arrays:
        """With what `settle` derives, from reported values with these leading axes."""
        size, p = len(self.labels), dict(reported)
        self.pool(p)
        p.setdefault(SD, np.zeros((*leading, 0)))
        correlations = p.get(CORRELATION, p[SD][..., :0])
        matrix = np.broadcast_to(np.eye(size), (*correlations.shape[:-1], size, size)).copy()
        for at, (i, j) in enumerate(self.pairs):
            matrix[..., i, j] = matrix[..., j, i] = correlations[..., at]
        return p | {ROOT: np.linalg.cholesky(matrix)}


def _factor(marker: Marker, effect: str) -> str | None:
    """The formula of the factor whose levels have an SD each for this effect."""
    formulas = {key.replace(" ", ""): formula for key, formula in marker.sd_formulas.items()}
    return formulas.get("sd_by") or formulas.get(f"sd_by.{effect}".replace(" ", ""))


def _correlation_label(first: Effect, second: Effect) -> str:
    if first.marker == second.marker:
        return f"{first.marker}.corr({first.name}, {second.name})"
    return f"corr({first.label}, {second.label})"


def normal_log_density(inverse_root: Tensor, effects: Tensor) -> Tensor:
    """For each column of `effects`, given the inverse of the covariance's Cholesky factor."""
    white = pt.dot(inverse_root, effects)
    return log_normal_density(white).sum(axis=0) + pt.log(pt.diagonal(inverse_root)).sum()

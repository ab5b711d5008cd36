"""What an event takes from the markers: a random effect, or a feature of a marker's course."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from scipy import special

from jointdyn.data.paths import change_times, changing
from jointdyn.data.quadrature import feature_points
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model import variation
from jointdyn.model.effects import SD
from jointdyn.model.known import EstimatedCurve
from jointdyn.model.means.base import Curve
from jointdyn.model.parameters import Context
from jointdyn.model.part import Effect
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Tensor, Tensors, Tree
from jointdyn.study.association import (
    Association,
    Link,
    Transform,
    needs_positive,
    spelt,
    tight,
    transformed,
)
from jointdyn.study.formulas import formula_names

# A normal course can fall below 0, so a logarithm or root takes at least this share of its spread.
_FLOOR_SHARE = 0.01
_NEAR = special.ndtri(np.linspace(0.02, 0.98, 25)) / 2


class Feature:
    label: str
    depends_on: list[str]
    centre = 0.0
    spread: float  # a large difference between subjects, for the coefficient's default prior
    varies_in_time = False
    breaks: Sequence[float] = ()

    @property
    def factors(self) -> list["Feature"]:
        return [self]

    def narrowing(self, trial: Trial) -> float:
        """The share of `spread` by which this trial's subjects differ."""
        return 1.0

    def design(self, rows: Rows) -> Tree:
        return {"subject": rows.subject}

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        raise NotImplementedError

    def average(self, p: Tensors) -> Tensor:
        """At average covariates and effects, if it is constant in time."""
        return self.centre

    def gain(self, p: Tensors) -> Tensor:
        """The factor by which the population scales the effects here. Only whitening reads it."""
        return 1.0

    def sd(self, p: Tensors) -> Tensor | None:
        """Between subjects, where one parameter says it."""
        return None


class StandardisedEffect(Feature):
    """An effect over its population SD."""

    def __init__(self, effect: Effect, position: int) -> None:
        self.label, self.depends_on, self.position = effect.label, [effect.label], position
        self.spread = 1.0

    def gain(self, p: Tensors) -> Tensor:
        return 1 / p[SD][self.position]

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return b[self.label][design["subject"]] * self.gain(p)


class RawEffect(Feature):
    """An effect in its own units. A linear marker's slope includes what covariates add to it."""

    def __init__(self, effect: Effect, position: int, curve: Curve) -> None:
        self.label, self.depends_on, self.position = effect.label, [effect.label], position
        self.spread = effect.prior_scale / 1.5
        # A family's effect is shared as it is.
        self.is_of_curve = effect in curve.effects
        self.effect, self.curve = effect, curve if self.is_of_curve else Curve(curve.marker)

    def narrowing(self, trial: Trial) -> float:
        if not self.is_of_curve:
            return 1.0
        return variation.narrowing(self.curve, self.effect.label, self.spread, trial)

    def sd(self, p: Tensors) -> Tensor:
        return p[SD][self.position]

    def design(self, rows: Rows) -> Tree:
        return super().design(rows) | self.curve.shared_design(self.effect, rows)

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return self.curve.shared_value(b[self.label][design["subject"]], p, design)


class WholeValue(RawEffect):
    """A subject's own value of a curve's parameter, on its link."""

    def __init__(self, effect: Effect, position: int, curve: Curve) -> None:
        super().__init__(effect, position, curve)
        self.label = f"value({effect.label})"
        self.covariates, self.centre = curve.whole_value(effect)

    def average(self, p: Tensors) -> Tensor:
        return p[self.effect.label] + self.covariates.at_centre(p)

    def design(self, rows: Rows) -> Tree:
        covariates = self.covariates.design(rows) | self.covariates.centres_design(rows)
        return {"subject": rows.subject} | covariates

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        key = self.effect.label
        common = self.covariates.value(p, design) + self.covariates.of_centres(p, b, design)
        return p[key] + common + b[key][design["subject"]]


class CourseFeature(Feature):
    """A weighted sum of points on a curve, such as its value, its slope or its average so far."""

    varies_in_time = True

    def __init__(self, link: Link, curve: Curve) -> None:
        self.label, self.depends_on, self.link, self.curve = (
            str(link),
            curve.depends_on,
            link,
            curve,
        )
        self.span = span = curve.window[1] - curve.window[0]
        # A window that reaches back past time 0 stops there.
        reaches = [link.lag + x for x in (0, link.over or 0) if x < math.inf]
        self.breaks = sorted({time + x for time in (0, *curve.breaks) for x in reaches} - {0})
        self.is_level = link.is_level or link.whole
        self.centre = curve.centre if self.is_level else 0.0
        shares = {"slope": 1 / span, "acceleration": 4 / span**2}
        shares["change"] = min((link.over or span) / span, 1)
        self.spread = curve.scale * shares.get(link.kind, 1)

    def narrowing(self, trial: Trial) -> float:
        if self.is_level:
            return variation.narrowing(self.curve, "value", self.curve.scale, trial)
        return variation.narrowing(self.curve, "slope", self.curve.scale / self.span, trial)

    def design(self, rows: Rows) -> Tree:
        link, index, step = self.link, np.arange(len(rows)), 2e-5 * self.span
        if not self._reads_changes(rows):
            rows = rows.held()
        elif link.kind in ("slope", "acceleration") and not link.over:
            # The rate between changes: a jump has none.
            then = rows.at(index, np.maximum(rows.time - link.lag, 0))
            rows = replace(then.held(), time=rows.time)
        changes = change_times(rows.covariates) if changing(rows.covariates) else None
        times, weights = feature_points(link, rows.time, step, self.curve.breaks, changes)
        if not self.curve.is_linear:
            stacked = rows.at(np.tile(index, len(times)), np.concatenate(times))
            return {"curve": self.curve.design(stacked), "weights": weights}
        # A linear curve's points are summed once, in its design.
        total: Tree = {}
        for time, weight in zip(times, weights, strict=True):
            for key, column in self.curve.design(rows.at(index, time)).items():
                is_index = column.dtype.kind == "i"
                total[key] = column if is_index else total.get(key, 0) + weight * column
        return {"curve": total}

    def _reads_changes(self, rows: Rows) -> bool:
        """A variable that is no covariate is another marker, which may."""
        marker, moving = self.curve.marker, changing(rows.covariates)
        names = {name for formula in marker.formulas.values() for name in formula_names(formula)}
        names |= set(marker.curve.variables)
        return bool(moving and names - {"time"} - set(rows.covariates.columns.difference(moving)))

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        points = self.curve.value(p, b, design["curve"])
        if "weights" not in design:
            return points
        weights = design["weights"]
        points = points.reshape((weights.shape[0], -1))
        return weights @ points if weights.ndim == 1 else (weights * points).sum(axis=0)


class Derivative(CourseFeature):
    def design(self, rows: Rows) -> Tree:
        return self.curve.slope_design(rows)

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return self.curve.slope(p, b, design)


def course_feature(link: Link, curve: Curve) -> CourseFeature:
    is_exact = link == Link("slope", link.marker) and curve.is_differentiable
    return (Derivative if is_exact else CourseFeature)(link, curve)


class EstimatedFeature(Feature):
    """A feature of a marker that a first step fitted, at that step's posterior means."""

    def __init__(self, first: Feature, curve: EstimatedCurve) -> None:
        self.first, self.curve, self.depends_on = first, curve, []
        self.label, self.varies_in_time = first.label, first.varies_in_time
        self.centre, self.spread, self.breaks = first.centre, first.spread, first.breaks

    def narrowing(self, trial: Trial) -> float:
        return self.first.narrowing(trial)

    def design(self, rows: Rows) -> Tree:
        return {"value": self.curve.at_means(self.first.design, self.first.value, rows)}

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return design["value"]


class Transformed(Feature):
    """A function of another feature. Its spread follows the function's slope near the centre."""

    def __init__(self, inner: Feature, transform: Transform, floor_share: float) -> None:
        self.inner, self.transform, self.floor = inner, transform, floor_share * inner.spread
        self.label, self.depends_on = spelt(transform, inner.label), inner.depends_on
        self.varies_in_time, self.breaks = inner.varies_in_time, inner.breaks
        with np.errstate(all="ignore"):
            typical = transformed(transform, inner.centre + inner.spread * _NEAR, self.floor, np)
            self.centre, self.spread = float(typical.mean()), float(2 * typical.std())
        if not 1e-9 * max(abs(self.centre), 1e-20) < self.spread < 1e30:
            raise InputError(
                f"event: {self.label} is constant, or far too large, where {inner.label} is about "
                f"{inner.centre:.3g}. Transform the marker, or change its units."
            )

    def narrowing(self, trial: Trial) -> float:
        return self.inner.narrowing(trial)

    def design(self, rows: Rows) -> Tree:
        return self.inner.design(rows)

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        return transformed(self.transform, self.inner.value(p, b, design), self.floor, pt)

    def average(self, p: Tensors) -> Tensor:
        inner = pt.as_tensor(self.inner.average(p), dtype="float64")
        return transformed(self.transform, inner, self.floor, pt)


class Product(Feature):
    """Of several features, or a whole power of one."""

    def __init__(self, factors: list[Feature], label: str) -> None:
        self.label, self._factors = label, factors
        self._distinct = {factor.label: factor for factor in factors}
        self.depends_on = [label for factor in factors for label in factor.depends_on]
        self.varies_in_time = any(factor.varies_in_time for factor in factors)
        self.breaks = sorted({time for factor in factors for time in factor.breaks})
        self.centre = math.prod(factor.centre for factor in factors)
        self.spread = math.prod(factor.spread for factor in factors)

    @property
    def factors(self) -> list[Feature]:
        return self._factors

    def narrowing(self, trial: Trial) -> float:
        return math.prod(factor.narrowing(trial) for factor in self.factors)

    def design(self, rows: Rows) -> Tree:
        return {label: factor.design(rows) for label, factor in self._distinct.items()}

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        values = {key: factor.value(p, b, design[key]) for key, factor in self._distinct.items()}
        return math.prod(values[factor.label] for factor in self.factors)

    def average(self, p: Tensors) -> Tensor:
        return math.prod(factor.average(p) for factor in self.factors)


def feature_of(
    term: Association, curves: dict[str, Curve], context: Context, *, standardised: bool = False
) -> Feature:
    """The product of a term's links."""
    found = []
    for link in term.links:
        feature = _plain(link, curves, context.effects, standardised)
        for transform in link.transforms:
            if isinstance(transform, str) or needs_positive(transform):
                feature = Transformed(
                    feature, transform, 1e-9 if context.generates else _FLOOR_SHARE
                )
            else:
                feature = Product(feature.factors * int(transform), spelt(transform, feature.label))
        found.append(feature)
    factors = [factor for feature in found for factor in feature.factors]
    return Product(factors, ":".join(x.label for x in found)) if found[1:] else found[0]


def _plain(
    link: Link, curves: dict[str, Curve], effects: list[Effect], standardised: bool
) -> Feature:
    link, curve, label = link.plain, curves[link.marker], f"{link.marker}.{link.effect}"
    if isinstance(curve, EstimatedCurve):
        first = _plain(link, {link.marker: curve.first}, curve.first_effects, standardised)
        return EstimatedFeature(first, curve)
    if not link.effect:
        return course_feature(link, curve)
    if link.whole and label in curves:  # a course of the family's own
        return CourseFeature(link, curves[label])
    positions = {tight(effect.label): at for at, effect in enumerate(effects)}
    if (position := positions.get(tight(label))) is None:
        known = ", ".join(effect.label for effect in effects)
        raise InputError(f"The association {label!r} is no random effect. Use one of {known}.")
    if link.whole:
        return WholeValue(effects[position], position, curve)
    if standardised:
        return StandardisedEffect(effects[position], position)
    return RawEffect(effects[position], position, curve)

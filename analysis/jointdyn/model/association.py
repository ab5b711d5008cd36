"""What an event takes from the markers: a random effect, or a feature of a marker's course."""

from collections.abc import Sequence

import numpy as np

from jointdyn.data.quadrature import feature_points
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model import variation
from jointdyn.model.effects import SD
from jointdyn.model.known import EstimatedCurve
from jointdyn.model.means.base import Curve
from jointdyn.model.part import Effect
from jointdyn.model.regression import Rows
from jointdyn.model.tensors import Tensor, Tensors, Tree
from jointdyn.study.association import is_whole, parse_term


class Feature:
    label: str
    depends_on: list[str]
    centre = 0.0
    spread: float  # a large difference between subjects, for the coefficient's default prior
    varies_in_time = False
    breaks: Sequence[float] = ()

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
        return {"subject": rows.subject} | self.covariates.design(rows)

    def value(self, p: Tensors, b: Tensors, design: Tree) -> Tensor:
        key = self.effect.label
        return p[key] + self.covariates.value(p, design) + b[key][design["subject"]]


class CourseFeature(Feature):
    """The current value, slope or time-averaged area: each a weighted sum of points on a curve."""

    varies_in_time = True

    def __init__(self, kind: str, curve: Curve) -> None:
        self.label, self.depends_on = f"{kind}({curve.name})", curve.depends_on
        self.kind, self.curve, self.breaks = kind, curve, curve.breaks
        span = curve.window[1] - curve.window[0]
        self.step = 2e-5 * span
        self.centre = 0.0 if kind == "slope" else curve.centre
        self.spread = curve.scale / span if kind == "slope" else curve.scale

    def narrowing(self, trial: Trial) -> float:
        return variation.narrowing(self.curve, self.kind, self.spread, trial)

    def design(self, rows: Rows) -> Tree:
        times, weights = feature_points(self.kind, rows.time, self.step, self.breaks)
        index = np.arange(len(rows))
        if not self.curve.is_linear:
            stacked = rows.at(np.tile(index, len(times)), np.concatenate(times))
            return {"curve": self.curve.design(stacked), "weights": weights}
        # A linear curve's points are summed once, in its design.
        total: Tree = {}
        for time, weight in zip(times, weights, strict=True):
            for key, column in self.curve.design(rows.at(index, time)).items():
                total[key] = total.get(key, 0) + weight * column
        return {"curve": total | {"subject": rows.subject}}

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


def course_feature(kind: str, curve: Curve) -> CourseFeature:
    is_exact = kind == "slope" and curve.is_differentiable
    return (Derivative if is_exact else CourseFeature)(kind, curve)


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


def features(
    terms: list[str], curves: dict[str, Curve], effects: list[Effect], *, standardised: bool = False
) -> list[Feature]:
    positions = {effect.label.replace(" ", ""): at for at, effect in enumerate(effects)}

    def build(term: str) -> Feature:
        kind, marker, name = parse_term(term)
        if isinstance(curve := curves[marker], EstimatedCurve):
            own = curve.first_effects
            [first] = features([term], {marker: curve.first}, own, standardised=standardised)
            return EstimatedFeature(first, curve)
        if kind != "effect":
            return course_feature(kind, curves[marker])
        if is_whole(term) and f"{marker}.{name}" in curves:  # a course of the family's own
            return CourseFeature("value", curves[f"{marker}.{name}"])
        position = positions.get(f"{marker}.{name}".replace(" ", ""))
        if position is None:
            known = ", ".join(effect.label for effect in effects)
            raise InputError(f"The association {term!r} is no random effect. Use one of {known}.")
        if is_whole(term):
            return WholeValue(effects[position], position, curves[marker])
        if standardised:
            return StandardisedEffect(effects[position], position)
        return RawEffect(effects[position], position, curves[marker])

    return [build(term) for term in terms]

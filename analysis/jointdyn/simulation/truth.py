"""Generating parameters, restated for the scalings, knots and codings that a fit learns."""

import math

import numpy as np
import pandas as pd

from jointdyn.data.trial import Scaling
from jointdyn.model.joint import JointModel
from jointdyn.model.part import Named
from jointdyn.model.tensors import Arrays, leaves, numeric
from jointdyn.study.parts import Marker


def true_values(source: JointModel, p: Arrays, fitted: JointModel) -> pd.DataFrame:
    """A row for each `parameter` of the fit. Its `truth` is empty where none exists."""
    named = {
        label: float(value)
        for parameter in source.parameters
        if not parameter.exchangeable
        for label, value in zip(parameter.labels, np.ravel(p[parameter.key]), strict=True)
    }
    named |= {name: float(sd) for name, sd in source.effects.quantities(p).items()}
    named = restated(named, source, fitted)
    quantities = {
        name: float(value)
        for cause in fitted.causes
        for name, value in numeric(cause.quantities)(p).items()
    }
    named |= quantities
    unknown = tuple(start for part in source.every_part for start in part.without_truth)
    names = [x for item in fitted.parameters if not item.exchangeable for x in item.labels]
    names += [*fitted.effects.level_names, *quantities]
    truth = [np.nan if name.startswith(unknown) else named.get(name, np.nan) for name in names]
    return pd.DataFrame({"parameter": names, "truth": truth})


def restated(named: Named, old: JointModel, new: JointModel) -> Named:
    """Parameters of one model on another's scalings and knots. NaN has no counterpart there."""
    named = dict(named)
    for marker in old.study.markers:
        before, after = (model.scalings.get(marker.name, Scaling()) for model in (old, new))
        if before != after:
            shift, factor = (before.centre - after.centre) / after.scale, before.scale / after.scale
            _rescale(named, old, marker, shift, factor)
    _move_knots(named, old, new)
    recoded = tuple(_recoded(old, new))
    return {name: np.nan if name.startswith(recoded) else x for name, x in named.items()}


def _rescale(named: Named, model: JointModel, marker: Marker, shift: float, factor: float) -> None:
    """For a marker that becomes shift + factor times this model's. No array is changed in place."""
    name = marker.name
    unitless = tuple(f"{name}.{start}" for start in ("corr(", *marker.family.unitless))
    for label in named:
        if label.startswith(f"{name}.") and not label.startswith(unitless):
            named[label] = named[label] * factor
    if (intercept := f"{name}.Intercept") in named:
        named[intercept] = named[intercept] + shift
    for part in model.every_part:
        part.rescale(named, name, shift, factor)


def _move_knots(named: Named, source: JointModel, fitted: JointModel) -> None:
    for name in (name for name in fitted.markers if name in source.markers):
        old, new = source.markers[name].curve, fitted.markers[name].curve
        if old.has_knots and type(old) is type(new):
            old.move_knots(named, new.knots)


def _recoded(source: JointModel, fitted: JointModel) -> list[str]:
    """How the names start whose meaning moved with a formula's learnt centre, scale or knots."""
    starts = []
    for key, fact in fitted.facts.items():
        if isinstance(fact, dict) and "coding" in fact and key in source.facts:
            old, new = (leaves(m.facts[key]["coding"]["state"]) for m in (source, fitted))
            if old.keys() != new.keys() or not all(_same(old[k], new[k]) for k in old):
                owner = key.partition(".")[0]
                starts += [f"{owner}.", f"event.{owner}.", f"event.time_scale.{owner}."]
    return starts


def _same(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, abs_tol=1e-12)
    return first == second

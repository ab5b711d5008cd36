"""Why a `simulation` section may not suit its study's model."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jointdyn.data.sources import baseline_columns
from jointdyn.model.means import MEANS
from jointdyn.study.messages import listing
from jointdyn.study.schema import Study
from jointdyn.study.simulation import Simulation


def design_problems(design: Simulation, study: Study) -> Iterator[str]:
    limits = [
        x for m in study.markers for x in (m.lower_limit, m.upper_limit) if isinstance(x, str)
    ]
    if absent := [x for x in (*baseline_columns(study), *limits) if x not in design.covariates]:
        yield f"covariates: give a law or levels for {listing(absent)}."
    for name, covariate in design.covariates.items():
        order, levels = study.data.levels.get(name), list(covariate.levels or [])
        if order is not None and set(order) != set(levels):
            yield f"covariates.{name}: its `levels` must be those of data.levels, {listing(order)}."
        elif order is None and pd.to_numeric(pd.Series(levels), errors="coerce").notna().any():
            yield f"covariates.{name}: its levels look like numbers. List them in data.levels too."
    if design.entry and study.event is None:
        yield "entry: delayed entry needs an event. Remove the key."
    knotted = " or ".join(name for name, mean in MEANS.items() if mean.has_knots)
    owners = {
        "missing": ([marker.name for marker in study.markers], "a"),
        "scalings": ([m.name for m in study.markers if m.standardise], "a standardised"),
        "knots": ([m.name for m in study.markers if m.curve.has_knots], f"a {knotted}"),
    }
    for key, (known, kind) in owners.items():
        for name in getattr(design, key).keys() - set(known):
            yield f"{key}: {name!r} is not {kind} marker. Correct or remove it."
    for name, knots in design.knots.items():
        if not knots or np.any(np.diff(knots) <= 0):
            yield f"knots.{name}: list one or more times in rising order."

"""The generating model, and its population values from a study file's stated parameters."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data.trial import Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.model.dirichlet_process import CONCENTRATION, LOCATIONS, TAU, WEIGHTS
from jointdyn.model.effects import CORRELATION
from jointdyn.model.hazard import Hazard
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.smooth_baselines import PenalisedBaseline
from jointdyn.model.tensors import Arrays
from jointdyn.simulation.design import Cohort
from jointdyn.study.messages import listing, nearest, refuse
from jointdyn.study.schema import Study

_KEY = "simulation.parameters"
_SPLINE_KNOTS = 20


def generating_model(
    study: Study, cohort: Cohort, visits: Mapping[str, pd.DataFrame]
) -> JointModel:
    """Codings and knots are learnt from the planned visits."""
    design, event = study.simulation, study.event
    assert design is not None
    facts: dict[str, Any] = {f"{name}.knots": knots for name, knots in design.knots.items()}
    measurements = {
        name: rows.assign(value=np.arange(len(rows)) % 2.0, censoring=0)
        for name, rows in visits.items()
    }
    # Stand-ins for what only priors' scales and a spline's span are taken from.
    facts |= {f"{name}.moments": [0.0, 1.0] for name in visits}
    episodes = None
    if event is not None:
        prefixes = [f"event.{cause}." for cause in event.causes or []] or ["event."]
        times = np.tile(np.linspace(0, design.follow_up, 101)[1:], len(prefixes))
        cause = np.repeat(np.arange(len(prefixes)) + 1, 100)
        events = pd.DataFrame({"entry": 0, "lower": times, "upper": times, "cause": cause})
        episodes = episodes_of(events)
        if event.baseline == "spline":
            study = study.model_copy(
                update={"event": event.model_copy(update={"knots": _SPLINE_KNOTS})}
            )
        for prefix in prefixes if event.baseline == "piecewise" else []:
            starts = list(_log_hazards(design.parameters, f"{prefix}baseline."))
            facts[f"{prefix}baseline.basis"] = {
                "knots": [0.0, *starts[1:], 2 * max(starts[-1], design.follow_up)],
                "rotation": np.eye(len(starts) + 1)[1:, 1:].tolist(),
                "information": [0.0] * len(starts),
            }
    scalings = {name: Scaling(given.centre, given.scale) for name, given in design.scalings.items()}
    ids = np.arange(len(cohort)).astype(str)
    skeleton = Trial(ids, cohort.covariates, measurements, episodes, scalings)
    span = {"time_scale": design.follow_up}
    return JointModel(study.model_copy(update=span), facts, skeleton)


def stated_values(model: JointModel, stated: Mapping[str, float]) -> Arrays:
    """The model's `p`. Correlations are 0 unless stated."""
    named: dict[str, Any] = {}
    # A fit's summary may be pasted in, with the quantities that follow from its parameters.
    given = {name: x for name, x in stated.items() if not name.startswith("event.survival[")}
    for cause in model.causes:
        if isinstance(cause, Hazard) and isinstance(cause.baseline, PenalisedBaseline):
            named |= _penalised(cause.baseline, given)
            given = {k: x for k, x in given.items() if not _time_of(k, cause.baseline.prefix)}
    labels: list[str] = []
    for parameter in model.parameters:
        if parameter.key == WEIGHTS:
            named |= _mixture(len(parameter.labels) + 1, given)
            given = {k: x for k, x in given.items() if not k.startswith((WEIGHTS, LOCATIONS))}
        elif parameter.key == CORRELATION:
            given = dict.fromkeys(parameter.labels, 0.0) | given
        labels += [] if parameter.exchangeable else parameter.labels
    needed = [label for label in labels if label not in named]
    refuse(f"{_KEY}: {problem}" for problem in _problems(model, needed, given))
    try:
        return Population(model).from_named(named | given)
    except np.linalg.LinAlgError:
        raise InputError(
            f"{_KEY}: no random effects can have all of these correlations. Bring them nearer 0."
        ) from None


def _problems(model: JointModel, needed: list[str], given: Mapping[str, float]) -> Iterator[str]:
    for name in given:
        if name not in needed:
            yield f"the model has no parameter {name!r} to state. {nearest(name, needed)}"
    if absent := [name for name in needed if name not in given]:
        yield f"give a value for {listing(absent, 100)}."
    for parameter in model.parameters:
        lowest = 2 if parameter.key.endswith(".nu") else 0
        for name in parameter.labels if parameter.support == "positive" else []:
            if given.get(name, np.inf) <= lowest:
                yield f"{name} must be over {lowest}."


def _time_of(name: str, prefix: str) -> re.Match[str] | None:
    return re.fullmatch(rf"{re.escape(prefix)}log_hazard\[(\d+\.?\d*)\]", name)


def _log_hazards(stated: Mapping[str, float], prefix: str) -> dict[float, float]:
    found = {float(time[1]): x for name, x in stated.items() if (time := _time_of(name, prefix))}
    if 0 not in found:
        raise InputError(
            f"{_KEY}: state this baseline by its log hazard at time 0 and at any later times, as "
            f"in `{prefix}log_hazard[0]: -2` and `{prefix}log_hazard[1.5]: -1`."
        )
    return dict(sorted(found.items()))


def _penalised(baseline: PenalisedBaseline, stated: Mapping[str, float]) -> dict[str, float]:
    """Steps take the stated values. A spline is the nearest one to the lines that join them."""
    points = _log_hazards(stated, baseline.prefix)
    times, values = np.array(list(points)), np.array(list(points.values()))
    if baseline.degree:
        grid = np.linspace(0, baseline.knots[-baseline.degree - 1], 400)
        times, values = grid, np.interp(grid, times, values)
    basis = np.vstack([np.ones(len(times)), baseline.design(times)["basis"]]).T
    terms = basis.shape[1] - 1 - bool(baseline.trend)
    names = [baseline.intercept, *(f"{baseline.terms}[{at}]" for at in range(terms))]
    names += [baseline.trend] if baseline.trend else []
    solution = np.linalg.lstsq(basis, values)[0]
    return dict(zip(names, solution.tolist(), strict=True)) | {baseline.roughness: 1.0}


def _mixture(size: int, stated: Mapping[str, float]) -> dict[str, Any]:
    """The components themselves are stated, so the parameters of their prior are unused."""
    weights, locations = (
        [stated[name] for k in range(size) if (name := f"{key}[{k}]") in stated]
        for key in (WEIGHTS, LOCATIONS)
    )
    count = sum(name.startswith((WEIGHTS, LOCATIONS)) for name in stated)
    if not len(weights) == len(locations) == count / 2 or min(weights, default=0) <= 0:
        raise InputError(
            f"{_KEY}: give each of up to {size} components, numbered from 0, a positive "
            f"`{WEIGHTS}[0]` and an `{LOCATIONS}[0]`, which is its mean log time."
        )
    rest = (0, size - len(weights))
    components = {WEIGHTS: np.pad(weights, rest) / sum(weights), LOCATIONS: np.pad(locations, rest)}
    return components | dict.fromkeys(("event.Intercept", CONCENTRATION, TAU), np.nan)

"""The generating model, and its population values from a study file's stated parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from jointdyn.data.trial import Scaling, Trial, episodes_of
from jointdyn.errors import InputError
from jointdyn.model.effects import CORRELATION
from jointdyn.model.events.transition import TRANSITIONS
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population
from jointdyn.model.tensors import Arrays
from jointdyn.simulation.design import Cohort
from jointdyn.simulation.histories import stated_transitions
from jointdyn.study.messages import listing, nearest, refuse
from jointdyn.study.schema import Study

_KEY = "simulation.parameters"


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
    facts |= {"is_simulated": True, "generates": True}
    episodes = None
    if event is not None:
        if event.has_states:
            levels = study.data.levels.get(str(event.state))
            facts[TRANSITIONS] = stated_transitions(design, event, levels)
        causes = event.parts_given(facts)
        times = np.tile(np.linspace(0, design.follow_up, 101)[1:], len(causes))
        made = [(x.transition.number, x.transition.state) for x in causes for _ in range(100)]
        events = pd.DataFrame(made, columns=["cause", "state"])
        episodes = episodes_of(events.assign(entry=0, lower=times, upper=times))
        with _about_parameters():
            keys = {k: x for part in causes for k, x in part.for_simulation(design, facts).items()}
        study = study.model_copy(update={"event": event.model_copy(update=keys)})
    scalings = {name: Scaling(given.centre, given.scale) for name, given in design.scalings.items()}
    ids = np.arange(len(cohort)).astype(str)
    skeleton = Trial(ids, cohort.covariates, measurements, episodes, scalings)
    span = {"time_scale": design.follow_up}
    return JointModel(study.model_copy(update=span), facts, skeleton)


def stated_values(
    model: JointModel, stated: Mapping[str, float], as_fitted: bool = False
) -> Arrays:
    """The model's `p`. Correlations are 0 unless stated. `as_fitted` takes a fit's own names."""
    named: dict[str, Any] = {}
    # A fit's summary may be pasted in, with the quantities that follow from its parameters.
    given = {name: x for name, x in stated.items() if ".survival[" not in name}
    with _about_parameters():
        for part in () if as_fitted else model.every_part:
            named |= part.take_stated(given)
    labels: list[str] = []
    for parameter in model.parameters:
        if parameter.key == CORRELATION:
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
    floors = {f"{m.name}.{k}": x for m in model.study.markers for k, x in m.family.lowest.items()}
    for parameter in model.parameters:
        lowest = floors.get(parameter.key, 0)
        for name in parameter.labels if parameter.support == "positive" else []:
            if given.get(name, np.inf) <= lowest:
                yield f"{name} must be over {lowest}."


@contextmanager
def _about_parameters() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{_KEY}: {error}") from None

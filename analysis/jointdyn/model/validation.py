"""Faults of a model on its data that can be found without sampling."""

from collections.abc import Iterable, Iterator

import numpy as np

from jointdyn.data.coding import Coding
from jointdyn.data.courses import spike_problems
from jointdyn.data.trial import Trial
from jointdyn.errors import InputError
from jointdyn.model.joint import JointModel
from jointdyn.model.population import Population, one_draw
from jointdyn.study.approach import first_step
from jointdyn.study.messages import listing, nearest, refuse
from jointdyn.study.priors import names_parameter
from jointdyn.study.schema import Study


def check_start(population: Population, trial: Trial) -> None:
    model = population.model
    p = one_draw(population.values_at(population.start()[0][None]), 0)
    effects = np.zeros((len(model.effect_labels), len(trial)))
    terms = population.evaluator.log_likelihoods(p, effects, model.data(trial, with_entry=False))
    faults = [
        f"The likelihood of {factor} is not finite at the start for subjects "
        f"{listing(trial.ids[~np.isfinite(values)].tolist())}."
        for factor, values in zip(model.factors, terms, strict=True)
        if not np.isfinite(values).all()
    ]
    if faults:
        raise InputError(" ".join(faults) + " Check their times, values and units.")


def curve_problems(study: Study, trial: Trial) -> Iterator[str]:
    """What each mean finds wrong with itself over the visits and the follow-up."""
    markers = JointModel.for_trial(study.model_copy(update={"approach": "joint"}), trial).markers
    for name, marker in markers.items():
        yield from (f"{name}.{why}" for why in marker.curve.data_problems(trial, study))


def check_between_visits(model: JointModel, trial: Trial, reader: str) -> None:
    """A fit may mark single visits for as long as nothing reads its curves between them."""
    refuse(
        f"{key}: {problem}"
        for key, fact in model.facts.items()
        if isinstance(fact, dict) and "coding" in fact and not key.startswith("event.")
        for problem in spike_problems(
            Coding(**fact["coding"]), trial.covariates, 2 * model.time_scale, reader
        )
    )


def check_prior_names(fits: Iterable[tuple[Study, Trial]]) -> None:
    """A prior may be meant for only some of a study's fits, but must name a parameter in one."""
    patterns: set[str] = set()
    names: set[str] = set()
    for study, trial in fits:
        patterns |= study.priors.parameters.keys()
        for step in (study, first_step(study)) if study.approach == "two_step" else (study,):
            model = JointModel.for_trial(step, trial)
            names |= {label for parameter in model.parameters for label in parameter.labels}
    for pattern in sorted(patterns):
        if not any(names_parameter(pattern, name) for name in names):
            hint = nearest(pattern, sorted(names))
            raise InputError(f"priors.parameters: no fit has a parameter {pattern!r}. {hint}")

"""The designs of a simulation study, each with the model that its trials are drawn from."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from jointdyn.errors import InputError
from jointdyn.study.generating import design_of, generating_study
from jointdyn.study.messages import nearest, refuse
from jointdyn.study.schema import Study
from jointdyn.study.validation import FOLDER_NAME
from jointdyn.study.variants import Changes, fits, override

MAX_JOBS = 5000
_PARAMETERS = "simulation.parameters"
_OF_ONE_TRIAL = ("prediction", "treatment", "scenarios", "calibration", "forecast", "power")


@dataclass(frozen=True)
class Design:
    """`censored` is the share that `source` is yet to be tuned to, if any."""

    source: Study
    censored: float | None


def designs(study: Study) -> dict[str, Design]:
    """By names such as `skewed-n200-censored35`."""
    asked = study.replicates
    assert asked is not None
    refuse(_problems(study))
    found: dict[str, Design] = {}
    for (label, source), size, censored in itertools.product(
        generating_models(study).items(), asked.subjects or [0], asked.censored or [0.0]
    ):
        subjects = size or design_of(source).subjects
        share = f"censored{100 * censored:g}" if censored else ""
        name = "-".join(filter(None, (label, f"n{subjects}", share)))
        if not FOLDER_NAME.fullmatch(name) or name.casefold() in map(str.casefold, found):
            raise InputError(
                f"replicates: {name!r} cannot name a design's folder, or names two designs. Use "
                "labels of letters, digits and _, and list each size and share once."
            )
        if censored and source.event is None:
            raise InputError("replicates.censored: there is no event to censor. Remove the key.")
        sized = override(source, {"simulation.subjects": subjects})
        found[name] = Design(sized, censored or None)
    if len(found) * len(fits(study)) * asked.count > MAX_JOBS * asked.batch:
        raise InputError(
            f"replicates: the designs and fits make more than {MAX_JOBS:,} batches. "
            "Raise `batch`, or split the study."
        )
    return found


def describe_designs(study: Study) -> Iterator[str]:
    if asked := study.replicates:
        names = list(designs(study))
        total = asked.count * len(names) * len(fits(study))
        yield f"designs: {', '.join(names)}"
        yield f"replicates: {asked.count} of each; {total:,} fits in batches of {asked.batch}"


def generating_models(study: Study) -> dict[str, Study]:
    """By label. The only one has an empty label, unless `generating` gives it one."""
    assert study.replicates is not None
    base = generating_study(study)
    labelled = study.replicates.generating or {"": None}
    return {label: _changed(base, label, changes or {}) for label, changes in labelled.items()}


def _changed(base: Study, label: str, changes: Changes) -> Study:
    """A parameter without a value is taken out, for a model that lacks it."""
    parameters, others = dict(design_of(base).parameters), {}
    try:
        for key, value in changes.items():
            if value is None and key.startswith(f"{_PARAMETERS}."):
                name = key.removeprefix(f"{_PARAMETERS}.")
                if name not in parameters:
                    raise InputError(f"no parameter is {name!r}. {nearest(name, parameters)}")
                del parameters[name]
            else:
                others[key] = value
        return generating_study(override(base, {_PARAMETERS: parameters} | others))
    except InputError as error:
        message = str(error).removeprefix("variants: ")
        raise InputError(f"replicates.generating.{label}: {message}") from None


def _problems(study: Study) -> Iterator[str]:
    if not study.data.is_simulated:
        yield "replicates: they are drawn from the model, so write `simulated` in data.visits."
    for section in _OF_ONE_TRIAL:
        if getattr(study, section, None):
            yield f"{section}: a study with `replicates` has no use for it. Remove one of the two."
    for name, fit in fits(study).items():
        if (fit.simulation, fit.replicates) != (study.simulation, study.replicates):
            yield (
                f"variant {name}: variants are the fitted models, and cannot change the trials. "
                "Use replicates.subjects, replicates.censored or replicates.generating."
            )


def is_true_model(fit: Study, source: Study) -> bool:
    """Whether a fit assumes the generating model. Priors and numerical settings may differ."""
    stated = {"markers", "event", "effects", "approach"}
    free: Any = {"markers": {"__all__": {"courses", "standardise"}}, "event": {"components"}}
    one, other = (study.model_dump(include=stated, exclude=free) for study in (fit, source))
    return one == other

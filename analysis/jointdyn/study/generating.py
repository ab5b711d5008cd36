"""The one model that a study's simulated trial is drawn from."""

import re

from jointdyn.errors import InputError
from jointdyn.study.schema import Study
from jointdyn.study.simulation import Simulation
from jointdyn.study.variants import Changes, fits, override


def design_of(study: Study) -> Simulation:
    if study.simulation is None:
        raise InputError(
            "simulation: this study has no such section. Add one with `subjects`, `visits`, "
            "`follow_up` and `parameters`; `jointdyn init DIR --like scenario2` writes an example."
        )
    return study.simulation


def generating_study(study: Study) -> Study:
    """It has no variants and the default priors, so that editing those draws no new trial."""
    of_fitting = {"priors": {}, "approach": "joint"}
    changes: Changes = {**design_of(study).changes, **of_fitting, "simulation.changes": {}}
    source = fits(override(study, changes, "simulation.changes: "))["main"]
    treatment = source.treatment
    arms = treatment and design_of(source).covariates.get(treatment.column)
    if treatment and arms and arms.levels:  # Stated coefficients are against the reference too.
        order = source.data.levels.get(treatment.column) or sorted(arms.levels, key=str.casefold)
        if order[0] != treatment.reference:
            return override(source, {f"data.levels.{treatment.column}": treatment.in_order(order)})
    return source


def has_other_meaning(parameter: str, fit: Study, source: Study) -> bool:
    """Whether a fit's parameter shares only its name with that of the generating model.

    A law's own parameters do, where the fit assumes another law.
    """
    other = []
    markers = {marker.name: marker for marker in source.markers}
    for marker in (marker for marker in fit.markers if marker.name in markers):
        true = markers[marker.name]
        if (marker.transform, marker.outcome) != (true.transform, true.outcome):
            other.append(rf"(.*[.:(])?{marker.name}([.)].*)?")
        elif marker.family.summary != true.family.summary:
            other.append(rf"{marker.name}\.({'|'.join(marker.family.parameter_names)})")
    if fit.event and source.event and fit.event.part.summary != source.event.part.summary:
        causes = "|".join(["event", *(cause.name for cause in fit.event.parts)])
        other.append(rf"({causes})\.(.*\]\.)?(Intercept|sigma|baseline\..*)")
        # A coefficient on log time is not one on the log hazard.
        if fit.event.part.acts_on != source.event.part.acts_on:
            other.append(r"event\.(?!(.*\]\.)?survival\[).*")
    return any(re.fullmatch(pattern, parameter) for pattern in other)

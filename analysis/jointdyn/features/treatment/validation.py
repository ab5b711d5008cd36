"""The quantities that a model has, and when it cannot give what the `treatment` section asks."""

from collections.abc import Iterator, Sequence

from jointdyn.errors import InputError
from jointdyn.features.prediction.validation import new_subject_problems
from jointdyn.features.treatment.section import (
    EVENT,
    HAZARD_RATIO,
    MEDIAN_TIME,
    RESTRICTED_MEAN,
    TIME_IN,
    Treatment,
    part_of,
    ratio_of,
    subgroup_tree,
)
from jointdyn.model.events.base import Cause
from jointdyn.model.events.scheme import SURVIVAL, Scheme
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import listing, nearest
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study
from jointdyn.study.syntax import variables


def average_of(marker: Marker) -> str:
    return f"{'mean' if marker.curve.has_mean else 'median'}({marker.name})"


def event_quantities(scheme: Scheme) -> list[str]:
    """Recurrences come first, then the end of follow-up, the other causes and the states."""
    ending = [HAZARD_RATIO, MEDIAN_TIME, SURVIVAL] * scheme.can_end
    states = [f"{kind}({x})" for kind in (TIME_IN, "state") for x in scheme.states if x is not None]
    first = [] if scheme.has_states else scheme.repeating
    early, late = (
        [name for x in map(scheme.curve_of, causes) for name in (ratio_of(x), x)]
        for causes in (first, [x for x in scheme.counted if x not in first])
    )
    return early + ending + late + [RESTRICTED_MEAN] * scheme.can_end + states


def quantities(study: Study, causes: Sequence[Cause] = ()) -> list[str]:
    """The first is the primary one, unless the study states another.

    Only the `causes` that the data give can say which states there are.
    """
    known = event_quantities(Scheme.of_parts(causes or study.event.parts)) if study.event else []
    for marker in study.markers:
        kinds = ("below_limit", *marker.family.share_words)
        known += [average_of(marker), *(f"{kind}({marker.name})" for kind in kinds)]
    return known


def primary_quantity(study: Study, treatment: Treatment, causes: Sequence[Cause] = ()) -> str:
    return treatment.primary_quantity or quantities(study, causes)[0]


def quantity_problems(
    study: Study, treatment: Treatment, causes: Sequence[Cause] = ()
) -> Iterator[str]:
    known, primary = quantities(study, causes), primary_quantity(study, treatment, causes)
    margins = treatment.margin if isinstance(treatment.margin, dict) else {}
    waits = bool(study.event and study.event.has_states and not causes)
    for key, name in [("primary_quantity", primary), *(("margin", name) for name in margins)]:
        if name not in known and not (waits and part_of(name) == EVENT):
            yield f"treatment.{key}: there is no quantity {name!r}. {nearest(name, known)}"
        elif name == MEDIAN_TIME:
            yield f"treatment.{key}: a median time may not be reached. Use {RESTRICTED_MEAN}."


def treatment_problems(study: Study) -> Iterator[str]:
    if (treatment := study.treatment) is None:
        return
    yield from new_subject_problems(study, "treatment")
    if treatment.column not in covariate_names(study):
        yield (
            f"treatment.column: no formula uses {treatment.column!r}, so every contrast would be "
            "0. Add it to a marker's formula or to event.covariates."
        )
    yield from quantity_problems(study, treatment)
    yield from _subgroup_problems(study, treatment)
    if treatment.mediation and not (study.event and study.markers):
        yield "treatment.mediation: it needs an event and a marker. Remove the key."
    if tipping := treatment.tipping:
        if tipping.marker not in (names := [marker.name for marker in study.markers]):
            hint = nearest(tipping.marker, names) if names else "Remove `tipping`."
            yield f"treatment.tipping.shift: there is no marker {tipping.marker!r}. {hint}"
        if (primary := primary_quantity(study, treatment)).startswith("median("):
            yield (
                f"treatment.tipping: it moves averages, and {primary} is none. State another "
                "primary_quantity."
            )


def _subgroup_problems(study: Study, treatment: Treatment) -> Iterator[str]:
    for text in treatment.subgroups:
        try:
            names = variables(subgroup_tree(text))
        except InputError as error:
            yield f"treatment.subgroups: {error}"
            continue
        if treatment.column in names or not names:
            yield f"treatment.subgroups: {text!r} must be a covariate other than the arm."
        elif absent := [name for name in names if name not in covariate_names(study)]:
            yield (
                f"treatment.subgroups: no formula uses {listing(absent)}, so the model says "
                f"nothing of its subgroups. Add a term such as {treatment.column} * {absent[0]}."
            )

"""The quantities that a model has, and when it cannot give what the `treatment` section asks."""

from collections.abc import Iterator

from jointdyn.errors import InputError
from jointdyn.features.prediction.validation import new_subject_problems
from jointdyn.features.treatment.section import (
    HAZARD_RATIO,
    MEDIAN_TIME,
    RESTRICTED_MEAN,
    Treatment,
    subgroup_tree,
)
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import listing, nearest
from jointdyn.study.parts import Marker
from jointdyn.study.schema import Study
from jointdyn.study.syntax import variables


def average_of(marker: Marker) -> str:
    return f"{'mean' if marker.curve.has_mean else 'median'}({marker.name})"


def quantities(study: Study) -> list[str]:
    """The first is the primary one, unless the study states another."""
    known = []
    if study.event:
        known += [HAZARD_RATIO, *study.curve_names, RESTRICTED_MEAN, MEDIAN_TIME]
        known += [f"{HAZARD_RATIO}({cause})" for cause in study.event.causes or []]
    for marker in study.markers:
        kinds = ("below_limit", *marker.family.share_words)
        known += [average_of(marker), *(f"{kind}({marker.name})" for kind in kinds)]
    return known


def primary_quantity(study: Study, treatment: Treatment) -> str:
    return treatment.primary_quantity or quantities(study)[0]


def treatment_problems(study: Study) -> Iterator[str]:
    if (treatment := study.treatment) is None:
        return
    yield from new_subject_problems(study, "treatment")
    if treatment.column not in covariate_names(study):
        yield (
            f"treatment.column: no formula uses {treatment.column!r}, so every contrast would be "
            "0. Add it to a marker's formula or to event.covariates."
        )
    known, primary = quantities(study), primary_quantity(study, treatment)
    margins = treatment.margin if isinstance(treatment.margin, dict) else {}
    for key, name in [("primary_quantity", primary), *(("margin", name) for name in margins)]:
        if name not in known:
            yield f"treatment.{key}: there is no quantity {name!r}. {nearest(name, known)}"
        elif name == MEDIAN_TIME:
            yield f"treatment.{key}: a median time may not be reached. Use {RESTRICTED_MEAN}."
    yield from _subgroup_problems(study, treatment)
    if treatment.mediation and not (study.event and study.markers):
        yield "treatment.mediation: it needs an event and a marker. Remove the key."
    if tipping := treatment.tipping:
        if tipping.marker not in (names := [marker.name for marker in study.markers]):
            hint = nearest(tipping.marker, names) if names else "Remove `tipping`."
            yield f"treatment.tipping.shift: there is no marker {tipping.marker!r}. {hint}"
        if primary.startswith("median("):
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

"""When a model cannot give the contrasts that the `treatment` section asks for."""

from collections.abc import Iterator

from jointdyn.features.prediction.validation import new_subject_problems
from jointdyn.features.treatment.section import RESTRICTED_MEAN
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study


def treatment_problems(study: Study) -> Iterator[str]:
    if study.treatment is None:
        return
    yield from new_subject_problems(study, "treatment")
    if (column := study.treatment.column) not in covariate_names(study):
        yield (
            f"treatment.column: no formula uses {column!r}, so every contrast would be 0. "
            "Add it to a marker's formula or to event.covariates."
        )
    known = [*study.curve_names, *([RESTRICTED_MEAN] if study.event else [])]
    for marker in study.markers:
        average = "mean" if marker.curve.has_mean else "median"
        kinds = (average, "below_limit", *marker.family.share_words)
        known += [f"{kind}({marker.name})" for kind in kinds]
    for name in study.treatment.margin if isinstance(study.treatment.margin, dict) else []:
        if name not in known:
            yield f"treatment.margin: there is no quantity {name!r}. {nearest(name, known)}"

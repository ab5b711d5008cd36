"""What figures and the report call each contrasted quantity."""

from jointdyn.features.treatment.section import RESTRICTED_MEAN
from jointdyn.study.schema import Study


def split(quantity: str) -> tuple[str, str]:
    """`mean(cd4)` is ("mean", "cd4"), and `survival` is ("survival", "")."""
    kind, _, part = quantity.removesuffix(")").partition("(")
    return kind, part


def figure_name(quantity: str) -> str:
    return "-".join(filter(None, ("treatment", *split(quantity))))


def quantity_label(study: Study, quantity: str) -> str:
    kind, part = split(quantity)
    if kind == "mean":
        return next(f"Mean {marker.label}" for marker in study.markers if marker.name == part)
    return {
        "below_limit": f"Probability of {part} under the limit",
        "survival": "Probability of being event-free",
        "incidence": f"Cumulative incidence of {part}",
        RESTRICTED_MEAN: f"Restricted mean event-free time ({study.data.time_unit}s)",
    }[kind]

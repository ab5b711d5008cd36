"""When a study does not describe a planned trial."""

from collections.abc import Iterator

from jointdyn.features.forecast.validation import single_event_problems
from jointdyn.features.treatment.section import HAZARD_RATIO, RESTRICTED_MEAN, split
from jointdyn.features.treatment.validation import primary_quantity
from jointdyn.study.schema import Study

_BETTER = {
    HAZARD_RATIO: "lower",
    "incidence": "lower",
    "survival": "higher",
    RESTRICTED_MEAN: "higher",
}


def better(study: Study) -> str | None:
    """The side of the primary contrast on which an arm is better than the reference."""
    assert study.power and study.power.joint and study.treatment
    kind = split(primary_quantity(study, study.treatment))[0]
    return study.power.joint.better or _BETTER.get(kind)


def power_problems(study: Study) -> Iterator[str]:
    if (asked := study.power) is None:
        return
    yield from single_event_problems(study, "power")
    if study.treatment is None:
        yield "power: name the arms, and the joint model's contrast, in a `treatment` section."
    elif asked.joint and better(study) is None:
        yield "power.joint.better: say whether a `higher` or a `lower` marker is a benefit."
    if (design := study.simulation) is None:
        yield "power: give the planned `covariates`, `visits` and `follow_up` in `simulation`."
    elif design.changes and not study.data.is_simulated:
        yield "simulation.changes: power draws its trials from the fit's own model. Remove the key."
    if len(set(asked.subjects)) < len(asked.subjects):
        yield "power.subjects: a size is repeated. Remove one."
    if asked.events and len(asked.events) != len(asked.subjects):
        yield "power.events: give one number for each of `subjects`."
    elif any(
        events and events > subjects
        for subjects, events in zip(asked.subjects, asked.events, strict=False)
    ):
        yield "power.events: a trial cannot have more events than subjects."
    if asked.time and asked.time < asked.accrual:
        yield "power.time: it counts from the first entry, so it must be at least `accrual`."

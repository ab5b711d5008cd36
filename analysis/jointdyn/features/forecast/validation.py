"""When a study cannot be forecast."""

import re
from collections.abc import Iterator

from jointdyn.features.prediction.validation import new_subject_problems
from jointdyn.study.formulas import covariate_names
from jointdyn.study.messages import nearest
from jointdyn.study.schema import Study

_ARM = re.compile(r"(?<![a-z])(arm|trt|treat|drug|group|grp|rx|alloc)", re.IGNORECASE)


def single_event_problems(study: Study, section: str) -> Iterator[str]:
    """A trial is played forward only if each subject is at risk of one event, from time 0."""
    if (event := study.event) is None:
        yield f"{section}: it counts events. Add an event."
    elif event.start or event.times:
        yield (
            f"{section}: it takes one row of follow-up a subject, and so no recurrences, states or "
            "start-stop rows. Give the first event's `time` and `status`, with no event.start or "
            "event.times."
        )
    elif study.data.varying:
        yield (
            f"{section}: the future of a changing covariate is unknown. Model it as a marker, or "
            "take it out of data.varying and use its first value."
        )
    elif event.time is None or event.lower:
        yield (
            f"{section}: it needs exact or right-censored times. Give the event a `time`, such as "
            "the visit at which it was seen, and a `status`."
        )
    elif event.entry is not None:
        yield f"{section}: time must count from each subject's entry. Remove event.entry."


def arm_column(study: Study) -> str | None:
    """Without a `treatment` section, the one covariate that is named like an arm."""
    if study.treatment:
        return study.treatment.column
    named = [name for name in covariate_names(study) if _ARM.search(name)]
    return named[0] if len(named) == 1 else None


def cut_problems(study: Study) -> Iterator[str]:
    """Every fit of the study is of the cut data."""
    if study.forecast and study.event:
        yield from single_event_problems(study, "forecast")


def forecast_problems(study: Study) -> Iterator[str]:
    if (asked := study.forecast) is None:
        return
    yield from new_subject_problems(study, "forecast")
    yield from single_event_problems(study, "forecast")
    if not (asked.times or asked.targets or asked.success):
        yield "forecast: nothing is asked for. Give `times`, `events` or `success`."
    for moment in asked.moments:
        if isinstance(moment, str) != asked.has_dates:
            kind = "a date" if asked.has_dates else "a number"
            yield f"forecast: the cutoff is {kind}, so the time {moment} must be {kind} too."
        elif asked.since_cutoff(moment, study.data.time_unit) < 0:
            yield (
                f"forecast: the time {moment} is before the cutoff, {asked.cutoff}. "
                "Times are on the trial's calendar, and do not count from the cutoff."
            )
    causes = list(study.event.causes or ()) if study.event else []
    if asked.cause is not None and asked.cause not in causes:
        hint = nearest(asked.cause, causes) if causes else "Remove the key."
        yield f"forecast.cause: event.causes has no {asked.cause!r}. {hint}"
    if asked.enrol and max(asked.targets, default=0) > asked.enrol.subjects:
        yield (
            f"forecast: {asked.enrol.subjects:,} subjects cannot have {max(asked.targets):,} "
            "events. enrol.subjects is the size of the whole trial."
        )
    if asked.success and arm_column(study) is None:
        yield (
            "forecast.success: the test compares arms. Name them in a `treatment` section. "
            "If the data are blinded, remove `success`; counts and dates need no arm."
        )

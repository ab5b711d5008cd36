"""What a reader is told that each of an event's curves is."""

from collections.abc import Iterable

from jointdyn.model.events.scheme import split
from jointdyn.study.labels import Label, Labels
from jointdyn.study.schema import Study


def with_ending(study: Study, quantities: Iterable[str] = ()) -> Study:
    """With a label for the event that ends a history, which only the data may tell.

    It is the one cause that has no curve of its own among `quantities`.
    """
    event, labels = study.event, study.labels
    if not (event and event.has_histories) or "event" in labels.root:
        return study
    own = {part for kind, part in map(split, quantities) if kind in ("count", "incidence")}
    rest = [x for x in event.causes or () if x not in {*own, *event.recurrent, *event.times}]
    ending = Label.model_construct(label=labels.event(*rest) if len(rest) == 1 else "a final event")
    return study.model_copy(update={"labels": Labels(labels.root | {"event": ending})})


def curve_words(study: Study, quantity: str) -> str:
    """As in the middle of a sentence."""
    (kind, part), labels = split(quantity), with_ending(study).labels
    return {
        "survival": f"probability of being {labels.free()}",
        "state": f"probability of the state {labels.name(part)}",
        "incidence": f"cumulative incidence of {labels.event(part)}",
        "count": f"mean count of {labels.event(part)}",
        "cumulative_hazard": f"cumulative hazard of {labels.event(part)}",
    }[kind]

"""When a model cannot predict for new subjects, or have its accuracy measured."""

from collections.abc import Iterator

from jointdyn.study.approach import known_markers
from jointdyn.study.schema import Study


def new_subject_problems(study: Study, question: str) -> Iterator[str]:
    for marker in known_markers(study):
        yield (
            f"{question}: a {study.approach} fit takes {marker.name} as known, so it has no model "
            "of it for other subjects, times or arms. Use a fit with `approach: joint`."
        )


def prediction_problems(study: Study) -> Iterator[str]:
    if study.prediction is None:
        return
    yield from new_subject_problems(study, "prediction")
    if study.event is None:
        yield "prediction: accuracy is that of an event's predicted risk. Add an event."
    elif study.event.time is None or study.event.lower:
        yield (
            "prediction: accuracy needs exact or right-censored times. With an event between "
            "visits, it is not known who is at risk at a landmark. Remove the section; "
            "`jointdyn predict` works without it."
        )

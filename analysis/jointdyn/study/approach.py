"""What each `approach` leaves of the stated model in the likelihood."""

from jointdyn.study.association import links_of
from jointdyn.study.parts import Event, Marker
from jointdyn.study.schema import Comparison, Study

PLUGGING_IN = ("naive", "two_step")


def users_of(study: Study, name: str) -> list[str]:
    """The markers whose mean has this marker for a covariate."""
    return [marker.name for marker in study.markers if name in marker.inputs]


def known_markers(study: Study) -> list[Marker]:
    """The covariate markers that the fit takes as known, and so has no likelihood for."""
    if study.approach not in PLUGGING_IN:
        return []
    return [marker for marker in study.markers if users_of(study, marker.name)]


def modelled_markers(study: Study) -> list[Marker]:
    known = known_markers(study)
    return [marker for marker in study.markers if marker not in known]


def modelled_event(study: Study) -> Event | None:
    """With the association terms that the approach keeps."""
    if study.event is None or study.approach in ("joint", "two_step"):
        return study.event
    shared = [] if study.approach == "separate" else [m.name for m in modelled_markers(study)]
    return study.event.keeping(lambda term: all(x.marker in shared for x in links_of([term])))


def first_step(study: Study) -> Study:
    """The covariate markers alone, under the priors that the joint fit gives them."""
    alone = {"markers": known_markers(study), "event": None, "approach": "joint"}
    # `comparison.draws` is also how many draws of the subjects' effects are kept to average.
    settings = {"time_scale": study.fixed_time_scale, "comparison": Comparison()}
    return study.model_copy(update=alone | settings)

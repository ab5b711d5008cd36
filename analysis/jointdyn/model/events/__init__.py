"""The laws that the event's `model` can name."""

from jointdyn.model.events.base import Cause
from jointdyn.model.events.failure_time import FailureTime
from jointdyn.model.events.hazard import GeneralHazard, ProportionalHazards

EVENT_MODELS: dict[str, type[Cause]] = {
    "accelerated_failure_time": FailureTime,
    "general_hazard": GeneralHazard,
    "proportional_hazards": ProportionalHazards,
}

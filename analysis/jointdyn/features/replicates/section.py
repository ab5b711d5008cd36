"""The `replicates` section: how many trials to draw, and under which designs."""

from typing import Annotated, Any, Literal

from pydantic import Field

from jointdyn.study.batches import Batched
from jointdyn.study.simulation import MAX_SUBJECTS, Positive


class Replicates(Batched):
    # These three are crossed. An empty one leaves the `simulation` section as it is.
    generating: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    subjects: list[Annotated[int, Field(ge=2, le=MAX_SUBJECTS)]] = Field(default_factory=list)
    censored: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=list)

    # The key of `simulation` that is moved until that share is censored.
    censor_by: Literal["follow_up", "dropout_rate"] = "follow_up"
    times: list[Positive] = Field(default_factory=list)
    criteria: bool = True

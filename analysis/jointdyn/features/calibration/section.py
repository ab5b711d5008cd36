"""The `calibration` section."""

from jointdyn.study.batches import Batched

# Each truth is ranked among this many draws, and each model is tested at this family-wise level.
DRAWS, LEVEL = 99, 0.01
LOG_LIKELIHOOD = "log likelihood"
PASSED, REJECTED, INCOMPLETE = "passed", "rejected", "incomplete"


class Calibration(Batched):
    """Every fit of the study is calibrated on `count` trials."""

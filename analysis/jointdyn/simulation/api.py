"""Simulating from Python."""

from typing import Any

from jointdyn.api import StudyLike
from jointdyn.simulation.trial import Simulated, simulate_trial
from jointdyn.study.load import load_study
from jointdyn.study.parsing import validate
from jointdyn.study.schema import Study


def simulate(study: StudyLike, **design: Any) -> Simulated:
    """Draw a trial from a study's model. No file is written.

    Keywords such as `subjects=1000` or `seed=2` replace keys of the `simulation` section, or supply
    them where there is none. `parameters` replaces only the values that it names.
    """
    loaded = study if isinstance(study, Study) else load_study(study)
    content = loaded.model_dump()
    stated = content["simulation"] or {}
    parameters = stated.get("parameters", {}) | dict(design.get("parameters", {}))
    content["simulation"] = stated | design | {"parameters": parameters}
    return simulate_trial(validate(content))

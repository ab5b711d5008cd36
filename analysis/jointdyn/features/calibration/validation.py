"""What a study must be for its models to be calibrated, and which of them are controls."""

from collections.abc import Iterator

from jointdyn.features.calibration.section import DRAWS
from jointdyn.study.generating import design_of
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, override


def truth_study(study: Study) -> Study:
    """The model that a calibration's trials come from, with its priors."""
    return override(study, design_of(study).changes, "simulation.changes: ")


def is_control(study: Study) -> bool:
    """Whether the trials come from another model than the fitted one, which should be rejected."""
    return truth_study(study) != override(study, {})


def calibration_problems(study: Study) -> list[str]:
    if study.calibration is None:
        return []
    found = (problem for fit in fits(study).values() for problem in _problems(fit))
    return [f"calibration: {problem}" for problem in dict.fromkeys(found)]


def _problems(study: Study) -> Iterator[str]:
    if study.calibration is None:
        yield "a variant removes the section. Remove the variant instead."
    if not study.data.is_simulated:
        yield "it draws its own trials. Set `data.visits: simulated`."
    for section in ("replicates", "scenarios", "prediction", "treatment", "forecast", "power"):
        if getattr(study, section):
            yield f"it runs alone. Move `{section}` to another study file."
    if study.approach != "joint":
        yield f"a {study.approach} fit is not the posterior of the joint model. Remove `approach`."
    if design_of(study).entry:
        yield (
            "under simulation.entry, who enters says something of the parameters that the "
            "likelihood leaves out, so exact draws would not rank evenly. Remove the key."
        )
    if min(study.comparison.draws, study.sampler.chains * study.sampler.draws) < DRAWS:
        yield (
            f"it ranks among {DRAWS} draws. Raise comparison.draws, and sampler.draws over all "
            "chains, to that or more."
        )

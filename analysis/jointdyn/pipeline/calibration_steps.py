"""The steps of simulation-based calibration, and the jobs that a study makes of them."""

from jointdyn.pipeline.batches import add_batches
from jointdyn.pipeline.plan import MODEL, Plan
from jointdyn.pipeline.steps import Job, Step
from jointdyn.study.variants import fits

_READS = ("seed", "simulation", "data", *MODEL)

MODELS = Step(
    "calibration_models",
    "jointdyn.features.calibration.steps:write_models",
    reads=(*_READS, "variants"),
    aggregate=("models/*.json", "tables/*.csv"),
    local=True,
)
BATCH = Step(
    "calibration",
    "jointdyn.features.calibration.steps:write_batch",
    reads=(*_READS, "sampler", "comparison.draws"),
    aggregate=("*.csv",),
    packages=("nutpie",),
    costly=True,
)
SUMMARY = Step(
    "calibration_summary",
    "jointdyn.features.calibration.summary:write_summary",
    reads=(*_READS, "variants", "calibration"),
    aggregate=("tables/*.csv",),
)
FIGURES = Step("calibration_figures", "jointdyn.features.calibration.figures:write_figures")
CALIBRATION_STEPS = (MODELS, BATCH, SUMMARY, FIGURES)


def add_calibration(plan: Plan) -> None:
    plan.gates.append(plan.add(MODELS).id)
    batches: dict[str, Job] = {}
    for name, fit in fits(plan.study).items():
        assert fit.calibration is not None
        arguments = {"fit": name}
        batches |= add_batches(plan, BATCH, fit.calibration, name, study=fit, arguments=arguments)
    plan.add(FIGURES, needs={"summary": plan.add(SUMMARY, needs={"batches": batches})})

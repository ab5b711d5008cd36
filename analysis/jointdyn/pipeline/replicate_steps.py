"""The steps of a simulation study, and the jobs that a study with `replicates` makes of them."""

from jointdyn.features.replicates.validation import designs
from jointdyn.pipeline.batches import add_batches
from jointdyn.pipeline.plan import MODEL, WHOLE_STUDY, Plan
from jointdyn.pipeline.steps import Job, Step
from jointdyn.study.variants import fits

DESIGNS_CHECK = Step(
    "designs_check", "jointdyn.pipeline.tasks.designs:check", reads=WHOLE_STUDY, local=True
)
DESIGN = Step(
    "design",
    "jointdyn.features.replicates.design:write_design",
    reads=("seed", "simulation", "data", *MODEL, "replicates.censor_by", "replicates.times"),
    aggregate=("design.json",),
)
REPLICATES = Step(
    "replicates",
    "jointdyn.features.replicates.fitting:write_batch",
    reads=("seed", "data", *MODEL, "sampler", "comparison", "replicates.criteria"),
    aggregate=("outcomes.csv", "estimates.csv"),
    packages=("nutpie",),
    costly=True,
)
PERFORMANCE = Step(
    "performance",
    "jointdyn.features.replicates.summary:write_summary",
    reads=WHOLE_STUDY,
    aggregate=("tables/*.csv",),
)
PERFORMANCE_FIGURES = Step(
    "performance_figures",
    "jointdyn.features.replicates.figures:write_figures",
    reads=("variants", "primary"),
)
REPLICATE_STEPS = (DESIGNS_CHECK, DESIGN, REPLICATES, PERFORMANCE, PERFORMANCE_FIGURES)


def add_replicates(plan: Plan) -> None:
    study, asked = plan.study, plan.study.replicates
    assert asked is not None
    # A mistake in the study file must stop the run, and not be counted as failed fits.
    plan.gates.append(plan.add(DESIGNS_CHECK).id)
    settled: dict[str, Job] = {}
    batches: dict[str, Job] = {}
    fitted = fits(study)
    for name, design in designs(study).items():
        settled[name] = plan.add(
            DESIGN,
            name,
            study=design.source,
            folder=f"replicates/{name}",
            arguments={"censored": design.censored},
        )
        plan.gates.append(settled[name].id)
        for fit, model in fitted.items():
            batches |= add_batches(
                plan,
                REPLICATES,
                asked,
                f"{name}/{fit}",
                study=model.model_copy(update={"simulation": design.source.simulation}),
                needs={"design": settled[name]},
                arguments={"fit": fit},
            )
    summary = plan.add(PERFORMANCE, needs={"designs": settled, "batches": batches})
    plan.add(PERFORMANCE_FIGURES, needs={"summary": summary}, optional=True)

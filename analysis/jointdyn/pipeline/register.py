"""Every step of the workflow, and the jobs that a study makes of them.

To add a step: declare it, list it in STEPS, and add its jobs in `plan_study`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from jointdyn.data.sources import data_slice
from jointdyn.features.scenarios.section import PRIMARY, every_fit, scenarios
from jointdyn.pipeline.calibration_steps import CALIBRATION_STEPS, add_calibration
from jointdyn.pipeline.plan import MODEL, WHOLE_STUDY, Plan
from jointdyn.pipeline.replicate_steps import REPLICATE_STEPS, add_replicates
from jointdyn.pipeline.sources import source_hashes
from jointdyn.pipeline.steps import Job, Step, digest
from jointdyn.study.generating import generating_study
from jointdyn.study.schema import Study
from jointdyn.study.variants import course_fits, fits, primary_fit

SIMULATE = Step(
    "simulate",
    "jointdyn.simulation.files:write_simulation",
    reads=("seed", "simulation", "data", *MODEL),
    aggregate=("truth.csv",),
    patient_level=("visits.csv",),
)
SIMULATED_FIGURES = Step(
    "simulated_figures",
    "jointdyn.figures.simulation:write_figures",
    reads=("markers", "event", "data.time_unit"),
)
DATA = Step(
    "data",
    "jointdyn.pipeline.tasks.data:write_data",
    aggregate=("counts.csv", "cautions.json"),
    patient_level=("trial.json", "events.csv", "marker-*.csv"),
    local=True,
)
PRIORS = Step(
    "priors",
    "jointdyn.pipeline.tasks.priors:check_priors",
    reads=(*MODEL, "variants", "primary", "scenarios"),
    local=True,
)
FIT = Step(
    "fit",
    "jointdyn.pipeline.tasks.fit:write_fit",
    reads=("seed", *MODEL, "sampler", "comparison"),
    aggregate=("posterior.nc", "model.json", "summary.csv", "diagnostics.json"),
    patient_level=("subjects.nc",),
    packages=("nutpie",),
    costly=True,
    threads=4,
)
CHECKS = Step("checks", "jointdyn.assessment.checks:write_checks", reads=("seed", "findings"))
PRIOR_CHECKS = Step(
    "prior_checks",
    "jointdyn.assessment.prior_checks:write_prior_checks",
    reads=("seed", "findings"),
    aggregate=("tables/*.csv",),
    packages=("nutpie",),
    costly=True,
    threads=4,
)
COMPARE = Step(
    "compare",
    "jointdyn.assessment.compare:write_comparison",
    reads=("variants", "findings"),
    aggregate=("comparison.csv", "tables/*.csv"),
)
FIGURES = Step("figures", "jointdyn.figures.standard:write_figures", reads=("variants", "primary"))
SCENARIO = replace(
    FIT,
    name="scenario",
    function="jointdyn.pipeline.tasks.scenario:write_scenario",
    reads=("seed", *MODEL, "sampler", "comparison.draws"),
)
SCENARIO_TABLE = Step(
    "scenario_table",
    "jointdyn.features.scenarios.table:write_scenarios",
    reads=("variants", "primary", "scenarios", "findings"),
    aggregate=("tables/scenarios.csv",),
)
SCENARIO_FIGURE = Step("scenario_figure", "jointdyn.features.scenarios.figures:write_figure")
ARMS = Step(
    "arms",
    "jointdyn.features.treatment.arms:write_arms",
    reads=("treatment", "markers", "event", "data.time_unit"),
    aggregate=("tables/*.csv",),
    local=True,
)
CONTRASTS = Step(
    "contrasts",
    "jointdyn.features.treatment.contrasts:write_contrasts",
    reads=("seed", "treatment"),
    aggregate=("tables/*.csv",),
)
CONTRAST_FIGURES = Step("contrast_figures", "jointdyn.features.treatment.figures:write_figures")
FOLD = Step(
    "fold",
    "jointdyn.features.prediction.folds:write_fold",
    reads=("seed", *MODEL, "sampler", "comparison", "prediction.folds"),
    aggregate=FIT.aggregate,
    packages=FIT.packages,
    costly=True,
    threads=4,
)
ACCURACY = Step(
    "accuracy",
    "jointdyn.features.prediction.accuracy:write_accuracy",
    reads=("seed", "prediction"),
    aggregate=("tables/*.csv",),
    patient_level=("tables/risks.csv",),
)
ACCURACY_FIGURES = Step("accuracy_figures", "jointdyn.features.prediction.figures:write_figures")
REPORT = Step(
    "report",
    "jointdyn.report.render:write_report",
    reads=WHOLE_STUDY,
    patient_level=("report.html",),  # It shows individual fits. A bundle writes its own.
    files=("reports/*",),
)
MANIFEST = Step(
    "manifest",
    "jointdyn.audit.manifest:write_manifest",
    reads=WHOLE_STUDY,
    aggregate=("manifest.json",),
    local=True,
)

STEPS = {
    step.name: step
    for step in (
        SIMULATE,
        SIMULATED_FIGURES,
        DATA,
        PRIORS,
        FIT,
        CHECKS,
        PRIOR_CHECKS,
        COMPARE,
        FIGURES,
        SCENARIO,
        SCENARIO_TABLE,
        SCENARIO_FIGURE,
        ARMS,
        CONTRASTS,
        CONTRAST_FIGURES,
        FOLD,
        ACCURACY,
        ACCURACY_FIGURES,
        *REPLICATE_STEPS,
        *CALIBRATION_STEPS,
        REPORT,
        MANIFEST,
    )
}


def plan_study(study: Study) -> Plan:
    plan = Plan(study, origin=digest(source_hashes(study)))
    if study.data.is_simulated:
        source = generating_study(study)
        plan.origin = digest(source.model_dump(include={"seed", "simulation"}))
    if study.replicates:
        add_replicates(plan)
    elif study.calibration:
        add_calibration(plan)
    else:
        _add_analysis(plan)
    plan.add(REPORT, after=list(plan.jobs.values()))
    plan.add(MANIFEST, after=list(plan.jobs.values()))
    return plan


def _add_analysis(plan: Plan) -> None:
    """Of one trial."""
    study = plan.study
    if study.data.is_simulated:
        plan.add(SIMULATE, study=generating_study(study), folder="simulation")
    joint, courses = fits(study), course_fits(study)
    trial = _add_data(plan, study)
    if study.data.is_simulated:
        plan.add(SIMULATED_FIGURES, needs={"data": trial}, optional=True)
    data = {name: _add_data(plan, fit) for name, fit in joint.items()}
    if any(fit.priors.parameters for fit in every_fit(study).values()):
        every = {label: _add_data(plan, fit) for label, fit in every_fit(study).items()}
        plan.gates.append(plan.add(PRIORS, needs={"data": every}).id)
    if study.treatment:
        # A misspelt arm should not wait for the fits.
        plan.gates.append(plan.add(ARMS, needs={"data": data[primary_fit(study)]}).id)
    # A course sees the rows and subjects that the study's rules left to the joint fits.
    data |= dict.fromkeys(courses, trial)
    for name, fit in (joint | courses).items():
        needs = {"data": data[name]}
        plan.add(FIT, name, study=fit, folder=f"fits/{name}", needs=needs, optional=True)
    _add_assessment(plan, data)
    _add_questions(plan, data)
    _add_scenarios(plan, data)


def _add_assessment(plan: Plan, data: dict[str, Job]) -> None:
    """The checks of each fit, those of the primary fit's priors, the comparison and the figures."""
    studies, primary = fits(plan.study) | course_fits(plan.study), primary_fit(plan.study)
    fitted = {name: plan.jobs[f"fit/{name}"] for name in studies}

    def add(step: Step, name: str, folder: str) -> Job:
        needs = {"fit": fitted[name], "data": data[name]}
        return plan.add(step, name, study=studies[name], folder=folder, needs=needs, optional=True)

    checks = {name: add(CHECKS, name, f"fits/{name}/checks") for name in studies}
    prior_checks = add(PRIOR_CHECKS, primary, "")
    truth = {"simulation": job} if (job := plan.jobs.get("simulate/all")) else {}
    compare = plan.add(COMPARE, needs={"fitted": fitted, "checks": checks, **truth})
    joint = {name: checks[name] for name in fits(plan.study)}
    plan.add(FIGURES, needs={"checks": joint}, after=[compare, prior_checks])


def _add_questions(plan: Plan, data: dict[str, Job]) -> None:
    """The primary fit's treatment contrasts, and the accuracy of its predictions."""
    primary = primary_fit(plan.study)
    study = fits(plan.study)[primary]
    needs: dict[str, Any] = {"fit": plan.jobs[f"fit/{primary}"], "data": data[primary]}
    add = partial(plan.add, study=study, optional=True)
    if study.treatment:
        add(CONTRAST_FIGURES, needs={"contrasts": add(CONTRASTS, primary, needs=needs)})
    if study.prediction:
        trial = {"data": data[primary]}
        folds = {
            str(k): add(FOLD, str(k), folder=f"folds/{k}", needs=trial, arguments={"fold": k})
            for k in range(1, (study.prediction.folds or 0) + 1)
        }
        accuracy = add(ACCURACY, primary, needs=needs | ({"folds": folds} if folds else {}))
        add(ACCURACY_FIGURES, primary, needs=needs | {"accuracy": accuracy})


def _add_scenarios(plan: Plan, data: dict[str, Job]) -> None:
    primary = primary_fit(plan.study)
    fitted, trials = {PRIMARY: plan.jobs[f"fit/{primary}"]}, {PRIMARY: data[primary]}
    add = partial(plan.add, optional=True)
    for name, scenario in scenarios(plan.study).items():
        trials[name] = _add_data(plan, scenario.study)
        needs, folder = {"data": trials[name]}, f"scenarios/{name}"
        fitted[name] = add(SCENARIO, name, study=scenario.study, folder=folder, needs=needs)
    if len(fitted) > 1:
        table = add(SCENARIO_TABLE, needs={"fitted": fitted, "data": trials})
        add(SCENARIO_FIGURE, needs={"tables": table})


def _add_data(plan: Plan, study: Study) -> Job:
    """The job that prepares this study's trial. Studies that prepare alike share one."""
    settings, sources = data_slice(study), source_hashes(study)
    own = (settings, sources) == (data_slice(plan.study), source_hashes(plan.study))
    name = "study" if own else digest((settings, sources))[:8]
    return plan.jobs.get(f"data/{name}") or plan.add(
        DATA,
        name,
        study=study,
        folder="data" if own else f"data/{name}",
        needs={"simulation": job} if (job := plan.jobs.get("simulate/all")) else None,
        sources=sources,
        settings=settings,
        optional=not own,
    )

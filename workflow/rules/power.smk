# What the study's `power` section asks of a planned trial.

PLAN = FITS[PRIMARY].power
PLANNED_FROM = [] if STUDY.data.is_simulated else f"<study>/fits/{PRIMARY}/posterior.nc"
GROUPS = PLAN.groups(bool(PLANNED_FROM)) if PLAN else {}
OF_A_PLAN = ["seed", "data", *MODEL, "simulation", "treatment"]


rule planned_trials:
    """Draw a batch of planned trials of one size, and fit the joint model to each."""
    input:
        fit=PLANNED_FROM,
        key=keyed(
            FITS[PRIMARY],
            reads=[*OF_A_PLAN, "sampler", "power.accrual", "power.time", "power.joint.better"],
            folder="replicates/{group}/{batch}",
            arguments=planned_arguments,
            settings=planned_settings,
            optional=True,
            costly=True,
        ),
    output:
        outcomes="<study>/replicates/{group}/{batch}/outcomes.csv",
    log:
        "<study>/logs/planned_trials/{group}+{batch}.log",
    benchmark:
        "<timings>/planned_trials/{group}+{batch}.tsv"
    wildcard_constraints:
        group=one_of(GROUPS),
        batch="[0-9]+-[0-9]+",
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/planned_trials.py"


rule power:
    """Make the log-rank test in many planned trials, and count the successes of both tests."""
    input:
        fit=PLANNED_FROM,
        batches=[
            f"<study>/replicates/{batch}/outcomes.csv"
            for group in GROUPS
            for batch in PLAN.joint.batches(group)
        ],
        key=keyed(FITS[PRIMARY], reads=[*OF_A_PLAN, "power"], optional=True),
    output:
        table=report("<study>/tables/power.csv", caption="../report/power.rst", category="Power"),
    log:
        "<study>/logs/power/all.log",
    benchmark:
        "<timings>/power/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/power.py"


rule power_figures:
    """Draw power and assurance against the trial's size."""
    input:
        power=rules.power.output.table,
        key=keyed(FITS[PRIMARY], reads=["labels"], optional=True),
    output:
        "<study>/figures/power.png",
    log:
        "<study>/logs/power_figures/all.log",
    benchmark:
        "<timings>/power_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/power_figures.py"


if PLAN:
    REPORTED += [*rules.power.output, *rules.power_figures.output]

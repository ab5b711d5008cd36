# What the study's `treatment`, `forecast`, `prediction` and `scenarios` sections ask of the primary fit.

from jointdyn.features.treatment.section import figure_name
from jointdyn.features.treatment.validation import quantities


rule arms:
    """Describe the arms at baseline and over the follow-up."""
    input:
        data=trial_of_primary,
        key=keyed(FITS[PRIMARY], reads=["treatment", "markers", "event", "data.time_unit"]),
    output:
        baseline="<study>/tables/baseline.csv",
        follow_up="<study>/tables/follow_up.csv",
    log:
        "<study>/logs/arms/all.log",
    benchmark:
        "<timings>/arms/all.tsv"
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/arms.py"


rule contrasts:
    """Contrast the arms, over the trial's own subjects."""
    input:
        fit=f"<study>/fits/{PRIMARY}/posterior.nc",
        data=trial_of_primary,
        key=keyed(
            FITS[PRIMARY], reads=["seed", "treatment"], arguments={"name": PRIMARY}, optional=True
        ),
    output:
        table=report(
            "<study>/tables/treatment.csv", caption="../report/treatment.rst", category="Treatment"
        ),
        curves="<study>/tables/treatment_curves.csv",
    log:
        "<study>/logs/contrasts/all.log",
    benchmark:
        "<timings>/contrasts/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/contrasts.py"


rule contrast_figures:
    """Draw each contrast over time."""
    input:
        contrasts=rules.contrasts.output.table,
        key=keyed(FITS[PRIMARY], reads=["labels"], optional=True),
    output:
        f"<study>/figures/{figure_name(quantities(FITS[PRIMARY])[0])}.png",
    log:
        "<study>/logs/contrast_figures/all.log",
    benchmark:
        "<timings>/contrast_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/contrast_figures.py"


if STUDY.treatment:
    REPORTED += [*rules.arms.output, *rules.contrasts.output, *rules.contrast_figures.output]


rule forecast:
    """Play the cut trial forward, under its fit and under one without markers."""
    input:
        fit=f"<study>/fits/{PRIMARY}/posterior.nc",
        data=trial_of_primary,
        key=keyed(
            FITS[PRIMARY],
            reads=["seed", "forecast", "treatment.column", "treatment.reference"],
            optional=True,
            costly=True,
        ),
    output:
        table=report(
            "<study>/tables/forecast.csv", caption="../report/forecast.rst", category="Forecast"
        ),
        models="<study>/tables/forecast_models.csv",
    log:
        "<study>/logs/forecast/all.log",
    benchmark:
        "<timings>/forecast/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/forecast.py"


rule forecast_figures:
    """Draw the count of events over calendar time."""
    input:
        forecast=rules.forecast.output.table,
        key=keyed(FITS[PRIMARY], reads=["labels"], optional=True),
    output:
        "<study>/figures/forecast.png",
    log:
        "<study>/logs/forecast_figures/all.log",
    benchmark:
        "<timings>/forecast_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/forecast_figures.py"


if FITS[PRIMARY].forecast:
    REPORTED += [*rules.forecast.output, *rules.forecast_figures.output]


rule fold:
    """Fit the primary model without one fold of the subjects."""
    input:
        data=trial_of_primary,
        key=keyed(
            FITS[PRIMARY],
            reads=["seed", *MODEL, "sampler", "comparison", "prediction.folds"],
            folder="folds/{fold}",
            optional=True,
            costly=True,
        ),
    output:
        posterior="<study>/folds/{fold}/posterior.nc",
    log:
        "<study>/logs/fold/{fold}.log",
    benchmark:
        "<timings>/fold/{fold}.tsv"
    wildcard_constraints:
        fold=one_of(FOLDS),
    priority: 1
    conda:
        ENVIRONMENT
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/fold.py"


rule accuracy:
    """Score the dynamic predictions at each landmark and horizon."""
    input:
        fit=f"<study>/fits/{PRIMARY}/posterior.nc",
        data=trial_of_primary,
        folds=expand(rules.fold.output.posterior, fold=FOLDS),
        key=keyed(
            FITS[PRIMARY], reads=["seed", "prediction"], arguments={"name": PRIMARY}, optional=True
        ),
    output:
        table=report(
            "<study>/tables/accuracy.csv", caption="../report/accuracy.rst", category="Prediction"
        ),
    log:
        "<study>/logs/accuracy/all.log",
    benchmark:
        "<timings>/accuracy/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/accuracy.py"


rule accuracy_figures:
    """Draw the accuracy, the calibration, and some subjects' predictions."""
    input:
        fit=f"<study>/fits/{PRIMARY}/posterior.nc",
        data=trial_of_primary,
        accuracy=rules.accuracy.output.table,
        key=keyed(FITS[PRIMARY], reads=["labels"], arguments={"name": PRIMARY}, optional=True),
    output:
        "<study>/figures/accuracy.png",
    log:
        "<study>/logs/accuracy_figures/all.log",
    benchmark:
        "<timings>/accuracy_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/accuracy_figures.py"


if STUDY.prediction:
    REPORTED += [*rules.accuracy.output, *rules.accuracy_figures.output]


rule scenario:
    """Fit the primary model with one change. It is not ranked, so it needs no leave-one-out."""
    input:
        data=lambda wildcards: prepared(SCENARIOS[wildcards.scenario]),
        key=keyed(
            lambda wildcards: SCENARIOS[wildcards.scenario],
            reads=["seed", *MODEL, "sampler", "comparison.draws"],
            folder="scenarios/{scenario}",
            optional=True,
            costly=True,
        ),
    output:
        posterior="<study>/scenarios/{scenario}/posterior.nc",
        subjects="<study>/scenarios/{scenario}/subjects.nc",
        model="<study>/scenarios/{scenario}/model.json",
        summary="<study>/scenarios/{scenario}/summary.csv",
        diagnostics="<study>/scenarios/{scenario}/diagnostics.json",
    log:
        "<study>/logs/scenario/{scenario}.log",
    benchmark:
        "<timings>/scenario/{scenario}.tsv"
    wildcard_constraints:
        scenario=one_of(SCENARIOS),
    priority: 1
    conda:
        ENVIRONMENT
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/scenario.py"


rule scenario_table:
    """Tabulate and draw how each conclusion moves from one scenario to the next."""
    input:
        fitted=[
            f"<study>/fits/{PRIMARY}/posterior.nc",
            *expand(rules.scenario.output.posterior, scenario=SCENARIOS),
        ],
        key=keyed(
            STUDY,
            reads=["seed", "variants", "primary", "scenarios", "findings", "treatment", "labels"],
            optional=True,
        ),
    output:
        table=report(
            "<study>/tables/scenarios.csv", caption="../report/scenarios.rst", category="Scenarios"
        ),
    log:
        "<study>/logs/scenario_table/all.log",
    benchmark:
        "<timings>/scenario_table/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/scenario_table.py"


if SCENARIOS:
    REPORTED += rules.scenario_table.output

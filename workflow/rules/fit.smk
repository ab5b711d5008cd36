# The fits, and the checks of each.


rule course_fit:
    """Fit a covariate marker alone, such as CD4, under one course over time."""
    input:
        data=rules.data.output.trial,
        key=keyed(
            lambda wildcards: COURSES[wildcards.fit],
            reads=["seed", *MODEL, "sampler", "comparison"],
            folder="fits/{fit}",
            optional=True,
            costly=True,
        ),
    output:
        posterior="<study>/fits/{fit}/posterior.nc",
        subjects="<study>/fits/{fit}/subjects.nc",
        model="<study>/fits/{fit}/model.json",
        summary="<study>/fits/{fit}/summary.csv",
        diagnostics="<study>/fits/{fit}/diagnostics.json",
    log:
        "<study>/logs/fit/{fit}.log",
    benchmark:
        "<timings>/fit/{fit}.tsv"
    wildcard_constraints:
        fit=one_of(COURSES),
    priority: 1
    conda:
        ENVIRONMENT
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/fit.py"


rule fit:
    """Fit one variant of the joint model, with leave-one-out."""
    input:
        data=trial_of_fit,
        key=keyed(
            lambda wildcards: FITS[wildcards.fit],
            reads=["seed", *MODEL, "sampler", "comparison"],
            folder="fits/{fit}",
            optional=True,
            costly=True,
        ),
    output:
        posterior="<study>/fits/{fit}/posterior.nc",
        subjects="<study>/fits/{fit}/subjects.nc",
        model="<study>/fits/{fit}/model.json",
        summary="<study>/fits/{fit}/summary.csv",
        diagnostics="<study>/fits/{fit}/diagnostics.json",
    log:
        "<study>/logs/fit/{fit}.log",
    benchmark:
        "<timings>/fit/{fit}.tsv"
    wildcard_constraints:
        fit=one_of(FITS),
    priority: 1
    conda:
        ENVIRONMENT
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/fit.py"


rule checks:
    """Work out one fit's criteria, findings and predictive checks."""
    input:
        fit="<study>/fits/{fit}/posterior.nc",
        data=trial_of_fit,
        key=keyed(
            lambda wildcards: (FITS | COURSES)[wildcards.fit],
            reads=["seed", "findings", "treatment"],
            folder="fits/{fit}/checks",
            optional=True,
        ),
    output:
        criteria="<study>/fits/{fit}/checks/criteria.csv",
    log:
        "<study>/logs/checks/{fit}.log",
    benchmark:
        "<timings>/checks/{fit}.tsv"
    wildcard_constraints:
        fit=one_of(FITS | COURSES),
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/checks.py"


rule prior_checks:
    """See what the primary fit's priors predict, and how its findings lean on them."""
    input:
        fit=f"<study>/fits/{PRIMARY}/posterior.nc",
        data=trial_of_primary,
        key=keyed(
            FITS[PRIMARY],
            reads=["seed", "findings", "treatment"],
            arguments={"name": PRIMARY},
            optional=True,
            costly=True,
        ),
    output:
        f"<study>/tables/prior_{'markers' if FITS[PRIMARY].markers else 'events'}.csv",
    log:
        "<study>/logs/prior_checks/all.log",
    benchmark:
        "<timings>/prior_checks/all.tsv"
    priority: 1
    conda:
        ENVIRONMENT
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/prior_checks.py"

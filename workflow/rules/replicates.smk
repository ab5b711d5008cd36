# A simulation study: many trials of each design, each fitted by every variant.


rule design:
    """Settle one design: tune its censoring, and work out the true values."""
    input:
        key=keyed(
            lambda wildcards: DESIGNS[wildcards.design].source,
            reads=[
                "seed",
                "simulation",
                "data",
                *MODEL,
                "replicates.censor_by",
                "replicates.times",
            ],
            folder="replicates/{design}",
            arguments=lambda wildcards: {"censored": DESIGNS[wildcards.design].censored},
        ),
    output:
        "<study>/replicates/{design}/design.json",
    log:
        "<study>/logs/design/{design}.log",
    benchmark:
        "<timings>/design/{design}.tsv"
    wildcard_constraints:
        design=one_of(DESIGNS),
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/design.py"


rule replicates:
    """Draw a batch of trials, and fit one variant to each."""
    input:
        design="<study>/replicates/{design}/design.json",
        key=keyed(
            lambda wildcards: replicated(wildcards.design, wildcards.fit),
            reads=["seed", "data", *MODEL, "sampler", "comparison", "replicates.criteria"],
            folder="replicates/{design}/{fit}/{batch}",
            arguments=batch_arguments,
            optional=True,
            costly=True,
        ),
    output:
        outcomes="<study>/replicates/{design}/{fit}/{batch}/outcomes.csv",
    log:
        "<study>/logs/replicates/{design}+{fit}+{batch}.log",
    benchmark:
        "<timings>/replicates/{design}+{fit}+{batch}.tsv"
    wildcard_constraints:
        design=one_of(DESIGNS),
        fit=one_of(FITS),
        batch="[0-9]+-[0-9]+",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/replicates.py"


rule performance:
    """Work out bias, coverage and the rate of choosing each model."""
    input:
        designs=expand(rules.design.output, design=DESIGNS),
        batches=[
            f"<study>/replicates/{batch}/outcomes.csv"
            for design in DESIGNS
            for fit in FITS
            for batch in STUDY.replicates.batches(f"{design}/{fit}")
        ],
        key=keyed(STUDY, settings=WHOLE_STUDY),
    output:
        convergence=report(
            "<study>/tables/convergence.csv",
            caption="../report/convergence.rst",
            category="Simulation study",
        ),
        outcomes="<study>/tables/outcomes.csv",
    log:
        "<study>/logs/performance/all.log",
    benchmark:
        "<timings>/performance/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/performance.py"


rule performance_figures:
    """Draw them."""
    input:
        summary=rules.performance.output.convergence,
        key=keyed(STUDY, reads=["variants", "primary", "labels"], optional=True),
    output:
        "<study>/figures/convergence.png",
    log:
        "<study>/logs/performance_figures/all.log",
    benchmark:
        "<timings>/performance_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/performance_figures.py"


REPORTED += [*rules.performance.output, *rules.performance_figures.output]

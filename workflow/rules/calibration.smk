# Simulation-based calibration: trials drawn from each model's priors, and fitted by it.


rule calibration_models:
    """Record each model with its resolved priors."""
    input:
        key=keyed(STUDY, reads=["seed", "simulation", "data", *MODEL, "variants"]),
    output:
        priors="<study>/tables/priors.csv",
    log:
        "<study>/logs/calibration_models/all.log",
    benchmark:
        "<timings>/calibration_models/all.tsv"
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/calibration_models.py"


rule calibration:
    """Draw a batch of trials, fit each, and rank its truth among the draws."""
    input:
        key=keyed(
            lambda wildcards: FITS[wildcards.fit],
            reads=["seed", "simulation", "data", *MODEL, "sampler", "comparison.draws"],
            folder="replicates/{fit}/{batch}",
            arguments=batch_arguments,
            optional=True,
            costly=True,
        ),
    output:
        outcomes="<study>/replicates/{fit}/{batch}/outcomes.csv",
    log:
        "<study>/logs/calibration/{fit}+{batch}.log",
    benchmark:
        "<timings>/calibration/{fit}+{batch}.tsv"
    wildcard_constraints:
        fit=one_of(FITS),
        batch="[0-9]+-[0-9]+",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/calibration.py"


rule calibration_summary:
    """Test whether the ranks are uniform, and draw them."""
    input:
        batches=[
            f"<study>/replicates/{batch}/outcomes.csv"
            for name, fit in FITS.items()
            for batch in fit.calibration.batches(name)
        ],
        key=keyed(STUDY, reads=["seed", "simulation", "data", *MODEL, "variants", "calibration"]),
    output:
        report(
            "<study>/tables/calibration.csv",
            caption="../report/calibration.rst",
            category="Calibration",
        ),
    log:
        "<study>/logs/calibration_summary/all.log",
    benchmark:
        "<timings>/calibration_summary/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/calibration_summary.py"


REPORTED += [*rules.calibration_models.output, *rules.calibration_summary.output]

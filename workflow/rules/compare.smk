# The tables and figures across the fits. A fit that failed is listed as such.


rule compare:
    """Rank the fits by leave-one-out, and gather their estimates and findings."""
    input:
        fitted=expand("<study>/fits/{fit}/summary.csv", fit=FITS | COURSES),
        checks=expand(rules.checks.output.criteria, fit=FITS | COURSES),
        simulation=rules.simulate.output.visits if STUDY.data.is_simulated else [],
        key=keyed(STUDY, reads=["variants", "findings"]),
    output:
        comparison=report(
            "<study>/comparison.csv", caption="../report/comparison.rst", category="Comparison"
        ),
        diagnostics=report(
            "<study>/tables/diagnostics.csv", caption="../report/diagnostics.rst", category="Fits"
        ),
    log:
        "<study>/logs/compare/all.log",
    benchmark:
        "<timings>/compare/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/compare.py"


rule figures:
    """Draw the fits against the data, their findings, and the comparison."""
    input:
        checks=expand(rules.checks.output.criteria, fit=FITS),
        after=[rules.compare.output.comparison, *rules.prior_checks.output],
        key=keyed(STUDY, reads=["variants", "primary", "labels"]),
    output:
        [
            report(f"<study>/figures/{name}.png", caption=f"../report/{name}.rst", category="Fits")
            for name in ("observed_fitted", "posterior_predictive")
            if FITS[PRIMARY].markers
        ]
        or "<study>/figures/ranks.png",
    log:
        "<study>/logs/figures/all.log",
    benchmark:
        "<timings>/figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/figures.py"


REPORTED += [*rules.compare.output, *rules.prior_checks.output, *rules.figures.output]

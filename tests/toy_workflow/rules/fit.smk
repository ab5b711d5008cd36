# Quick rules, which stand in for the analysis in a copy of the workflow.


rule fit:
    input:
        key=keyed(
            lambda wildcards: FITS[wildcards.fit],
            reads=["seed"],
            folder="fits/{fit}",
            sources=hashes_of(STUDY),
            optional=True,
            costly=True,
        ),
    output:
        "<study>/fits/{fit}/draws.txt",
    log:
        "<study>/logs/fit/{fit}.log",
    threads: RUN.threads
    resources:
        **REQUESTS,
    script:
        "../scripts/fit.py"


rule check:
    input:
        fit="<study>/fits/skew_t/draws.txt",
        key=keyed(STUDY, folder="fits/skew_t"),
    output:
        "<study>/fits/skew_t/check.txt",
    log:
        "<study>/logs/check/all.log",
    resources:
        **REQUESTS,
    script:
        "../scripts/check.py"


REPORTED += [*expand(rules.fit.output, fit=FITS), *rules.check.output]

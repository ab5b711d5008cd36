# The report, and the manifest of every file.


rule report:
    """Write the report, and its methods and tables for Word, from whatever finished."""
    input:
        after=REPORTED,
        key=keyed(STUDY, settings=WHOLE_STUDY),
    output:
        report("<study>/report.html", caption="../report/report.rst", category="Report"),
        [] if STUDY.replicates or STUDY.calibration else "<study>/manuscript.docx",
    log:
        "<study>/logs/report/all.log",
    benchmark:
        "<timings>/report/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/report.py"


rule manifest:
    """List each file with its hash, and what produced it."""
    input:
        after=rules.report.output,
        key=keyed(STUDY, settings=WHOLE_STUDY),
    output:
        "<study>/manifest.json",
    log:
        "<study>/logs/manifest/all.log",
    benchmark:
        "<timings>/manifest/all.tsv"
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/manifest.py"


rule other_result:
    """Stand for a table or figure that only some studies have, so that it too can be asked for."""
    input:
        lambda wildcards: RUN.writers(wildcards.file),
    output:
        update("<study>/{file}"),
    log:
        "<timings>/other_result/{file}.log",
    wildcard_constraints:
        file="(data|fits|folds|replicates|models|tables|figures)/.+",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "ls {output:q} >{log:q}"

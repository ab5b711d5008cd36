# From the raw tables, or a simulation, to the prepared trial.


rule simulate:
    """Draw a trial from the study's own model."""
    input:
        key=keyed(
            lambda wildcards: generating_study(STUDY),
            reads=["seed", "simulation", "data", *MODEL],
            folder="simulation",
        ),
    output:
        visits="<study>/simulation/visits.csv",
        truth="<study>/simulation/truth.csv",
    log:
        "<study>/logs/simulate/all.log",
    benchmark:
        "<timings>/simulate/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/simulate.py"


rule data:
    """Read, check and transform the tables."""
    input:
        raw=raw_tables(STUDY),
        simulation=rules.simulate.output.visits if STUDY.data.is_simulated else [],
        key=keyed(
            STUDY,
            folder="data",
            settings=data_slice(STUDY),
            sources=hashes_of(STUDY),
        ),
    output:
        trial="<study>/data/trial.json",
        counts=report("<study>/data/counts.csv", caption="../report/counts.rst", category="Data"),
    log:
        "<study>/logs/data/study.log",
    benchmark:
        "<timings>/data/study.tsv"
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/data.py"


rule variant_data:
    """The same, for variants and scenarios that prepare the tables otherwise."""
    input:
        raw=lambda wildcards: raw_tables(other_preparation(wildcards)),
        simulation=rules.simulate.output.visits if STUDY.data.is_simulated else [],
        key=keyed(
            other_preparation,
            folder="data/{part}",
            settings=lambda wildcards: data_slice(other_preparation(wildcards)),
            sources=lambda wildcards: hashes_of(other_preparation(wildcards)),
            optional=True,
        ),
    output:
        trial="<study>/data/{part}/trial.json",
        counts="<study>/data/{part}/counts.csv",
    log:
        "<study>/logs/data/{part}.log",
    benchmark:
        "<timings>/data/{part}.tsv"
    wildcard_constraints:
        part="[0-9a-f]{8}",
    retries: 0
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/data.py"


rule simulated_figures:
    """Draw a simulated trial's courses and event times."""
    input:
        data=rules.data.output.trial,
        key=keyed(STUDY, reads=["markers", "event", "data.time_unit", "labels"], optional=True),
    output:
        f"<study>/figures/simulated_{'courses' if STUDY.markers else 'times'}.png",
    log:
        "<study>/logs/simulated_figures/all.log",
    benchmark:
        "<timings>/simulated_figures/all.tsv"
    conda:
        ENVIRONMENT
    resources:
        **REQUESTS,
    script:
        "../scripts/simulated_figures.py"


if STUDY.data.is_simulated:
    REPORTED += rules.simulated_figures.output

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["comparison.csv", "tables/*.csv"])
def compare(study, fitted, checks, out, simulation=None):
    from jointdyn.assessment.compare import write_comparison

    write_comparison(study, fitted, checks, out, simulation)

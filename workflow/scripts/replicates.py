from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["outcomes.csv", "estimates.csv"])
def replicates(study, fit, design, first, last, out):
    from jointdyn.features.replicates.fitting import write_batch

    write_batch(study, fit, design, first, last, out)

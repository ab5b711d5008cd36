from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def arms(study, data, out):
    from jointdyn.features.treatment.arms import write_arms

    write_arms(study, data, out)

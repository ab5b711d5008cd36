from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["design.json"])
def design(study, name, censored, out):
    from jointdyn.features.replicates.design import write_design

    write_design(study, name, censored, out)

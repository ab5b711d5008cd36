from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def performance(study, designs, batches, out):
    from jointdyn.features.replicates.summary import write_summary

    write_summary(study, designs, batches, out)

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def power(study, out, fit=None, batches=None):
    from jointdyn.features.power.summary import write_power

    write_power(study, fit, batches or {}, out)

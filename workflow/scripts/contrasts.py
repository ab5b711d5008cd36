from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def contrasts(study, name, fit, data, out):
    from jointdyn.features.treatment.contrasts import write_contrasts

    write_contrasts(study, name, fit, data, out)

from jointdyn.store.runner import stored


@stored(snakemake)
def power_figures(study, power, out):
    from jointdyn.features.power.figures import write_figures

    return write_figures(study, power, out)

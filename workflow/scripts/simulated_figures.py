from jointdyn.store.runner import stored


@stored(snakemake)
def simulated_figures(study, data, out):
    from jointdyn.figures.simulation import write_figures

    return write_figures(study, data, out)

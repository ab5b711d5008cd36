from jointdyn.store.runner import stored


@stored(snakemake)
def performance_figures(study, summary, out):
    from jointdyn.features.replicates.figures import write_figures

    return write_figures(study, summary, out)

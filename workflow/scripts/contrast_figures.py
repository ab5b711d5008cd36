from jointdyn.store.runner import stored


@stored(snakemake)
def contrast_figures(study, contrasts, out):
    from jointdyn.features.treatment.figures import write_figures

    return write_figures(study, contrasts, out)

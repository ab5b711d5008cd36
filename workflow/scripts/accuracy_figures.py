from jointdyn.store.runner import stored


@stored(snakemake)
def accuracy_figures(study, name, accuracy, fit, data, out):
    from jointdyn.features.prediction.figures import write_figures

    return write_figures(study, name, accuracy, fit, data, out)

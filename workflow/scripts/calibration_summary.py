from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def calibration_summary(study, batches, out):
    from jointdyn.features.calibration.figures import write_figures
    from jointdyn.features.calibration.summary import write_summary

    write_summary(study, batches, out)
    return write_figures(study, out, out)

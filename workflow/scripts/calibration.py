from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["*.csv"])
def calibration(study, fit, first, last, out):
    from jointdyn.features.calibration.steps import write_batch

    write_batch(study, fit, first, last, out)

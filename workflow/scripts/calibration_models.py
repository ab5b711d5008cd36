from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["models/*.json", "tables/*.csv"])
def calibration_models(study, out):
    from jointdyn.features.calibration.steps import write_models

    write_models(study, out)

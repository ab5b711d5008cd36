from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def forecast(study, fit, data, out):
    from jointdyn.features.forecast.projection import write_forecast

    write_forecast(study, fit, data, out)

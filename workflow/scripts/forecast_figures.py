from jointdyn.store.runner import stored


@stored(snakemake)
def forecast_figures(study, forecast, out):
    from jointdyn.features.forecast.figures import write_figures

    return write_figures(study, forecast, out)

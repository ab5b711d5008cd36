from jointdyn.store.runner import stored


@stored(
    snakemake, aggregate=["posterior.nc", "*.json", "summary.csv"], patient_level=["subjects.nc"]
)
def fold(study, name, data, cores, out):
    from jointdyn.features.prediction.folds import write_fold

    write_fold(study, int(name), data, cores, out)

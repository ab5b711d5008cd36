from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"], patient_level=["tables/risks.csv"])
def accuracy(study, name, fit, data, out, folds=None):
    from jointdyn.features.prediction.accuracy import write_accuracy

    write_accuracy(study, name, fit, data, out, folds)

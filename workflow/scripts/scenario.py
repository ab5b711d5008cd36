from jointdyn.store.runner import stored


@stored(
    snakemake, aggregate=["posterior.nc", "*.json", "summary.csv"], patient_level=["subjects.nc"]
)
def scenario(study, name, data, cores, out):
    from jointdyn.data.store import load_trial
    from jointdyn.inference.fit import fit_model

    fit_model(study, load_trial(data), name, cores=cores, compare=False).save(out)

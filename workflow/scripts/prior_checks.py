from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def prior_checks(study, name, fit, data, cores, out):
    from jointdyn.assessment.prior_checks import write_prior_checks

    write_prior_checks(study, name, fit, data, cores, out)

from jointdyn.store.runner import stored


@stored(snakemake)
def checks(study, name, fit, data, out):
    from jointdyn.assessment.checks import write_checks

    return write_checks(study, name, fit, data, out)

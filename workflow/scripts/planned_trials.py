from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["outcomes.csv", "contrasts.csv"])
def planned_trials(study, measure, size, first, last, out, fit=None):
    from jointdyn.features.power.trials import write_batch

    write_batch(study, fit, measure, size, first, last, out)

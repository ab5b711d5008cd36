from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["tables/*.csv"])
def scenario_table(study, job, results, records, out):
    from jointdyn.features.scenarios.figures import write_figure
    from jointdyn.features.scenarios.section import PRIMARY
    from jointdyn.features.scenarios.table import write_scenarios

    fitted, data = {}, {}
    for fit in (records[id_].job for id_ in job.upstream):
        name = fit.name if fit.step == "scenario" else PRIMARY
        fitted[name] = results / fit.folder
        data[name] = results / records[fit.needs["data"]].job.folder
    write_scenarios(study, fitted, data, out)
    return write_figure(study, out, out)

from jointdyn.store.runner import stored


@stored(
    snakemake,
    aggregate=["counts.csv", "cautions.json"],
    patient_level=["trial.json", "events.csv", "marker-*.csv"],
)
def data(study, job, out, simulation=None):
    from jointdyn.data.prepare import prepare
    from jointdyn.data.simulated import prepare_simulated
    from jointdyn.data.sources import source_hashes
    from jointdyn.data.store import save_trial
    from jointdyn.errors import InputError

    trial = prepare_simulated(study, simulation) if simulation else prepare(study)
    if source_hashes(study) != job.sources:
        raise InputError("the data changed during the run. Run the same command again.")
    save_trial(trial, out, simulated=study.data.is_simulated)

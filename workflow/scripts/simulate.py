from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["truth.csv"], patient_level=["visits.csv", "episodes.csv"])
def simulate(study, out):
    from jointdyn.simulation.files import write_simulation

    write_simulation(study, out)

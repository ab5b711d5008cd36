from jointdyn.store.runner import stored


@stored(snakemake)
def figures(study, checks, results, provenance, out):
    from jointdyn.figures.standard import write_figures

    return write_figures(study, checks, results, provenance, out)

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["manifest.json"])
def manifest(study, results, records, out):
    from jointdyn.audit.manifest import write_manifest

    write_manifest(study, results, records, out)

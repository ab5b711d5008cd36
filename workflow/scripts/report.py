from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["manuscript.docx"], patient_level=["report.html"])
def report(study, results, records, provenance, out):
    from jointdyn.audit.manifest import study_to_share
    from jointdyn.report.render import write_report

    # The page shows individual fits, so a bundle writes its own from the aggregate files.
    write_report(study_to_share(study, results, records), results, provenance, out)

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["report.*", "manuscript.docx"])
def report(job, results, provenance, out):
    draws = [(results / name).read_text() for name in provenance if name.endswith("draws.txt")]
    (out / "report.txt").write_text(f"{draws} without {job.without}")
    (out / "report.html").touch()
    (out / "manuscript.docx").touch()

from jointdyn.store.runner import stored


@stored(snakemake, aggregate=["check.txt"])
def check(fit, out):
    (out / "check.txt").write_text((fit / "draws.txt").read_text())

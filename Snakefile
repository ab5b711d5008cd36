# One study file in, one audited analysis out.
#
#   snakemake --cores all                                 a simulated trial
#   snakemake --cores all --configfile config/a5055.yaml  a study of your choice
#
# docs/architecture.md explains the input `key` that each rule has.

from snakemake.utils import min_version

min_version("9.27")


include: "workflow/rules/common.smk"


report: "workflow/report/workflow.rst"


rule all:
    """The report, and the manifest of all that it rests on."""
    default_target: True
    input:
        "<study>/report.html",
        "<study>/manifest.json",


if STUDY.replicates:

    include: "workflow/rules/replicates.smk"

elif STUDY.calibration:

    include: "workflow/rules/calibration.smk"

else:

    include: "workflow/rules/data.smk"
    include: "workflow/rules/fit.smk"
    include: "workflow/rules/compare.smk"
    include: "workflow/rules/features.smk"
    include: "workflow/rules/power.smk"


include: "workflow/rules/report.smk"


onerror:
    with plain_errors():
        RUN.finish()

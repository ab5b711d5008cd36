# The study, its fits, and the functions that the rules share.

import os
import re
from functools import cache
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from jointdyn.caches import require_caches
from jointdyn.data.sources import data_slice, raw_files, source_hashes
from jointdyn.features.replicates.validation import designs
from jointdyn.features.scenarios.section import scenarios
from jointdyn.pipeline.console import Progress, plain_errors
from jointdyn.pipeline.launch import open_study
from jointdyn.pipeline.plan import MODEL
from jointdyn.pipeline.run import run_of
from jointdyn.store.keys import digest
from jointdyn.study.conditions import file_alone, rewrite
from jointdyn.study.generating import generating_study
from jointdyn.study.variants import course_fits, fits, primary_fit

# Each import of this workflow as a module is a run of its own.
RUN_VARIABLE = f"JOINTDYN_RUN_{digest(__name__)[:6]}"

# There is no `configfile:` directive: Snakemake would merge the default study into the user's.
with plain_errors():
    require_caches()
    STUDY = open_study(workflow, config, RUN_VARIABLE)

RESULTS = Path(workflow.pathvars.apply("<results>"), STUDY.name)
RUN = run_of(workflow, STUDY, RESULTS, RUN_VARIABLE)
if workflow.is_main_process and workflow.modifier.is_main_snakefile():
    Progress(workflow, RESULTS).attach()


envvars:
    RUN_VARIABLE,


pathvars:
    study=str(RESULTS),
    timings=str(RESULTS.parent / "_benchmarks" / STUDY.name),


FITS, COURSES, PRIMARY = fits(STUDY), course_fits(STUDY), primary_fit(STUDY)
SCENARIOS = {name: scenario.study for name, scenario in scenarios(STUDY).items()}
DESIGNS = designs(STUDY) if STUDY.replicates else {}
FOLDS = range(1, (getattr(FITS[PRIMARY].prediction, "folds", None) or 0) + 1)
WHOLE_STUDY = rewrite(STUDY.model_dump(mode="json"), file_alone)
HASHES = {}
# Each file of rules adds what the report is to show.
REPORTED = []

# The file installs this checkout by a relative path, so --use-conda needs it made beforehand.
WITH_CONDA = DeploymentMethod.CONDA in getattr(
    workflow.deployment_settings, "deployment_method", ()
)
ENVIRONMENT = "jointdyn" if WITH_CONDA else "../../environment.yml"
REQUESTS = {"mem_mb": RUN.mem_mb, "runtime": RUN.runtime}
keyed = RUN.keyed


def one_of(names):
    """A wildcard's constraint."""
    return "|".join(re.escape(str(name)) for name in names) or "(?!)"


def preparation(study):
    """It names the folder of a trial, which studies that prepare the data alike share."""
    return digest((data_slice(study), hashes_of(study)))[:8]


def hashes_of(study):
    files = tuple(raw_files(study).items())
    if files not in HASHES:
        HASHES[files] = source_hashes(study)
    return HASHES[files]


with plain_errors():
    PREPARATIONS = {preparation(s): s for s in (STUDY, *FITS.values(), *SCENARIOS.values())}


def prepared(study):
    part = "" if preparation(study) == preparation(STUDY) else preparation(study)
    return str(RESULTS / "data" / part / "trial.json")


def trial_of_fit(wildcards):
    """A course sees the rows and subjects that the study's rules left to the joint fits."""
    return prepared(FITS.get(wildcards.fit, STUDY))


def trial_of_primary(wildcards):
    return prepared(FITS[PRIMARY])


def other_preparation(wildcards):
    return PREPARATIONS[wildcards.part]


def raw_tables(study):
    """A public trial is fetched by the job, and Snakemake takes some names for patterns."""
    paths = [os.path.relpath(file.path) for file in raw_files(study).values() if file.path]
    return [ancient(path) for path in paths if not re.search("[{}<>]", path)]


def batch_arguments(wildcards):
    """Nothing in a batch's key depends on the count, so more replicates repeat no batch."""
    first, last = map(int, wildcards.batch.split("-"))
    return {"fit": wildcards.fit, "first": first, "last": last}


def planned_arguments(wildcards):
    measure, size = GROUPS[wildcards.group]
    first, last = map(int, wildcards.batch.split("-"))
    return {"measure": measure, "size": size, "first": first, "last": last}


def planned_settings(wildcards):
    """Another size, level or count repeats no batch."""
    measure, size = GROUPS[wildcards.group]
    return [PLAN.sizes[size], PLAN.uncertain if measure == "assurance" else None]


@cache
def replicated(design, fit):
    return FITS[fit].model_copy(update={"simulation": DESIGNS[design].source.simulation})

"""The two ends of a run: starting Snakemake, and opening the study from the Snakefile."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from jointdyn.errors import InputError
from jointdyn.files import read_json
from jointdyn.shipped import shipped
from jointdyn.store.locks import lock_job, work_folder
from jointdyn.study.load import load_study
from jointdyn.study.schema import Study

# Snakemake reads a --configfile as a template that may run code, and only as UTF-8.
STUDY_VARIABLE = "JOINTDYN_STUDY"
_held: list[IO[str]] = []


def launch(study: Path, options: Sequence[str] = ()) -> int:
    """Run the workflow into results/ under the current folder, and return its exit code."""
    load_study(study)
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(shipped("Snakefile"))]
    # The last of a repeated option counts, so the user's follow the defaults. They may be targets.
    command += [f"--workflow-profile={shipped('profiles/default')}", "--cores=all", *options]
    # A file in the user's folder must not stand in for a module, in a cluster's jobs either.
    environment = os.environ | {STUDY_VARIABLE: str(study.absolute()), "PYTHONSAFEPATH": "1"}
    with subprocess.Popen(command, env=environment) as snakemake:
        try:
            return snakemake.wait()
        except KeyboardInterrupt:
            snakemake.wait()  # It was interrupted too, and is stopping its jobs.
            raise


def open_study(workflow: Any, config: Mapping[str, Any], variable: str) -> Study:
    """A study file is always read here, as Snakemake's reading of it would turn 007 into 7."""
    if not workflow.is_main_process and os.environ.get(variable):
        return join_run(os.environ[variable])
    if "study" in config:
        changes = {key: value for key, value in config.items() if key != "study"}
        return study_from([config["study"]], changes)
    if config != workflow.modifier_stack[0].globals["config"]:  # A module's own.
        return load_study(config)
    launched = [path] if (path := os.environ.get(STUDY_VARIABLE)) else []
    return study_from([*launched, *workflow.configfiles], workflow.config_settings.config)


def study_from(files: Sequence[str | Path], changes: Mapping[str, Any]) -> Study:
    if len(files) > 1:
        raise InputError(f"A run takes one study file, not {', '.join(map(str, files))}.")
    study = load_study(files[0] if files else shipped("config/default.yaml"))
    if not changes:
        return study
    try:
        return load_study(study.model_dump(exclude_unset=True) | dict(changes), study.data.folder)
    except InputError as error:
        raise InputError(f"--config: {error}") from None


def join_run(announced: str) -> Study:
    """On a cluster, Snakemake reads the Snakefile again in each job, perhaps long after an edit.

    A job of a superseded run stops here, before Snakemake removes the files that it would write.
    """
    id_, _, results = announced.partition(":")
    _held.append(lock_job(Path(results)))
    run = read_json(work_folder(Path(results)) / "run.json")
    if run["id"] != id_:
        raise InputError(f"A later run has taken over {results}, so this job is not wanted.")
    return Study.model_validate(run["study"])

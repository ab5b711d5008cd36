"""A folder in which tests run the workflow as a user does."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from snakemake.api import SnakemakeApi
from snakemake.settings.types import OutputSettings, Quietness, ResourceSettings

from jointdyn.pipeline.plan import plan
from jointdyn.shipped import shipped
from jointdyn.study.load import load_study
from jointdyn.study.schema import Study

TINY_STUDY = """\
name: tiny
seed: 7
data: {visits: visits.csv, id: patient, time: month, time_unit: month}
markers:
  - {name: score, value: score}
event:
  time: followed
  status: died
  model: proportional_hazards
  baseline: weibull
  covariates: age
  association: [value(score)]
variants:
  prior:
    wide: {priors.parameters: {score.time: "normal(0, 2)"}}
    narrow: {priors.parameters: {score.time: "normal(0, 0.5)"}}
sampler: {draws: 500}
comparison: {draws: 40, max_refits: 0}
"""


def tiny_visits(subjects=30):
    """Ids, times and values are distinctive, so that a search finds any that leaks."""
    random = np.random.default_rng(5)
    rows = []
    for subject in range(subjects):
        level, slope, age = random.normal([5, -0.2, 50], [1, 0.1, 10])
        death = 14 * random.weibull(1.3) * np.exp(0.3 * (level - 5)) + 0.5
        followed = min(death, random.uniform(12, 18))
        months = np.arange(0, 12, 2) + random.uniform(0.01, 0.4, 6)
        for month in months[months < followed]:
            score = level + slope * month + random.normal(0, 0.3)
            rows.append((f"ZQX-{7001 + subject}", age, month, score, followed, followed == death))
    columns = ["patient", "age", "month", "score", "followed", "died"]
    return pd.DataFrame(rows, columns=columns).round(7)


def _heed_ctrl_c():
    """Tests that are run in the background inherit a shell's order to ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@dataclass
class Workspace:
    folder: Path
    source: Path = field(default_factory=shipped)
    paths: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def create(cls, folder, study=TINY_STUDY):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "study.yaml").write_text(study)
        tiny_visits().to_csv(folder / "visits.csv", index=False)
        return cls(folder)

    @property
    def results(self):
        return self.folder / "results" / "tiny"

    @property
    def library(self):
        return self.source / "analysis" / "jointdyn"

    def copy_to(self, folder):
        """Every copied file gets a new time, in no particular order."""
        shutil.copytree(self.folder, folder, copy_function=shutil.copyfile)
        return Workspace(folder, self.source, list(self.paths), dict(self.variables))

    def install_copy(self, target):
        """Run a copy of jointdyn from now on, which the test may edit."""
        for name in ("analysis", "workflow", "profiles", "reports"):
            if (self.source / name).exists():
                shutil.copytree(self.source / name, target / name)
        for name in ("Snakefile", "environment.yml"):
            shutil.copy(self.source / name, target)
        self.source = target

    def install_toy(self, target):
        """A copy whose analysis is the quick one of toy_workflow/, with the real store."""
        self.install_copy(target)
        for name in ("data", "compare", "features"):
            (target / "workflow" / "rules" / f"{name}.smk").write_text("")
        toy = Path(__file__).with_name("toy_workflow")
        shutil.copytree(toy, target / "workflow", dirs_exist_ok=True)

    def edit(self, old, new):
        path = self.folder / "study.yaml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def start(self, *options, cores=2, **popen):
        command = [sys.executable, "-m", "snakemake", "--snakefile", self.source / "Snakefile"]
        command += [*options, "--configfile", "study.yaml", "--cores", str(cores)]
        paths = {"PYTHONPATH": os.pathsep.join(map(str, [*self.paths, self.source / "analysis"]))}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=os.environ | paths | self.variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            **({"preexec_fn": _heed_ctrl_c} | popen),
        )

    def run(self, *options, succeeds=True, **settings):
        """What the terminal shows is kept in `shown`. The result also has Snakemake's own log."""
        process = self.start(*options, **settings)
        self.shown, _ = process.communicate()
        assert (process.returncode == 0) == succeeds, self.shown
        return self.shown if "--dry-run" in options else self.last_log() + self.shown

    def last_log(self):
        return max(self.folder.glob(".snakemake/log/*.log")).read_text()

    def would_run(self, *options):
        """The jobs of a dry run, such as `fit/wide`."""
        return jobs_in(self.run("--dry-run", *options))

    def wait_for(self, pattern, process):
        while not any(self.folder.glob(pattern)):
            assert process.poll() is None, process.communicate()[0]
            time.sleep(0.02)


def jobs_in(output):
    return set(re.findall(r"^ +log: \S+/logs/(\S+)\.log$", output, re.MULTILINE))


@contextmanager
def planned(study, cores=None):
    """The Snakefile's run of a study, or of a study file. Nothing is written."""
    study = study if isinstance(study, Study) else load_study(study)
    with (
        mock.patch("jointdyn.pipeline.launch.open_study", return_value=study),
        mock.patch.dict(os.environ),
        SnakemakeApi(OutputSettings(quiet={Quietness.ALL}, enable_file_logging=False)) as api,
    ):
        workflow = api.workflow(ResourceSettings(cores=cores), snakefile=shipped("Snakefile"))
        workflow.dag()
        yield workflow._workflow.globals["RUN"]


def orders_of(study):
    with planned(study) as run:
        return plan(run.graph)


def jobs_of(study):
    return {id_: order.job for id_, order in orders_of(study).items()}

"""The jobs of a study, in an order in which they can run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from jointdyn.pipeline.software import software
from jointdyn.pipeline.steps import Job, Step, digest
from jointdyn.study.conditions import conditions_in, file_alone, rewrite
from jointdyn.study.schema import Study
from jointdyn.study.shareable import shareable

MODEL = ("markers", "event", "effects", "approach", "time_scale", "priors", "data.time_unit")
WHOLE_STUDY = tuple(Study.model_fields)


@dataclass
class Plan:
    """origin: a digest of the study's raw data. Results of another origin are set aside.
    private: for each job that reads raw files, the study's `data` section as typed, with its
        folder. This is never recorded.
    gates: jobs that must succeed before any costly job starts, but are no part of its key.
    """

    study: Study
    origin: str = ""
    jobs: dict[str, Job] = field(default_factory=dict)
    private: dict[str, dict[str, Any]] = field(default_factory=dict)
    gates: list[str] = field(default_factory=list)
    _software: dict[Step, tuple[dict[str, str], dict[str, str]]] = field(default_factory=dict)

    def add(
        self,
        step: Step,
        name: str = "all",
        *,
        study: Study | None = None,
        folder: str = "",
        needs: Mapping[str, Job | Mapping[str, Job]] | None = None,
        after: Iterable[Job] = (),
        arguments: Mapping[str, Any] | None = None,
        sources: Mapping[str, str] | None = None,
        settings: Any = None,
        optional: bool = False,
    ) -> Job:
        """Add a job. It is skipped if a job that it needs failed, or all of a mapping did.

        It runs whatever became of the jobs in `after`. `settings` is more for the key to hash,
        where the step's `reads` cannot say which part of the study matters.
        """
        study = study or self.study
        upstream = {job.id: job.key for job in after}
        ids: dict[str, str | dict[str, str]] = {}
        for argument, need in (needs or {}).items():
            single = isinstance(need, Job)
            group = {"": need} if isinstance(need, Job) else need
            upstream |= {job.id: job.key for job in group.values()}
            members = {label: job.id for label, job in group.items()}
            ids[argument] = members[""] if single else members
        if step not in self._software:
            self._software[step] = software(step)
        code, packages = self._software[step]
        whole = rewrite(study.model_dump(), file_alone)
        parts: dict[str, Any] = {
            "folder": folder,
            "arguments": dict(arguments or {}),
            "needs": ids,
            "sources": dict(sources or {}),
            "code": code,
            "packages": packages,
        }
        read = {path: reduce(_setting, path.split("."), whole) for path in step.reads}
        declared = (step.function, step.aggregate, step.patient_level)
        job = Job(
            step=step.name,
            name=name,
            key=digest((name, declared, read, settings, parts, sorted(upstream.items()))),
            study=shareable(study, conditions_in({k: whole[k] for k in ("markers", "event")})),
            upstream=list(upstream),
            optional=optional,
            **parts,
        )
        if job.id in self.jobs:
            raise ValueError(f"{job.id} is planned twice")
        self.jobs[job.id] = job
        if sources:
            self.private[job.id] = study.data.model_dump() | {"folder": str(study.data.folder)}
        return job


def _setting(section: dict[str, Any] | None, key: str) -> Any:
    return None if section is None else section[key]

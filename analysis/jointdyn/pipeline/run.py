"""One run of the workflow: which jobs are current, and what happens before and after the others.

Snakemake calls no hook of a workflow that is imported as a module. So a run starts when Snakemake
first asks for a key, which is before it deletes or writes any output.
"""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from snakemake.io import flag

from jointdyn import progress
from jointdyn.errors import InputError
from jointdyn.files import write_json
from jointdyn.pipeline import console
from jointdyn.pipeline.plan import Graph, Keyed, plan
from jointdyn.pipeline.requests import MOST_THREADS, request, require_plain_folder
from jointdyn.store import locks
from jointdyn.store import records as rec
from jointdyn.store.entries import entry_of
from jointdyn.store.publishing import adopt, make_room, set_aside, withdraw
from jointdyn.store.runner import JobFailed, Order, run_job
from jointdyn.study.schema import Study


class Run:
    """Only a run that Snakemake executes, and does not just describe, changes any result."""

    def __init__(self, workflow: Any, study: Study, results: Path, variable: str) -> None:
        """`variable` is the one of the environment that leads a cluster's jobs to this run."""
        self.workflow, self.study, self.results = workflow, study, results
        self.id, self.stale = uuid.uuid4().hex, list[str]()
        self._described: dict[Callable[[Any], Any], Callable[..., Keyed]] = {}
        self._lock: IO[str] | None = None
        self._is_planning = False
        self._variable = variable
        if workflow.is_main_process:
            os.environ[variable] = ""

    def keyed(self, study: Any, *, folder: str = "", **more: Any) -> Callable[[Any], Any]:
        """A rule's input `key`, from the fields of `Keyed`. Any may be a function of wildcards."""

        def describe(**wildcards: str) -> Keyed:
            given, fields = SimpleNamespace(**wildcards), {"study": study, **more}
            values = {name: f(given) if callable(f) else f for name, f in fields.items()}
            return Keyed(folder=folder.format(**wildcards), **values)

        def key(wildcards: Any) -> Any:
            if self._is_planning:
                return []
            with console.plain_errors():
                orders = self.orders
            id_ = self.graph.ids.get((describe, frozenset(wildcards.items())))
            if id_ not in orders:
                return "a section of the study file that asks for this"  # A missing input.
            return flag(str(self._order_file(id_)), "ancient", id_ not in self.stale)

        self._described[key] = describe
        return key

    @cached_property
    def graph(self) -> Graph:
        self._is_planning = True
        try:
            keys = {r: r.input.get("key") for r in self.workflow.rules}
            rules = {r: self._described[key] for r, key in keys.items() if key in self._described}
            return Graph(rules, self.results, str(self.results / "manifest.json"))
        finally:
            self._is_planning = False

    @cached_property
    def orders(self) -> dict[str, Order]:
        orders, workflow = plan(self.graph), self.workflow
        if not workflow.is_main_process:
            return orders
        orders = {i: replace(o, again=self._is_forced(i), run=self.id) for i, o in orders.items()}
        executes = workflow.executor_plugin and not (workflow.dryrun or workflow.touch)
        if executes:
            locks.wait_for_orphans(self.results)
        self.stale = _stale(orders, self.results)
        if executes:
            self._start(orders)
            workflow.iocache.clear()
        self._order_the_times()
        for id_, order in orders.items():
            file = self._order_file(id_)
            file.parent.mkdir(parents=True, exist_ok=True)
            if executes:
                file.write_text(json.dumps(asdict(order)), encoding="utf-8")
            elif id_ in self.stale or not file.exists():
                with file.open("a") as stream:  # Newer and other, yet whole for a run in progress.
                    stream.write("\n")
        return orders

    def _order_the_times(self) -> None:
        """Copying or touching results can leave a current job's inputs newer than its outputs."""
        nodes, stale = self.graph.nodes, set(self.stale)
        for node in (nodes[id_] for id_ in reversed(nodes) if id_ not in stale):
            made = min(f.stat().st_mtime_ns for f in node.products if f.exists())
            for file in (file for id_ in node.upstream for file in nodes[id_].outputs):
                with contextlib.suppress(OSError):  # The job is then published again, no more.
                    if Path(file).stat().st_mtime_ns > made:
                        os.utime(file, ns=(made, made))

    def _order_file(self, id_: str) -> Path:
        return Path(".snakemake", "jointdyn", self.results.name, f"{id_}.json")

    def _is_forced(self, id_: str) -> bool:
        """A forced job is computed again, and not fetched from the store."""
        asked, node = self.workflow.dag_settings, self.graph.nodes[id_]
        named = {*asked.forcerun, *(asked.targets if asked.forcetargets else ())}
        return asked.forceall or bool({node.rule.name, *node.outputs} & set(map(str, named)))

    def _start(self, orders: dict[str, Order]) -> None:
        if self.workflow.non_local_exec:
            require_plain_folder(self.results.absolute())
        if self.stale:
            from jointdyn.preflight import check_study

            with progress.step("check", "reading the data"):
                cautions = check_study(self.study, {}).cautions
            for caution in cautions:
                console.say(f"caution: {caution}")
        self._lock = locks.lock_run(self.results)
        # An interrupted run's jobs may still be queued on a cluster, and start at any moment.
        with locks.lock_out_jobs(self.results):
            work = locks.work_folder(self.results)
            for abandoned in work.glob("job-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            self.stale = _stale(orders, self.results)
            self._make_way(orders)
            study = self.study.model_dump(mode="json")
            study["data"]["folder"] = str(self.study.data.folder)
            write_json(work / "run.json", {"id": self.id, "study": study})
        os.environ[self._variable] = f"{self.id}:{self.results}"

    def _make_way(self, orders: dict[str, Order]) -> None:
        """Withdraw what is out of date, so that a run that stops leaves no old report to read."""
        results, records = self.results, rec.read_records(self.results)
        current = {order.job.record for id_, order in orders.items() if id_ not in self.stale}
        for record in records:
            adopt(record, results)
        leaving = [record for record in records if record.path not in current]
        if any(self._is_replaced(record, orders.get(record.job.id)) for record in leaving):
            aside = set_aside(results, records, leaving)
            for job in (record.job for record in leaving):
                if job.costly and job.id not in orders:
                    console.say(f"{job.id} is no longer in the study.")
            console.say(f"The earlier results are now in {aside}")
        # The report goes first, and the manifest before it.
        for record in sorted(leaving, key=lambda record: -len(record.job.upstream)):
            withdraw(record, results)
        # Snakemake would delete these.
        declared = [Path(path) for id_ in self.stale for path in self.graph.nodes[id_].outputs]
        declared += [results / orders[id_].job.log for id_ in self.stale]
        make_room(results, [str(path.relative_to(results)) for path in declared if path.exists()])

    def _is_replaced(self, record: rec.Record, order: Order | None) -> bool:
        """Otherwise it failed, or some of its files are missing and will come from the store."""
        if record.status != rec.DONE:
            return False
        if order is None or order.again or order.job.key != record.job.key or record.disturbed:
            return True
        present = [name for name in record.files if (self.results / name).exists()]
        unedited = all(record.holds(name, self.results / name) for name in present)
        return not (unedited and entry_of(record, self.results).intact)

    def writers(self, path: str) -> list[str]:
        """The outputs of the jobs that may write a file, which no rule can name beforehand."""
        if str(self.results / path) in self.graph.writers:
            return [f"{path}, which has a rule of its own"]  # Snakemake then takes that rule.
        nodes, parent = self.graph.nodes, Path(path).parent
        folders = {i: Path(node.keyed.folder) for i, node in nodes.items()}
        last = ("report/all", "manifest/all")
        above = [i for i in nodes if parent.is_relative_to(folders[i]) and i not in last]
        nearest = max((folders[i] for i in above), key=lambda folder: len(folder.parts))
        return [nodes[i].outputs[0] for i in above if folders[i] == nearest]

    def threads(self, wildcards: Any, input: Any, attempt: int) -> int:
        """Here, one core a job while there are jobs for all, so that their compiling overlaps."""
        if not (self.workflow.is_main_process and self.workflow.local_exec):
            return request(self._job(input), self.orders, attempt).threads
        step = self.orders[self._job(input)].job.step
        jobs = sum(id_.startswith(f"{step}/") for id_ in self.stale)
        return min(
            MOST_THREADS, max(1, (self.workflow.resource_settings.cores or 1) // max(1, jobs))
        )

    def mem_mb(self, wildcards: Any, input: Any, attempt: int) -> int:
        return request(self._job(input), self.orders, attempt).mem_mb

    def runtime(self, wildcards: Any, input: Any, attempt: int) -> int:
        return request(self._job(input), self.orders, attempt).runtime

    def _job(self, input: Any) -> str:
        return "/".join(Path(input.key).parts[-2:]).removesuffix(".json")

    def finish(self) -> None:
        """After a failure: report what did finish, and end with why the rest did not."""
        logs = {str(self.results / order.job.log): id_ for id_, order in self.orders.items()}
        jobs = self.workflow.scheduler.failed
        failed = sorted(logs[job.log[0]] for job in jobs if job.log and job.log[0] in logs)
        while left := self._left_without(failed):
            try:
                run_job(left, cores=1)
                console.finished(left.job.id, self.results / left.job.log)
            except (JobFailed, InputError, OSError):
                failed.append(left.job.id)
        if failed:
            causes = [console.failure(i, self.results / self.orders[i].job.log) for i in failed]
            raise InputError("\n".join([*causes, "Finished jobs are kept for the next run."]))

    def _left_without(self, failed: Collection[str]) -> Order | None:
        """Snakemake runs no job after one that failed, though a report can do without a variant."""
        if not (failed and all(self.orders[id_].job.optional for id_ in failed)):
            return None
        orders = plan(self.graph, failed)
        stale = [orders[id_] for id_ in _stale(orders, self.results)]
        was_stopped = any(order.job.key == self.orders[order.job.id].job.key for order in stale)
        return stale[0] if stale and not was_stopped else None


def run_of(workflow: Any, study: Study, results: Path, variable: str) -> Run:
    """Snakemake reads a module's Snakefile again for each `use rule`. They share one run."""
    runs = vars(workflow).setdefault("jointdyn_runs", {})
    return runs.get(results) or runs.setdefault(results, Run(workflow, study, results, variable))


def _stale(orders: dict[str, Order], results: Path) -> list[str]:
    published = {record.path: record for record in rec.read_records(results)}
    current: dict[str, rec.Record] = {}
    for id_, order in orders.items():
        record = None if order.again else published.get(order.job.record)
        if record and record.serves(order.job, current) and record.intact(results):
            current[id_] = record
    return [id_ for id_ in orders if id_ not in current]

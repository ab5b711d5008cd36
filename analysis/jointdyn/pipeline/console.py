"""What a run shows in the terminal: a line for each result, in place of Snakemake's full account.

That account stays in .snakemake/log/, and --verbose or --printshellcmds shows it.
"""

import atexit
import contextlib
import logging
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from snakemake.settings.enums import Quietness

from jointdyn.cli import terminal
from jointdyn.errors import InputError
from jointdyn.progress import STILL
from jointdyn.store.runner import in_words

# A terminal's last line is redrawn this often. A file gets a line only after a silence.
_REDRAW_SECONDS, _SILENT_SECONDS = 1, 20


def say(line: str) -> None:
    with contextlib.suppress(OSError):  # A closed terminal must not cost a fit.
        _draw("")
        terminal.say(line, error=True)


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        say(f"Error: {in_words(error)}")
        sys.exit(1)


def finished(job: str, log: Path, count: str = "") -> None:
    say(f"{count}[{job.removesuffix('/all')}] {_last_line(job, log) or 'done'}")


def failure(job: str, log: Path) -> str:
    """With the message meant for the user, or else the last thing that the job said."""
    _, found, message = f"\n{_read(log)}".rpartition("\nError: ")
    cause = message.strip() if found else _last_line(job, log) or "it was stopped."
    return f"{job} did not finish: {cause}\n  (its log is {log})"


class Progress(logging.Filter):
    """It takes Snakemake's routine messages, and lets its warnings and errors through."""

    def __init__(self, workflow: Any, results: Path) -> None:
        super().__init__()
        self.workflow, self.results = workflow, results
        self.running: dict[int, tuple[str, Path]] = {}
        self.done, self.total, self.spoke = 0, 0, time.monotonic()
        self.has_failed = False

    def attach(self) -> None:
        asked = self.workflow.output_settings
        if not (asked.verbose or asked.printshellcmds or {*(asked.quiet or ())} - {Quietness.HOST}):
            for handler in logging.getLogger("snakemake.logging").handlers:
                if not isinstance(handler, logging.FileHandler):
                    handler.addFilter(self)

    def filter(self, record: Any) -> bool:
        workflow = self.workflow
        if workflow.executor_plugin is None or workflow.dryrun:
            return True
        if record.levelno > logging.INFO:
            self.has_failed |= record.levelno > logging.WARNING
            _draw("")
        match getattr(record, "event", None):
            case "run_info":
                self.total = len(workflow.dag)
                say(f"{self.results.name}: {self.total} jobs, with logs in {self.results}/logs")
                threading.Thread(target=self._watch, daemon=True).start()
                atexit.register(self._name_the_report)
            case "job_info":
                log = Path(next(iter(record.log), record.rule_name))
                name = f"{log.parent.name}/{log.stem}" if record.log else record.rule_name
                self.running[record.jobid] = (name, log)
            case "job_error":
                self.running.pop(record.jobid, None)
            case "job_finished":
                self._finish(*self.running.pop(record.job_id))
        if str(record.msg).startswith("Nothing to be done"):
            atexit.register(self._name_the_report)
            return True
        return record.levelno > logging.INFO

    def _finish(self, job: str, log: Path) -> None:
        self.done += 1
        if job.endswith("/all") or _last_line(job, log):
            finished(job, log, self._count())
            self.spoke = time.monotonic()

    def _count(self) -> str:
        return f"{self.done:>{len(str(self.total))}}/{self.total} "

    def _watch(self) -> None:
        while True:
            time.sleep(_REDRAW_SECONDS)
            running = [*self.running.values()]
            states = [f"[{job}] {_last_line(job, log, is_running=True)}" for job, log in running]
            line = self._count() + "  ".join(states)
            if sys.stderr.isatty() and states:
                _draw(line)
            elif states and time.monotonic() > self.spoke + _SILENT_SECONDS:
                say(line[:200])
                self.spoke = time.monotonic()

    def _name_the_report(self) -> None:
        """At exit, since Snakemake has more to say after its last hook."""
        if not self.has_failed and (report := self.results / "report.html").exists():
            say(str(report))


def _draw(line: str) -> None:
    if sys.stderr.isatty():
        text = "".join(filter(str.isprintable, line))[: shutil.get_terminal_size().columns - 1]
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def _read(log: Path) -> str:
    try:
        return log.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def _last_line(job: str, log: Path, *, is_running: bool = False) -> str:
    lines = [line for line in _read(log).split("\n") if is_running or not line.endswith(STILL)]
    return "".join(lines[-1:]).removeprefix(f"{job.partition('/')[2]} ")

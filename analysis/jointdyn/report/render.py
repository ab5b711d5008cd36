"""The report step: IPython runs the jupytext source, whose cells' values fill one HTML file."""

import atexit
import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import jupytext
from IPython.core.interactiveshell import InteractiveShell
from markdown_it import MarkdownIt
from traitlets.config import Config

from jointdyn.report.page import Report
from jointdyn.report.templates import render_page
from jointdyn.report.text import Html, join
from jointdyn.report.word import word_file
from jointdyn.shipped import shipped
from jointdyn.study.schema import Study

_MARKDOWN_HEADING = re.compile(r"(#{2,3}) (.+)")
_HTML_HEADING = re.compile(r'<h([23]) (?:data-)?id="([^"]*)">(.*?)</h\1>')
# A study of many simulated trials has a report of its own.
_OWN_REPORTS = ("replicates", "calibration")


@dataclass
class Section:
    """A heading with the cells under it. `answers` has, for each code cell, whether it gave any."""

    level: int
    title: str = ""
    is_folded: bool = False
    cells: list[Html] = field(default_factory=list)
    answers: list[bool] = field(default_factory=list)


def write_report(study: Study, results: Path, provenance: Mapping[str, Any], out: Path) -> None:
    """It reads only `results`, and leaves out what is not there."""
    report, sources = Report(study, results, provenance), shipped("reports")
    out.mkdir(parents=True, exist_ok=True)
    (out / "report.html").write_text(render(report, sources), encoding="utf-8")
    if _notebook(study) == "report":
        page = _body(report.aggregate(), sources, "manuscript")
        (out / "manuscript.docx").write_bytes(word_file(report.title, page, results))


def render(report: Report, sources: Path) -> str:
    """`sources` holds the notebooks and their folder of templates."""
    body = _body(report, sources, _notebook(report.study))
    contents = [tuple(map(Html, heading)) for heading in _HTML_HEADING.findall(body)]
    return render_page(sources, report=report, body=body, contents=contents)


def _notebook(study: Study) -> str:
    return next((own for own in _OWN_REPORTS if getattr(study, own)), "report")


def _body(report: Report, sources: Path, notebook: str) -> Html:
    report.sources = sources
    layout = report.template("layout")
    # From the end, so that a section's subsections are ready before it is.
    later: list[tuple[int, Html]] = []
    for section in reversed(_with_content(_run(sources / f"{notebook}.py", report))):
        content = join(section.cells)
        while later and later[-1][0] > section.level:
            content = join([content, later.pop()[1]])
        if section.is_folded:
            start = layout.fold(section.level, section.title)
            content = join([start, content, Html("</div></details>")])
        elif section.title:
            content = join([layout.heading(section.level, section.title), content])
        later.append((section.level, content))
    return join(content for _, content in reversed(later))


def _run(source: Path, report: Report) -> list[Section]:
    """`report` stands in for the cell tagged `parameters`."""
    markdown, sections = MarkdownIt(), [Section(2)]
    with _shell(report=report) as shell:
        for cell in jupytext.read(source).cells:
            tags = set(cell.metadata.get("tags", ()))
            if {"parameters", "notebook-only"} & tags:
                continue
            if cell.cell_type == "markdown":
                text = cell.source
                if heading := _MARKDOWN_HEADING.match(text):
                    level, text = len(heading[1]), text[heading.end() :]
                    sections.append(Section(level, heading[2], "folded" in tags))
                sections[-1].cells.append(Html(markdown.render(text)))
            shown = _output(shell, cell.source, source) if cell.cell_type == "code" else None
            if shown is not None:
                sections[-1].cells.append(shown)
                sections[-1].answers.append(bool(shown))
    return sections


def _output(shell: Any, code: str, source: Path) -> Html | None:
    """A cell's last expression. The shell would also print it, and any traceback."""
    with redirect_stdout(io.StringIO()):
        outcome = shell.run_cell(code, store_history=True)
    if error := outcome.error_before_exec or outcome.error_in_exec:
        error.add_note(f"In this cell of {source.name}:\n{code}")
        raise error
    if outcome.result is None:
        return None
    if isinstance(outcome.result, str):
        return Html.escape(outcome.result)
    forms = shell.display_formatter.format(outcome.result)[0]
    return Html(forms.get("text/html") or Html("<pre>{}</pre>").format(forms.get("text/plain", "")))


class _Shell(InteractiveShell):
    def init_virtualenv(self) -> None:
        """Import from this environment alone, whatever VIRTUAL_ENV names."""


@contextmanager
def _shell(**names: object) -> Iterator[Any]:
    """A shell of its own, which keeps no history and needs no home folder."""
    with tempfile.TemporaryDirectory() as folder:
        config = Config({"HistoryManager": {"enabled": False}})
        shell = _Shell(folder, user_module=ModuleType("jointdyn_report"), config=config)
        atexit.unregister(shell.atexit_operations)
        shell.push(names)
        try:
            yield shell
        finally:
            shell.atexit_operations()


def _with_content(sections: list[Section]) -> list[Section]:
    """A section goes if its code cells, and those of its subsections, all gave nothing."""
    kept = []
    for at, section in enumerate(sections):
        answers = list(section.answers)
        for later in sections[at + 1 :]:
            if later.level <= section.level:
                break
            answers += later.answers
        if any(answers) or not answers:
            kept.append(section)
    return kept

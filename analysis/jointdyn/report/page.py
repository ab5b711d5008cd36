"""What a notebook and its templates know of the results."""

import base64
import fnmatch
import io
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from jointdyn.assessment.tables import read_table
from jointdyn.assessment.wording import shown_fit
from jointdyn.audit.manifest import read_manifest
from jointdyn.files import read_json
from jointdyn.report.templates import Macros, has_template
from jointdyn.report.text import Html, join
from jointdyn.shipped import shipped
from jointdyn.store.records import PATIENT_LEVEL, provenance, read_record, read_records
from jointdyn.study.schema import Study
from jointdyn.study.variants import fits, primary_fit

_PIXELS_AN_INCH = 105


class Report:
    """`provenance` names every file that may be shown, with the step that made it."""

    def __init__(self, study: Study, results: Path, provenance: Mapping[str, Any]) -> None:
        self.study, self.results, self.provenance = study, results, provenance
        self.fits, self.primary = fits(study), primary_fit(study)
        self.model = self.fits[self.primary]
        self.simulated = study.data.is_simulated
        self.sources = shipped("reports")
        self._numbers: Counter[str] = Counter()

    @classmethod
    def open(cls, results: Path | str) -> "Report":
        """A finished results folder, as a notebook would want it."""
        records = {record.job.id: record for record in read_records(Path(results))}
        study = Study.model_validate(read_manifest(Path(results))["study"])
        return cls(study, Path(results), provenance(records))

    def aggregate(self) -> "Report":
        """The same, but blind to every patient-level file."""
        shared = {k: x for k, x in self.provenance.items() if x.get("level") != PATIENT_LEVEL}
        return Report(self.study, self.results, shared)

    @property
    def title(self) -> str:
        return (self.study.title or self.study.name) + " (simulated data)" * self.simulated

    @property
    def software(self) -> dict[str, str]:
        """Versions as a fit recorded them: the page may be made again later, with others."""
        sampled = self.files(f"fits/{self.shown}/posterior.nc", "replicates/*/outcomes.csv")
        if not sampled:
            return {}
        record = read_record(self.results, self.provenance[sampled[0]]["record"])
        return {"jointdyn": record.version, **record.job.packages}

    def has(self, path: str) -> bool:
        return path in self.provenance and (self.results / path).is_file()

    def files(self, *patterns: str) -> list[str]:
        found = (sorted(fnmatch.filter(self.provenance, pattern)) for pattern in patterns)
        return [path for paths in found for path in paths if self.has(path)]

    def read(self, path: str, fit: str | None = None) -> pd.DataFrame:
        """A table, or one fit's rows of it. An absent table is an empty one."""
        table = read_table(self.results / path) if self.has(path) else pd.DataFrame()
        return table[table["fit"] == fit] if fit and len(table) else table

    def json(self, path: str) -> Any:
        return read_json(self.results / path) if self.has(path) else {}

    @cached_property
    def status(self) -> dict[str, str]:
        """Of each fit: converged, not converged, or failed."""
        table = self.read("tables/diagnostics.csv")
        known = dict(zip(table["fit"], table["status"], strict=True)) if len(table) else {}
        return dict.fromkeys(self.fits, "failed") | known

    @property
    def concludes(self) -> bool:
        return self.status[self.primary] == "converged"

    @property
    def shown(self) -> str:
        return shown_fit(
            self.primary, [name for name in self.fits if self.status[name] != "failed"]
        )

    @property
    def cautions(self) -> dict[str, str]:
        """Each caution about the data, with the folder of the first preparation that has it."""
        found: dict[str, str] = {}
        for path in self.files("data/cautions.json", "*/cautions.json"):
            for caution in self.json(path)["cautions"]:
                found.setdefault(caution, path.rpartition("/")[0])
        return found

    def template(self, name: str, **names: object) -> Macros:
        """The macros of `<name>.html.jinja`, which see this report and `names`."""
        return Macros(self.sources, name, {"report": self, "labels": self.study.labels, **names})

    def from_parts(self, macro: str) -> Html:
        """What each part of the shown fit says here, if the template named for it has `macro`."""
        model = self.fits[self.shown]
        parts: list[tuple[str, object]] = []
        for marker in model.markers:
            mean = type(marker.curve).__module__.rpartition(".")[2]
            parts += [(f"means/{mean}", marker), (f"families/{marker.outcome}", marker)]
        parts += [(f"events/{model.event.model}", model.event)] if model.event else []
        return join(
            getattr(macros, macro)(section)
            for name, section in parts
            if has_template(self.sources, f"model/{name}")
            and hasattr(macros := self.template(f"model/{name}"), macro)
        )

    def figure(self, name: str, caption: str) -> Html:
        return self.template("layout").figure(name, caller=lambda: caption)

    def table(self, cells: pd.DataFrame, caption: str, source: str) -> Html:
        """Cells are shown as they are. A column `converged` marks rows, and is not shown."""
        return self.template("layout").table(cells, source, caller=lambda: caption)

    def link(self, path: str, text: str) -> Html:
        return self.template("layout").link(path, text)

    def next_number(self, kind: str) -> int:
        self._numbers[kind] += 1
        return self._numbers[kind]

    def image(self, path: str) -> tuple[str, int]:
        """A PNG in base 64, and its width on the page."""
        with Image.open(self.results / path) as image:
            width = round(image.width / image.info["dpi"][0] * _PIXELS_AN_INCH)
            # A palette makes the page a third of the size. The linked files are untouched.
            small = io.BytesIO()
            image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(small, "png")
        return base64.b64encode(small.getvalue()).decode(), width

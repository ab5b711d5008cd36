"""One archive of a study's results, to share."""

import re
import shutil
import tempfile
import unicodedata
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from jointdyn.audit.crate import is_bundle, write_crate
from jointdyn.audit.manifest import read_manifest
from jointdyn.audit.verify import verify
from jointdyn.errors import InputError
from jointdyn.files import atomic
from jointdyn.store.keys import software
from jointdyn.store.records import AGGREGATE, DONE, Record, inside, read_records
from jointdyn.store.runner import Order, call
from jointdyn.study.conditions import WITHHELD, conditions_in

NO_LICENCE = "No licence is granted by this archive. Ask its sender."


def bundle(
    results: Path,
    archive: Path | None = None,
    patient_level: bool = False,
    licence: str | None = None,
) -> Path:
    """Write a zipped RO-Crate. Logs are never in it: they may name subjects and folders."""
    results = results.resolve()
    checked = verify(results)
    if faults := replace(checked, extra=[]).faults:
        raise InputError(
            f"{results} differs from its manifest, so it is not bundled. Run the study again.\n  "
            + "\n  ".join(faults)
        )
    suffix = "-patient-level.zip" if patient_level else "-bundle.zip"
    archive = archive or results.with_name(results.name + suffix)
    if archive.resolve().is_relative_to(results) or archive.is_dir():
        raise InputError(f"Name a file outside {results} for the archive, not {archive}.")
    if archive.exists() and not is_bundle(archive):
        raise InputError(f"{archive} exists and is no bundle, so it is left. Name another with -o.")
    manifest = read_manifest(results)
    records = {record.job.id: record for record in read_records(results)}
    shared = {id_: _shared(record, patient_level) for id_, record in records.items()}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, results.name)
        copy_jobs(shared.values(), results, folder)
        if patient_level:
            description = "A joint-model analysis. It holds patient-level data."
        else:
            description = "The aggregate results of a joint-model analysis."
            _refuse_conditions_on_ids(results, records.values())
            _render_report(folder, shared, manifest["study"])
        write_crate(folder, manifest, description, licence or NO_LICENCE)
        with atomic(archive) as path, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in sorted(folder.rglob("*")):
                if file.is_file():
                    zipped.write(file, file.relative_to(folder))
    return archive


def copy_jobs(records: Iterable[Record], results: Path, folder: Path) -> None:
    for record in records:
        for name in (record.path, *record.outputs):
            if inside(results, name).is_file():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(results / name, folder / name)


def _shared(record: Record, patient_level: bool) -> Record:
    outputs = {
        name: output
        for name, output in record.outputs.items()
        if output["level"] == AGGREGATE or (patient_level and name in record.files)
    }
    return replace(record, outputs=outputs)


def _refuse_conditions_on_ids(results: Path, records: Iterable[Record]) -> None:
    """Records of format 1 hold some conditions as they were typed, and cannot be rewritten."""
    for study in (record.job.study for record in records if not record.job.logic):
        names = re.findall(r"`.*?`|[\w.]+", " ".join(conditions_in(study)))
        # A listed variant of such a condition gave its text to a fit's folder.
        listed = any(isinstance(x, list) and WITHHELD in x for x in study["variants"].values())
        if listed or _letters(study["data"]["id"]) in map(_letters, names):
            raise InputError(
                f"{results} records a condition on the id column, which may name patients. "
                "Run the study again with this version, which withholds it, and then bundle."
            )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).casefold()


def _render_report(folder: Path, records: dict[str, Record], study: dict[str, Any]) -> None:
    """The report step sees only the folder that is shared, so it can tell no more than that."""
    report = records.get("report/all")
    if report and report.status == DONE:
        done = (r for r in records.values() if r.status == DONE)
        upstream = {r.job.id: r for r in done if r.job.step not in ("report", "manifest")}
        out = folder.with_name(folder.name + ".report")
        out.mkdir()
        try:
            call(Order(report.job, study, str(folder), {}), upstream, out, cores=1)
        except Exception as error:
            if software("report").logic == report.job.logic:
                raise
            raise InputError(
                f"this jointdyn cannot write the report of results made by {report.version} "
                f"with other code ({error!r}). Run the study again, or use that version."
            ) from None
        shutil.copyfile(out / "report.html", folder / "report.html")

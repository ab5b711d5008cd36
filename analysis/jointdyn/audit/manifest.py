"""manifest.json: what produced each file of a results folder."""

from collections.abc import Mapping
from importlib import metadata
from pathlib import Path, PurePath
from typing import Any

from jointdyn.data.sources import raw_files, source_hashes
from jointdyn.errors import InputError
from jointdyn.features.scenarios.section import every_fit
from jointdyn.files import read_json, write_json
from jointdyn.store.records import (
    AGGREGATE,
    DONE,
    FAILED,
    PATIENT_LEVEL,
    SKIPPED,
    Record,
    describe,
    provenance,
    read_records,
)
from jointdyn.study.schema import Study
from jointdyn.study.shareable import shareable

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def write_manifest(study: Study, results: Path, records: Mapping[str, Record], out: Path) -> None:
    """Hashes are those taken as each file was written, so an edit since then is not blessed."""
    failed = {r.job.id: r for r in read_records(results) if r.status == FAILED}
    failed.pop("manifest/all", None)  # It has only begun.
    lost = [id_ for record in records.values() for id_ in record.job.without if id_ not in failed]
    outputs, records = provenance(records), {**records, **failed}
    for id_, record in records.items():
        outputs[record.path] = describe(results / record.path, AGGREGATE) | {"job": id_}
        if id_ in failed and (log := results / record.job.log).exists():
            outputs[record.job.log] = describe(log, PATIENT_LEVEL) | {"job": id_}
    jobs = [record.job for record in records.values()]
    platforms = {str(record.platform): record.platform for record in records.values()}
    fits = [r.job for r in records.values() if r.job.step == "fit" and r.status == DONE]
    manifest = {
        "format_version": FORMAT_VERSION,
        "jointdyn": metadata.version("jointdyn"),
        "study": study_to_share(study, results, records).model_dump(mode="json"),
        "sources": _sources(study, records),
        "platforms": list(platforms.values()),
        "packages": dict(sorted(item for job in jobs for item in job.packages.items())),
        "code": dict(sorted(item for job in jobs for item in job.code.items())),
        "fits": {job.name: _fit(results / job.folder) for job in fits},
        "jobs": {id_: _job(record) for id_, record in records.items()}
        | {id_: {"status": SKIPPED, "record": None, "key": None, "inputs": []} for id_ in lost},
        "outputs": dict(sorted(outputs.items())),
    }
    write_json(out / MANIFEST, manifest)


def read_manifest(results: Path) -> dict[str, Any]:
    path = results / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Name the folder of one study, such as results/default, "
            "from a run that has ended."
        )
    try:
        manifest = read_json(path)
        version = manifest["format_version"]
        if version <= FORMAT_VERSION and not {"jobs", "outputs", "study"} <= manifest.keys():
            raise KeyError
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged: it is not a manifest. Use another copy.") from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a later jointdyn. Upgrade to open it.")
    return manifest


def study_to_share(study: Study, results: Path, records: Mapping[str, Record]) -> Study:
    """It keeps only those conditions that a fit's data have shown to name nobody."""
    models = [name for r in records.values() for name in r.files if name.endswith("/model.json")]
    cleared = {c for name in models for c in read_json(results / name)["facts"].get("cleared", [])}
    return Study.model_validate(shareable(study, cleared))


def _sources(study: Study, records: Mapping[str, Record]) -> list[dict[str, str]]:
    """Under their present names: a record is not written again when a file is renamed."""
    used = {row for record in records.values() for row in record.job.sources.items()}
    studies = {str(raw_files(each)): each for each in (study, *every_fit(study).values())}
    found = {
        (table, PurePath(getattr(each.data, table)).name, checksum)
        for each in studies.values()
        for table, checksum in source_hashes(each).items()
        if (table, checksum) in used
    }
    return [dict(zip(("table", "source", "sha256"), row, strict=True)) for row in sorted(found)]


def _fit(folder: Path) -> dict[str, Any]:
    diagnostics = read_json(folder / "diagnostics.json")
    return {
        "seed": diagnostics["seed"],
        "priors": read_json(folder / "model.json")["priors"],
        "converged": diagnostics["converged"],
        "attempts": diagnostics["attempts"],
    }


def _job(record: Record) -> dict[str, Any]:
    return {
        "step": record.job.step,
        "key": record.job.key,
        "status": record.status,
        "record": record.path,
        "inputs": record.job.upstream,
        "sources": record.job.sources,
        "usage": record.usage,
        "software_changed_while_running": record.disturbed,
    }

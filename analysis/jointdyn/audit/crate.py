"""The RO-Crate 1.1 description of a bundle."""

import json
import mimetypes
import zipfile
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from jointdyn.errors import InputError
from jointdyn.files import read_json, sha256, write_json

CRATE = "ro-crate-metadata.json"
_SPECIFICATION = "https://w3id.org/ro/crate/1.1"


def write_crate(folder: Path, manifest: dict[str, Any], description: str, licence: str) -> None:
    files = sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
    written_by: dict[str, list[str]] = {}
    for name in files:
        output = manifest["outputs"].get(name)
        # A report written for the bundle is not the one that the job wrote.
        if output and output["sha256"] == sha256(folder / name):
            written_by.setdefault(output["job"], []).append(name)
    actions = [
        {
            "@id": f"#{quote(id_)}",
            "@type": "CreateAction",
            "name": id_,
            "identifier": job["key"],
            "instrument": {"@id": "#jointdyn"},
            "object": _links(
                name for input_ in job["inputs"] for name in written_by.get(input_, [])
            ),
            "result": _links(written_by.get(id_, [])),
        }
        for id_, job in manifest["jobs"].items()
        if job["status"] == "done"
    ]
    graph = [
        {
            "@id": CRATE,
            "@type": "CreativeWork",
            "conformsTo": {"@id": _SPECIFICATION},
            "about": {"@id": "./"},
        },
        {
            "@id": "./",
            "@type": "Dataset",
            "name": manifest["study"]["title"] or manifest["study"]["name"],
            "description": description,
            "datePublished": datetime.now(UTC).date().isoformat(),
            "license": licence,
            "hasPart": _links(files),
            "mentions": [{"@id": action["@id"]} for action in actions],
        },
        {
            "@id": "#jointdyn",
            "@type": "SoftwareApplication",
            "name": "jointdyn",
            "version": manifest["jointdyn"],
        },
        *(_file(folder, name) for name in files),
        *actions,
    ]
    context = [f"{_SPECIFICATION}/context", {"sha256": "http://schema.org/sha256"}]
    write_json(folder / CRATE, {"@context": context, "@graph": graph})


def is_bundle(archive: Path) -> bool:
    """Whether jointdyn wrote this archive, and nothing has been added to it."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            graph = json.loads(zipped.read(CRATE))["@graph"]
            ours = {CRATE, *(unquote(item["@id"]) for item in graph)}
            return "#jointdyn" in ours and ours.issuperset(zipped.namelist())
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError):
        return False


def crate_hashes(folder: Path) -> dict[str, str]:
    try:
        graph = read_json(folder / CRATE)["@graph"]
        return {unquote(item["@id"]): item["sha256"] for item in graph if item["@type"] == "File"}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{folder / CRATE} is damaged. Unpack the bundle again.") from None


def _links(names: Iterable[str]) -> list[dict[str, str]]:
    return [{"@id": quote(name)} for name in names]


def _file(folder: Path, name: str) -> dict[str, str]:
    return {
        "@id": quote(name),
        "@type": "File",
        "name": name,
        "contentSize": str((folder / name).stat().st_size),
        "encodingFormat": mimetypes.guess_type(name)[0] or "application/octet-stream",
        "sha256": sha256(folder / name),
    }

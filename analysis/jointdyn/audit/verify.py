"""Checking a results folder, or an unpacked bundle, against its manifest."""

from dataclasses import dataclass
from pathlib import Path

from jointdyn.audit.crate import CRATE, crate_hashes
from jointdyn.audit.manifest import MANIFEST, read_manifest
from jointdyn.files import sha256
from jointdyn.store.records import DONE, PATIENT_LEVEL, inside, read_records

_REPORT = "report.html"


@dataclass(frozen=True)
class Verification:
    """withheld: the patient-level files that a bundle leaves out. unfinished: failed jobs.

    seal: the manifest's own hash. Kept elsewhere, it shows that the whole was not rewritten.
    """

    intact: list[str]
    changed: list[str]
    missing: list[str]
    extra: list[str]
    withheld: list[str]
    unfinished: list[str]
    seal: str

    @property
    def faults(self) -> list[str]:
        kinds = {"changed": self.changed, "missing": self.missing, "extra": self.extra}
        return [f"{kind}: {name}" for kind, names in kinds.items() for name in names]

    @property
    def notes(self) -> list[str]:
        notes = [f"note: {job} did not finish, so it has no results." for job in self.unfinished]
        if self.withheld:
            notes.append(f"note: this bundle leaves out {len(self.withheld)} patient-level files.")
        return notes


def verify(results: Path) -> Verification:
    manifest = read_manifest(results)
    outputs = dict(manifest["outputs"])
    present = {p.relative_to(results).as_posix() for p in results.rglob("*") if not p.is_dir()}
    # The manifest cannot hold its own hash. The record of the job that wrote it does.
    seals = [r for r in read_records(results) if r.job.step == "manifest" and r.status == DONE]
    if seals:
        outputs |= seals[0].outputs
        present.discard(seals[0].path)
    else:
        present.discard(MANIFEST)
    expected = {name: output["sha256"] for name, output in outputs.items()}
    withheld = []
    if CRATE in present:
        listed = crate_hashes(results)
        private = {name for name, output in outputs.items() if output["level"] == PATIENT_LEVEL}
        withheld = sorted(private - listed.keys())
        expected = {name: checksum for name, checksum in expected.items() if name not in withheld}
        if _REPORT in listed:  # The one file that a bundle writes for itself.
            expected[_REPORT] = listed[_REPORT]
        present.discard(CRATE)
    found = sorted(name for name in expected if inside(results, name).is_file())
    changed = [name for name in found if sha256(results / name) != expected[name]]
    return Verification(
        intact=[name for name in found if name not in changed],
        changed=changed,
        missing=sorted(expected.keys() - set(found)) + ([] if seals else ["steps/manifest/*.json"]),
        extra=sorted(present - expected.keys()),
        withheld=withheld,
        unfinished=[id_ for id_, job in manifest["jobs"].items() if job["status"] != DONE],
        seal=sha256(results / MANIFEST),
    )

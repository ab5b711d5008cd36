"""What a study has stored or set aside and no longer uses."""

from dataclasses import dataclass
from pathlib import Path

from jointdyn.errors import InputError
from jointdyn.store.entries import entries, entry_of, store_of
from jointdyn.store.publishing import asides
from jointdyn.store.records import inside, read_records, remove


@dataclass(frozen=True)
class Unused:
    """`files` are those that jointdyn wrote in the folder, and that nobody has edited since."""

    folder: Path
    files: list[str]

    @property
    def size(self) -> int:
        return sum(inside(self.folder, name).stat().st_size for name in self.files)

    def delete(self) -> None:
        remove(self.folder, self.files)


def studies_in(folder: Path) -> list[Path]:
    """The results of one study or of all. A study's folder may be gone while its store is not."""
    if folder.name in ("", ".."):
        folder = folder.resolve()
    if store_of(folder).is_dir() or (folder / "steps").is_dir():
        return [folder]
    names = {path.name for path in folder.glob("_store/*")}
    names |= {path.parent.name for path in folder.glob("*/steps")}
    if not names:
        raise InputError(f"{folder} holds no results. Name a folder such as results/default.")
    return [folder / name for name in sorted(names)]


def unused(results: Path) -> list[Unused]:
    current = {entry_of(record, results).folder for record in read_records(results)}
    found = [
        Unused(e.folder, [str(path.relative_to(e.folder)) for path in e.paths if path.exists()])
        for e in entries(results)
        if e.folder not in current
    ]
    for aside in asides(results):
        files = []
        for record in read_records(aside):
            files += [name for name in record.outputs if record.holds(name, inside(aside, name))]
            files += [record.job.log] if (aside / record.job.log).exists() else []
            files.append(record.path)
        found += [Unused(aside, list(dict.fromkeys(files)))] if files else []
    return found

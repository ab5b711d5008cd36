"""The commands that verify, share and tidy a study's results."""

import os
from pathlib import Path
from typing import Annotated

import typer

from jointdyn.caches import require_caches
from jointdyn.cli.terminal import say

Results = Annotated[
    Path, typer.Argument(metavar="RESULTS", help="The folder of one study, such as results/a5055.")
]


def verify(
    results: Results,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also compute it again from the prepared data.")
    ] = False,
    cores: Annotated[
        int | None, typer.Option(min=1, help="Cores for --rerun. The default is all.")
    ] = None,
) -> None:
    """Check results, or an unpacked bundle, against their manifest."""
    from jointdyn.audit.verify import verify

    checked = verify(results)
    for line in (*checked.faults, *checked.notes):
        say(line)
    if checked.faults:
        say(f"NOT VERIFIED: {results} differs from its manifest.")
        raise typer.Exit(1)
    say(f"verified: {len(checked.intact)} files match the manifest.")
    say(f"manifest sha256: {checked.seal}")
    if rerun:
        _rerun(results, cores or os.cpu_count() or 1)


def _rerun(results: Path, cores: int) -> None:
    from jointdyn.audit.rerun import rerun

    require_caches()
    agreed = []
    for repeat in rerun(results, cores):
        say(f"{repeat.job}: {repeat.detail}")
        if repeat.agrees is not None:
            agreed.append(repeat.agrees)
    if not (agreed and all(agreed)):
        say(f"NOT REPRODUCED: {sum(agreed)} of {len(agreed)} jobs agree.")
        raise typer.Exit(1)
    say(f"reproduced: all {len(agreed)} jobs that were compared agree.")


def bundle(
    results: Results,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The archive. The default is beside RESULTS."),
    ] = None,
    patient_level: Annotated[
        bool,
        typer.Option("--patient-level", help="Include the data and individual results."),
    ] = False,
    licence: Annotated[
        str | None, typer.Option(help="The terms on which it is shared, or their address.")
    ] = None,
) -> None:
    """Write one archive to share, a zipped RO-Crate. By default it has no patient-level data."""
    from jointdyn.audit.bundle import bundle

    archive = bundle(results, output, patient_level, licence)
    holds = "IT HOLDS PATIENT-LEVEL DATA" if patient_level else "aggregate results only"
    say(f"wrote {archive} ({holds})")


def clean(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", help="One study's folder, or that of them all.")
    ] = Path("results"),
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
) -> None:
    """List the replaced results that are still kept. With --delete, remove them for good."""
    from jointdyn.store.cleaning import studies_in, unused
    from jointdyn.store.locks import lock_run

    total = 0
    for study in studies_in(results):
        with lock_run(study):
            for kept in unused(study):
                total += 1
                say(f"{kept.size / 1e6:9.1f} MB  {kept.folder}")
                if delete:
                    kept.delete()
                if delete and kept.folder.exists():
                    say("  The folder stays, for files that jointdyn did not write or were edited.")
    if not total:
        say("Everything that is kept is in use.")
    elif delete:
        say(f"deleted {total} results that were no longer in use.")
    else:
        say(f"{total} results are no longer in use. Add --delete to remove them for good.")

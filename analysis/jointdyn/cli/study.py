"""The commands that start, check and run a study."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from jointdyn.cli.terminal import say
from jointdyn.errors import InputError
from jointdyn.shipped import shipped

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.yaml", help="The study file.")]


def require_new_folder(out: Path) -> None:
    # Resolved first, since `absent/..` does not exist until `absent` is made.
    folder = out.resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{out} is not empty, and is left as it is. Choose another with --out.")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is made if need be.")],
    like: Annotated[
        str,
        typer.Option(
            metavar="STUDY",
            help="The shipped study to copy, such as a5055, pbc, or example (with a CSV file).",
        ),
    ] = "default",
) -> None:
    """Write a study file to start from."""
    from jointdyn.data.sources import raw_files
    from jointdyn.study.load import load_study
    from jointdyn.study.messages import nearest

    studies = {path.stem: path for path in sorted(shipped("config").glob("*.yaml"))}
    if like not in studies:
        raise InputError(f"--like: no shipped study is {like!r}. {nearest(like, studies)}")
    study = folder / "study.yaml"
    tables = [file.path for file in raw_files(load_study(studies[like])).values() if file.path]
    copies = {study: studies[like]} | {folder / table.name: table for table in tables}
    for target in copies:
        if (folder.resolve() / target.name).exists(follow_symlinks=False):
            raise InputError(f"{target} exists, and is left as it is. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for target, source in copies.items():
        shutil.copyfile(source, target)
        say(f"wrote {target}")
    quoted = shlex.quote(str(study))
    say(f"next: jointdyn check {quoted}\nthen: jointdyn run {quoted}")


def check(study: StudyFile) -> None:
    """Read a study and its data, and print what was understood. Nothing is fitted."""
    from jointdyn.study.load import load_study

    loaded = load_study(study)

    from jointdyn.preflight import check_study

    say(str(check_study(loaded, {})))


def run(context: typer.Context, study: StudyFile) -> None:
    """Run the analysis into results/ under the current folder.

    Options after the study file go to Snakemake, such as --cores 4 or --dry-run.
    """
    from jointdyn.pipeline.launch import launch

    if str(study).startswith("-"):
        raise InputError("give the study file first, as in `jointdyn run study.yaml --cores 4`.")
    raise typer.Exit(launch(study, context.args))

"""The command that draws a trial from a study's model."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from jointdyn.cli.study import StudyFile, require_new_folder
from jointdyn.cli.terminal import say
from jointdyn.errors import InputError


def simulate(
    study: StudyFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")] = Path("simulated"),
    subjects: Annotated[int | None, typer.Option(help="In place of simulation.subjects.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the study's seed.")] = None,
    figures: Annotated[bool, typer.Option(help="Draw the courses and event times.")] = True,
) -> None:
    """Draw a trial from a study's model and its `simulation` section.

    Writes visits.csv, any episodes.csv, truth.csv, figures/ and a study.yaml that reads them.
    """
    from jointdyn.study.generating import design_of
    from jointdyn.study.load import load_study

    loaded = load_study(study)
    design_of(loaded)
    require_new_folder(out)

    from jointdyn import api
    from jointdyn.simulation import files

    given = {"subjects": subjects, "seed": seed}
    simulated = api.simulate(loaded, **{key: x for key, x in given.items() if x is not None})
    require_new_folder(out)  # Simulating took a while.
    files.write_table_and_study(simulated, out)
    say(f"wrote {len(simulated.effects):,} simulated subjects to {out / 'visits.csv'}")
    try:
        trial = simulated.trial
    except InputError as error:
        say(f"This trial cannot be fitted, so it has no truth.csv and no figures: {error}")
        return
    files.write_truth(simulated, out)
    if figures:
        from jointdyn.figures.simulation import draw_trial

        draw_trial(simulated.study, trial, out)
    say(f"next: jointdyn run {shlex.quote(str(out / 'study.yaml'))}")

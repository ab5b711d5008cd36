"""The command that predicts for new subjects from a stored fit."""

import warnings
from pathlib import Path
from typing import Annotated, Literal

import typer

from jointdyn.cli.study import require_new_folder
from jointdyn.cli.terminal import say
from jointdyn.errors import InputError

_MOST_PRINTED = 10


def predict(
    fit: Annotated[Path, typer.Argument(metavar="FIT", help="Such as results/pbc/fits/main.")],
    visits: Annotated[
        Path | None,
        typer.Argument(metavar="VISITS", help="New subjects, with the trial's columns."),
    ] = None,
    subjects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A second table, with a row a subject.")
    ] = None,
    episodes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Their start-stop rows.")
    ] = None,
    future: Annotated[
        Literal["held", "stated"],
        typer.Option(help="Hold changing covariates as at the landmark, or follow later rows."),
    ] = "held",
    landmark: Annotated[
        float | None,
        typer.Option(help="When the history ends. By default, each one's last measurement."),
    ] = None,
    horizon: Annotated[float | None, typer.Option(help="How far beyond the landmark.")] = None,
    time: Annotated[
        list[float] | None, typer.Option(help="A time from 0, in place of --horizon. Repeatable.")
    ] = None,
    event_free: Annotated[
        bool,
        typer.Option(
            "--event-free/--markers-only",
            help="Take subjects to be free of the event at the landmark, or leave the event out.",
        ),
    ] = True,
    plot: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Whom to draw; else the first six.")
    ] = None,
    draws: Annotated[int, typer.Option(help="Population draws.")] = 400,
    seed: int = 0,
    condition: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=CONDITION",
            help="In place of the fit's own, as in 'data.visits_where=test == 1'. Repeatable.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")] = Path("predictions"),
) -> None:
    """Predict the event and the markers for new subjects, without refitting.

    Writes event.csv, markers.csv, subjects.csv, predictions.png and predictions.pdf.
    """
    require_new_folder(out)
    if any("=" not in text for text in condition or []):
        raise InputError("--condition: write KEY=CONDITION, or KEY= to choose every row.")
    pairs = (text.partition("=") for text in condition or [])

    from jointdyn.data.export import export_csv
    from jointdyn.features.prediction import api
    from jointdyn.figures.sheet import save_pictures, styled

    with warnings.catch_warnings(record=True) as cautions:
        found = api.predict(
            fit,
            visits,
            subjects,
            episodes,
            future=future,
            landmark=landmark,
            horizon=horizon,
            times=time or None,
            event_free=event_free,
            draws=draws,
            seed=seed,
            conditions={key.strip(): text.strip() for key, _, text in pairs},
        )
    figure = found.plot(plot or None)
    require_new_folder(out)  # Predicting took a while.
    for name in ("event", "markers", "subjects"):
        if len(table := getattr(found, name)):
            export_csv(table, out / f"{name}.csv")
    with styled():
        save_pictures(figure, out / "predictions")

    landmarks = found.subjects.set_index("id")["landmark"]
    if len(found.event):
        last = found.event.groupby(["id", "quantity"], sort=False).tail(1)
        for row in last[last["id"].isin(landmarks.index[:_MOST_PRINTED])].to_dict("records"):
            say(
                f"{row['id']}: {row['quantity']} from {found.study.data.time_unit} "
                f"{landmarks[row['id']]:.4g} to {row['time']:.4g}: {row['mean']:.3f} "
                f"(95% interval {row['q2.5']:.3f} to {row['q97.5']:.3f})"
                + (f" UNUSUAL: {row['reason']}" if row["unusual"] else "")
            )
    for count in found.left_out:
        say(f"{count.part}, {count.what} ({count.unit}: {count.number:,})")
    if unused := found.subjects["later_measurements_unused"].sum():
        say(f"measurements after the landmark, and not used: {unused:,}")
    for caution in cautions:
        say(f"warning: {caution.message}", error=True)
    say(f"wrote {out} (subjects: {len(landmarks):,})")

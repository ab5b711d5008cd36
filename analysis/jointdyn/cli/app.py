"""The `jointdyn` command, and the register of its subcommands."""

import sys
from typing import Annotated

import typer

from jointdyn import progress
from jointdyn.caches import require_caches
from jointdyn.cli import audit, predict, simulate, study
from jointdyn.cli.terminal import say
from jointdyn.errors import InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(study.init)
app.command()(study.check)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(study.run)
app.command()(predict.predict)
app.command()(simulate.simulate)
app.command()(audit.verify)
app.command()(audit.bundle)
app.command()(audit.clean)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"jointdyn {version('jointdyn')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Bayesian joint models of longitudinal markers and event times, from one study file."""
    if context.invoked_subcommand not in ("init", "verify", "bundle", "clean"):
        require_caches()
    if context.invoked_subcommand != "run":  # A run shows its jobs' progress.
        context.with_resource(progress.step(str(context.invoked_subcommand)))


def main(arguments: list[str] | None = None) -> None:
    """Faults in the input or of the machine end in a message, not a traceback."""
    try:
        app(arguments, prog_name="jointdyn")
    except InputError as error:
        say(f"error: {error}", error=True)
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}.", error=True)
        sys.exit(1)

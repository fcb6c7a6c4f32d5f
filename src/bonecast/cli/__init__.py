"""The `bonecast` command. Commands import what is heavy only when they run."""

import atexit
import gc
from typing import Annotated

import typer

from bonecast.cli.bench import bench
from bonecast.cli.calibrate import calibrate
from bonecast.cli.config import add_config_option
from bonecast.cli.evaluate import evaluate
from bonecast.cli.gestures import gestures
from bonecast.cli.info import info
from bonecast.cli.messages import PlainErrors
from bonecast.cli.predict import predict
from bonecast.cli.record import record
from bonecast.cli.render import render
from bonecast.cli.report import report
from bonecast.cli.synth import synth
from bonecast.cli.tells import tells
from bonecast.cli.track import convert, track
from bonecast.cli.train import train
from bonecast.cli.train_parts import train_body, train_forecaster, train_hands
from bonecast.cli.view import demo, view
from bonecast.cli.warm_up import warm_up

app = typer.Typer(
    cls=PlainErrors,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, track, view, render, predict, convert, report, info, record, calibrate):
    app.command()(command)
for command in (warm_up, evaluate, bench, synth, train, train_forecaster, train_hands, train_body):
    app.command()(command)
app.add_typer(gestures, name="gestures")
app.add_typer(tells, name="tells")
add_config_option(app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bonecast {version('bonecast')}")
        raise typer.Exit


@app.callback()
def _bonecast(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """3D skeletons from any depth camera, on a plain CPU."""


def main(args: list[str] | None = None) -> None:
    """Run the command line, by default the process's own, and exit."""
    if args is None:
        from bonecast.sources.live import native_output

        native_output.never_restore()
        # Imports make objects by the hundred thousand. By default the collector would visit them
        # many times at the start and again at the exit, which takes a fifth of a short run.
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
    app(args, prog_name="bonecast")

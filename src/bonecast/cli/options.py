"""Options that several commands share, alone or in groups that are declared as dataclasses."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from bonecast.export.formats import READ
from bonecast.sources.formats import SOURCES

DEMO = Path(__file__).parents[1] / "data" / "demo"


def option(metavar: str, help: str, *flags: str, **limits: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help, **limits)


def output_option(metavar: str, help: str) -> Any:
    return option(metavar, help, "--output", "-o")


Source = Annotated[str, typer.Argument(metavar="SOURCE", help=f"The depth: {SOURCES}.")]
RigFile = Annotated[
    Path | None,
    typer.Option(
        "--rig",
        metavar="FILE",
        help="Use several cameras as one, by a file from 'bonecast calibrate'. Give a SOURCE for "
        "each, or none for those that the file names.",
    ),
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="MODEL", help="A model from 'bonecast train'.")
]
PresetName = Annotated[
    str,
    typer.Option(
        "--preset",
        metavar="default|fast|accurate",
        show_default=False,
        help="'fast' gives up some accuracy for speed. 'accurate' reads every frame with the dense "
        "network, and is what --smooth offline uses unless you name another.",
    ),
]
Threads = Annotated[int, typer.Option(metavar="N", help="Threads to track with.")]
Seed = Annotated[
    int,
    typer.Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result."),
]
Mocap = Annotated[Path, option("DIR", "A folder of BVH files. Its test subjects are left out.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Method = Annotated[
    str,
    typer.Option(metavar="NAME", help="learned, ewma, damped, holt, one_euro, kalman or still."),
]
Follow = Annotated[
    bool,
    typer.Option(help="In video, follow people between searches, or else solve each frame alone."),
]

Cores = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Cores to use on this machine, instead of all."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Use the Dask cluster whose scheduler is there: tcp://HOST:PORT."
    ),
]

FORMATS = f"a file of tracks ({', '.join(format.endings[0] for format in READ)})"

Tracks = Annotated[Path, typer.Argument(metavar="TRACKS", help=f"Skeletons in {FORMATS}.")]
People = Annotated[
    list[int] | None,
    typer.Option("--person", metavar="ID", help="Keep only this person. Repeat it for several."),
]
Start = Annotated[
    float, typer.Option(metavar="SECONDS", help="Skip to this time after the first frame.")
]
End = Annotated[float | None, typer.Option(metavar="SECONDS", help="Stop at this time after it.")]
Smooth = Annotated[
    str,
    typer.Option(
        metavar="SECONDS|offline|off",
        help="Smooth as 'bonecast track --smooth offline' does, with no lag.",
    ),
]
LayoutName = Annotated[
    str | None,
    typer.Option(
        "--layout",
        metavar="NAME",
        help="The axes of tracks that do not state them: camera, world, z_up, or a Kinect's v1, "
        "v2 or azure.  [default: found from the skeletons]",
    ),
]
Fps = Annotated[
    float | None,
    typer.Option(
        metavar="N",
        help="The frame rate of .npy tracks, and of those whose times are of no use.  "
        "[default: 30 for .npy]",
    ),
]
BvhUnit = Annotated[
    float | None,
    typer.Option(metavar="METRES", help="The unit of BVH files.  [default: found from the legs]"),
]

Command = Callable[..., None]


def option_group(group: Any, argument: str) -> Callable[[Command], Command]:
    """A decorator that gives a command an option for each field of the dataclass `group`.

    The command gets their values as one instance, in its parameter named `argument`.
    """
    added = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(group)
    ]

    def decorate(command: Command) -> Command:
        def run(**values: Any) -> None:
            given = {each.name: values.pop(each.name, each.default) for each in added}
            command(**values, **{argument: group(**given)})

        return with_parameters(command, run, added, instead_of=argument)

    return decorate


def with_parameters(
    command: Command, run: Command, added: list[inspect.Parameter], instead_of: str = ""
) -> Command:
    """`run`, made to look to Typer like `command` with more parameters, by default at the end."""
    signature, run = inspect.signature(command), wraps(command)(run)
    every = list(signature.parameters.values())
    at = list(signature.parameters).index(instead_of) if instead_of else len(every)
    every[at : at + 1] = added
    run.__signature__ = signature.replace(parameters=every)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in every}
    return run

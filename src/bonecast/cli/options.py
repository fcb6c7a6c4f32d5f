"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from bonecast.sources.formats import SOURCES

DEMO = Path(__file__).parents[1] / "data" / "demo"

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
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Method = Annotated[
    str,
    typer.Option(metavar="NAME", help="learned, ewma, damped, holt, one_euro, kalman or still."),
]
Follow = Annotated[
    bool,
    typer.Option(help="In video, follow people between searches, or else solve each frame alone."),
]

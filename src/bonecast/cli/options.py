"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Source = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A folder of 16-bit depth PNGs with camera.json.")
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="MODEL", help="A model from 'bonecast train'.")
]
Threads = Annotated[int, typer.Option(metavar="N", help="Threads to track with.")]
Seed = Annotated[
    int,
    typer.Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]

"""The options that say how to read a file of tracks, for any command that takes one."""

from pathlib import Path
from typing import Annotated

import typer

from bonecast.export.formats import READ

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

"""The options that say where skeletons go, which `track` and `convert` share."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonecast.cli.options import option, option_group, output_option
from bonecast.export.formats import EXTENSIONS
from bonecast.forecast.tells import SURE
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.pipeline import Destinations
    from bonecast.scene.floor import Floor

FloorPlace = Annotated[
    str | None,
    typer.Option(
        "--floor",
        metavar="HEIGHT,PITCH[,ROLL]",
        help="The camera's height in metres and its tilt down in degrees, instead of finding "
        "the floor.",
    ),
]

ZonesFile = Annotated[
    Path | None, option("FILE", "A TOML file of named zones, which add events. It may be --config.")
]
GestureFiles = Annotated[
    list[Path] | None,
    typer.Option(
        "--gesture",
        metavar="FILE",
        help="Add events for a gesture from 'bonecast gestures learn'. Repeat it for several.",
    ),
]
Sure = Annotated[
    float, option("CHANCE", "How sure a tell must be to call. Higher is later, and safer.")
]


@dataclass(frozen=True)
class OutputOptions:
    """The values on the command line. Each field is one option."""

    files: Annotated[
        list[Path] | None,
        output_option(
            "FILE",
            f"A file ({', '.join(EXTENSIONS.values())}), or - for JSON Lines on standard "
            "output. Repeat it for several.  "
            "[default: CSV on standard output]",
        ),
    ] = None
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help=f"{', '.join(EXTENSIONS)}: whatever the extension. One for each --output.",
        ),
    ] = None
    space: Annotated[
        str | None,
        option(
            "camera|world|map",
            "The camera's axes, y up on the floor, or the axes of its given poses.  "
            "[default: camera for .csv and .jsonl, else world]",
        ),
    ] = None
    floor: FloorPlace = None
    output_rate: Annotated[
        float | None,
        option("FPS", "The frame rate of GLB, BVH, TRC, C3D and MOT.  [default: the recording's]"),
    ] = None
    with_orientations: Annotated[
        bool,
        typer.Option(
            "--orientations/--no-orientations",
            help="Add bone rotations to JSON Lines and OSC joints, and joint angles to JSON Lines.",
        ),
    ] = False
    opensim_model: Annotated[
        Path | None,
        option("FILE", "An .osim model for the set-up beside a TRC file.  [default: a simple one]"),
    ] = None
    receivers: Annotated[
        list[str] | None,
        typer.Option("--osc", metavar="HOST:PORT", help="Send OSC there. Repeat it for several."),
    ] = None
    dialects: Annotated[
        list[str] | None,
        typer.Option(
            "--osc-format",
            metavar="NAME",
            help="joints, osceleton, vmc, vmc:AVATAR.vrm, vrchat, vrchat-8, tuio or tuio-hands. "
            "One for each --osc.  [default: joints]",
        ),
    ] = None
    paced: Annotated[
        bool | None,
        typer.Option(
            "--pace/--no-pace",
            help="Play a recording at its own speed.  [default: if it is sent or looped]",
        ),
    ] = None
    zones: ZonesFile = None
    gestures: GestureFiles = None
    tells: Annotated[
        Path | None, option("MODEL", "Add the calls of a 'bonecast tells train' model as events.")
    ] = None
    sure: Sure = SURE
    websocket: Annotated[
        int | None,
        option("PORT", "Stream skeletons and events to web pages, and serve an example there."),
    ] = None
    websocket_host: Annotated[
        str, option("ADDRESS", "Where to listen. 0.0.0.0 lets anybody on the network watch.")
    ] = "127.0.0.1"
    origins: Annotated[
        list[str] | None,
        typer.Option(
            "--websocket-origin",
            metavar="ORIGIN",
            help="Admit a site's pages too, like https://example.org. Repeat it for several.",
        ),
    ] = None
    ros: Annotated[bool, typer.Option(help="Publish people on ROS 2's topics and TF.")] = False
    ros_frame: Annotated[
        str | None,
        option("NAME", "The camera's optical frame in TF.  [default: the one its images name]"),
    ] = None
    loop: Annotated[bool, typer.Option(help="Play a recording over and over, until Ctrl-C.")] = (
        False
    )

    def destinations(self) -> "Destinations":
        from bonecast.events import read_zones
        from bonecast.pipeline import Destinations

        zones = read_zones(self.zones) if self.zones else None
        parsed: dict[str, Any] = vars(self) | {"floor": parse_floor(self.floor), "zones": zones}
        return Destinations(**parsed)


with_output_options = option_group(OutputOptions, "output_options")


def parse_floor(text: str | None) -> "Floor | None":
    from bonecast.scene.floor import Floor

    if text is None:
        return None
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) not in (2, 3):
        raise BonecastError(
            f"--floor is {text!r}; give the camera's height in metres and its tilt down "
            "in degrees, like 1.2,10"
        )
    return Floor(*numbers)


def fills_terminal(destinations: "Destinations") -> bool:
    """Whether skeletons go to the terminal, where a progress bar would garble them."""
    return destinations.use_standard_output and sys.stdout.isatty()


def wrote(names: Sequence[str]) -> str:
    """The end of a summary: which files were made."""
    from bonecast.export.writer import listed

    return f". Wrote {listed(names)}" if names else ""

"""The options for an installation, which `track` and `convert` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from bonecast.cli.options import option, option_group
from bonecast.forecast.tells import SURE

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
class LiveOptions:
    """The values on the command line. Each field is one option."""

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

    def destinations(self) -> dict[str, Any]:
        """As arguments for `Destinations`."""
        from bonecast.events import read_zones

        return vars(self) | {"zones": read_zones(self.zones) if self.zones else None}


with_live_options = option_group(LiveOptions, "live_options")

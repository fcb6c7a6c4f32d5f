"""`bonecast render`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli import options
from bonecast.cli import view as shared
from bonecast.cli.messages import counted, say
from bonecast.cli.options import output_option
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import (
    OpenSource,
    WithColor,
    check_apart,
    only_source,
    with_source_options,
)
from bonecast.cli.tracker_options import TrackerOptions, with_tracker_options
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.drawing.films import Shot

_TILE_WIDTH = 400


@with_source_options
@with_tracker_options
def render(
    output: Annotated[
        Path,
        output_option("FILE", "An .mp4, a .gif, or a .png contact sheet."),
    ],
    sources: shared.Playable = None,
    rig: options.RigFile = None,
    layer: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="depth, parts, probability, index, color, or the bare mask or cutout.",
        ),
    ] = "depth",
    part: Annotated[
        str, typer.Option(metavar="NAME", help="The body part for --layer probability.")
    ] = "left_hand",
    ahead: shared.Ahead = shared.AHEAD,
    method: options.Method = "learned",
    ghost: Annotated[
        bool, typer.Option("--ghost", help="Add a faint skeleton where the lines end.")
    ] = False,
    width: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="Of the film, or of each tile of a sheet.")
    ] = None,
    *,
    tracker_options: TrackerOptions,
    open_source: OpenSource,
) -> None:
    """Draw the camera's view with skeletons and predictions to a file, with no display.

    A rig's views are drawn side by side. A camera is drawn until Ctrl-C or --end.
    """
    from bonecast.drawing.backdrops import COLOR_LAYERS
    from bonecast.drawing.films import check_film, write_film
    from bonecast.drawing.picture import Look
    from bonecast.forecast.crowd import SceneCrowd
    from bonecast.forecast.predictor import Predictor
    from bonecast.viewer.entries import EntryMaker

    check_film(output)
    sources, rig = shared.with_rig_apart(sources, rig)
    if width is None and output.suffix.lower() == ".png":
        width = _TILE_WIDTH * (1 if rig is None else 2)
    look = Look(layer=layer, part=part, ahead=ahead, ghost=ghost, width=width)
    if layer in COLOR_LAYERS:
        open_source = WithColor(**asdict(open_source))
    settings = tracker_options.live_settings(is_rig=rig is not None)
    crowd, done = SceneCrowd(Predictor(method)), 0

    def shots() -> Iterator["Shot"]:
        nonlocal done
        for entry in map(EntryMaker(is_stills=playback.is_stills), playback.scenes(settings)):
            scene = entry.scene
            if not playback.is_stills:
                bodies = [replace(body, motion=crowd.motion(scene, body)) for body in scene.bodies]
                scene = scene.replace(bodies=bodies)
            seconds = open_source.start + entry.seconds
            yield seconds, partial(playback.picture, scene, look, entry.colours)
            done += 1
            report("Rendering", done, playback.count)
        if not (done or playback.has_depth):
            raise BonecastError(f"nobody was found in {playback.name}, so there is nothing to draw")

    with (
        closing(shared.open_playback(sources, rig, open_source, settings)) as playback,
        Progress() as report,
    ):
        check_apart(output, playback)
        if layer != "depth" and not playback.has_depth:
            raise BonecastError(
                f"{only_source(sources)} holds no depth; leave out --layer, or give a recording"
            )
        write_film(output, shots(), until_interrupted=playback.live)
    say(f"Rendered {counted(done, 'frame')}. Wrote {output}")

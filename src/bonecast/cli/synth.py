"""`bonecast synth`."""

from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Seed, output_option
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError

_MAX_PEOPLE = 6


def synth(
    output: Annotated[Path, output_option("DIR", "A new folder for the clip.")],
    mocap: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Render unrelated stills from this folder of BVH files."),
    ] = None,
    play: Annotated[
        list[Path] | None,
        typer.Option(metavar="BVH", help="Render a video instead; give it once for each person."),
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Frames to render.")] = 200,
    start: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=1e6, help="Where --play begins.")
    ] = 0.0,
    on_the_spot: Annotated[
        bool, typer.Option("--on-the-spot", help="Keep the people of --play in their places.")
    ] = False,
    split: Annotated[
        Literal["test", "train"],
        typer.Option(help="'test' uses subjects and bodies that training never sees."),
    ] = "test",
    sensor: Annotated[
        Literal["structured-light", "time-of-flight", "stereo"] | None,
        typer.Option(help="One kind of noise, instead of a mix."),
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Stills of people who stand apart, in clear view.")
    ] = False,
    cameras: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=8,
            help="Film --play with a rig, as the people wander: a clip for each camera, and the "
            "true rig.json.",
        ),
    ] = 1,
    seed: Seed = 0,
) -> None:
    """Render labelled synthetic depth frames, for 'track' and 'evaluate'."""
    from bonecast.train.synth import clips, locomotion, multiview
    from bonecast.train.synth.assets import load_assets, load_bodies
    from bonecast.train.synth.mocap import list_clips

    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise BonecastError(f"{output} exists and is not an empty folder; choose another output")
    if bool(mocap) == bool(play) or len(play or ()) > _MAX_PEOPLE:
        raise BonecastError(f"give either --mocap DIR, or --play BVH up to {_MAX_PEOPLE} times")
    if mocap and cameras > 1:
        raise BonecastError("--cameras is for video; give --play BVH instead of --mocap")
    kind = sensor or "structured-light"
    with Progress() as report:
        if play and cameras > 1:
            bodies = load_bodies(split, report)
            take = multiview.Take(
                play, bodies, cameras=cameras, start=start, seed=seed, sensor=kind
            )
            written = take.write(output, count, report)
            return say(f"Wrote {written} synthetic frames of {cameras} cameras to {output}")
        if mocap:
            assets = load_assets(list_clips(mocap, split), split, report)
            shots = clips.stills(assets, seed, sensor, staged)
        else:
            bodies = load_bodies(split, report)
            shots = locomotion.play(
                play or [], bodies, start=start, seed=seed, sensor=kind, on_the_spot=on_the_spot
            )
        if (first := next(shots, None)) is None:
            raise BonecastError(f"a clip ends before {start:g} s; give an earlier --start")
        shots = report.each("Rendering", islice(chain([first], shots), count), count)
        written = clips.write_clip(output, shots, 0 if mocap else locomotion.FPS)
    say(f"Wrote {written} synthetic frames to {output}")

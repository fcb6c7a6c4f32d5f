"""`bonecast track`."""

import sys
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import ModelFile, Source, Threads
from bonecast.cli.progress import Progress
from bonecast.errors import BonecastError
from bonecast.limits import MAX_FAR, MAX_PEOPLE, Limits, Zone

if TYPE_CHECKING:
    from bonecast.sources import Recording


def track(
    source: Source,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="CSV", help="Where to write, instead of standard output."
        ),
    ] = None,
    model: ModelFile = None,
    near: Annotated[
        float, typer.Option(metavar="METRES", help="Ignore people whose chest is nearer.")
    ] = Limits.near,
    far: Annotated[
        float,
        typer.Option(
            metavar="METRES", help=f"Ignore people whose chest is farther; at most {MAX_FAR:g}."
        ),
    ] = Limits.far,
    zone: Annotated[
        str | None,
        typer.Option(
            metavar="XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX",
            help="Ignore people whose chest is outside this box, in metres from the camera: "
            "x right, y down, z forward. Use -inf or inf for an open side.",
        ),
    ] = None,
    max_people: Annotated[
        int, typer.Option(metavar="N", help=f"The most people in a frame, 1 to {MAX_PEOPLE}.")
    ] = Limits.max_people,
    threads: Threads = 1,
) -> None:
    """Find the skeletons in a depth recording and write them as CSV."""
    from bonecast.export import CsvWriter
    from bonecast.sources import open_depth

    limits = Limits(near, far, None if zone is None else _parse_zone(zone), max_people)
    recording = open_depth(source)
    if output == Path("-"):
        output = None
    if output:
        _refuse_input(output, recording, model)

    with CsvWriter(output) as writer:
        from bonecast.tracker import Tracker

        tracker = Tracker(
            model=model,
            threads=threads,
            near=limits.near,
            far=limits.far,
            zone=limits.zone,
            max_people=limits.max_people,
        )
        start, occupied, most = perf_counter(), 0, 0
        with Progress(plain=output is None and sys.stdout.isatty()) as report:
            report("Tracking", 0, len(recording))
            for position, frame in enumerate(recording):
                if recording.fps == 0:
                    tracker.reset()
                bodies = tracker.update(frame).bodies
                writer.write(position if frame.index is None else frame.index, frame.time, bodies)
                occupied += bool(bodies)
                most = max(most, len(bodies))
                report("Tracking", position + 1, len(recording))

    frames = "1 frame" if len(recording) == 1 else f"{len(recording)} frames"
    found = f"people in {occupied}, up to {most} at once" if most else "nobody found"
    where = f". Wrote {output}" if output else ""
    say(f"Tracked {frames} in {perf_counter() - start:.1f} s: {found}{where}")


def _parse_zone(text: str) -> Zone:
    try:
        xmin, xmax, ymin, ymax, zmin, zmax = map(float, text.split(","))
    except ValueError:
        raise BonecastError(
            f"--zone is {text!r}; give XMIN,XMAX,YMIN,YMAX,ZMIN,ZMAX in metres, like -1,1,-2,2,1,4"
        ) from None
    return xmin, xmax, ymin, ymax, zmin, zmax


def _refuse_input(output: Path, recording: "Recording", model: Path | None) -> None:
    is_model = model and model.exists() and output.exists() and output.samefile(model)
    if is_model or recording.owns(output):
        raise BonecastError(f"{output} is part of the input; choose another output file")

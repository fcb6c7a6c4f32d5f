"""`bonecast calibrate`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import ModelFile, output_option
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import OpenSource, check_apart, with_source_options
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.scene.rig import Moment
    from bonecast.sources.rig.file import CameraFit


@with_source_options
def calibrate(
    output: Annotated[Path, output_option("FILE", "The rig file to write.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE...",
            help="A recording from each camera, or live cameras, like realsense:SERIAL.",
        ),
    ] = None,
    rig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Take each camera's source and options from a rig file."),
    ] = None,
    model: ModelFile = None,
    *,
    open_source: OpenSource,
) -> None:
    """Find where several cameras stand, from somebody who walks about in their views.

    Ten seconds are enough. Live cameras are watched until Ctrl-C or --end, or until people have
    been in view for a minute. Each camera's error is given as three standard errors of the fit,
    against the first camera.

    It refuses a rig if a camera saw nobody, if no person links two cameras, if a camera could be
    over 6 degrees off, or if two sources are the same recording. It also refuses one in which a
    camera sees empty space where another has a fifth of its people or its room, as happens with
    unrelated recordings and mirrored images.
    """
    from bonecast.calibration.rig import Rig
    from bonecast.sources.rig.file import RigCamera, read_rig
    from bonecast.sources.rig.opening import open_rig

    cameras = read_rig(rig)[1] if rig else [RigCamera() for _ in sources or ()]
    if len(cameras) < 2:
        raise BonecastError("give a source for each of two or more cameras, or --rig with a file")
    _check_output(output)
    cameras = [replace(camera, time_offset=None) for camera in cameras]

    def moments() -> Iterator["Moment"]:
        with suppress(*[KeyboardInterrupt] * recording.live):
            yield from report.each("Watching", recording)

    with open_rig(None, cameras, sources, open_source.given()) as recording, Progress() as report:
        check_apart(output, recording)
        if recording.live:
            say("Walk about where the cameras' views overlap, and then press Ctrl-C")
        found = Rig.calibrate(moments(), model=model)
    cameras = []
    for n, (camera, placed) in enumerate(zip(recording.cameras, found.cameras, strict=True)):
        fit = placed.calibration
        if fit and fit.time_offset is not None:
            fit = replace(fit, time_offset=fit.time_offset + recording.offsets[n])
        cameras.append(replace(camera, calibration=fit))
        say(f"Camera {n}, {camera.source}: {_describe(fit)}")
    Rig(found.poses, cameras).save(output)
    say(f"Wrote {output}")


def _check_output(output: Path) -> None:
    """Before the work, and so that only a rig file is ever replaced."""
    from bonecast.sources.rig.file import read_rig

    if not output.parent.is_dir():
        raise BonecastError(f"there is no folder {output.parent} for {output.name}; make it")
    if output.exists() and output.stat().st_size:
        try:
            read_rig(output)
        except BonecastError:
            raise BonecastError(
                f"{output} exists and is no rig file; choose another output file"
            ) from None


def _describe(fit: "CameraFit | None") -> str:
    parts = ["the origin"]
    if fit and fit.position_error and fit.angle_error:
        parts = [
            f"placed within {100 * fit.position_error:.1f} cm and {fit.angle_error:.1f} degrees"
        ]
    if fit and fit.time_offset is not None:
        parts.append(f"clock {fit.time_offset:+z.3f} s")
    return ", ".join(parts)

"""The options that say how to read a source, for any command that takes one.

@with_source_options
def command(source: Source, *, open_source: OpenSource) -> None:
    with open_source(source) as recording:
        ...
"""

import re
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonecast.cli.options import option, option_group
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.sources import Recording
    from bonecast.sources.rig.recording import RigRecording


@dataclass(frozen=True)
class OpenSource:
    """Opens a source with the options on the command line. Each field is one option."""

    camera: Annotated[
        str | None,
        option("FILE|PRESET|FX,FY,CX,CY", "Intrinsics, in place of the source's own."),
    ] = None
    topic: Annotated[str | None, option("NAME", "Which depth stream, of several.")] = None
    rotate: Annotated[
        int, option("90|180|270", "The clockwise turn that makes the image upright.")
    ] = 0
    mirror: Annotated[bool, typer.Option(help="Flip left and right, for a mirrored source.")] = (
        False
    )
    depth_scale: Annotated[
        str | None,
        option("METRES", "Metres per stored value: 0.001 for millimetres. Or 'disparity'."),
    ] = None
    start: Annotated[float, option("SECONDS", "Skip to this time after the first frame.")] = 0.0
    end: Annotated[float | None, option("SECONDS", "Stop at this time after it.")] = None
    rate: Annotated[
        float | None, option("FPS", "Frames a second, of a camera or of files without times.")
    ] = None
    serial: Annotated[str | None, option("NUMBER", "Which camera, of several.")] = None
    resolution: Annotated[str | None, option("WIDTHxHEIGHT", "A camera's image size.")] = None
    reconnect: Annotated[
        bool, typer.Option(help="Wait for a camera that is absent or unplugged.")
    ] = False
    poses: Annotated[
        str | None,
        option("FILE|FRAME|none", "Where a moving camera is: a TUM trajectory, or a frame of /tf."),
    ] = None
    min_confidence: Annotated[
        int, option("1|2", "Drop the readings of which Record3D's LiDAR is less sure.")
    ] = 0

    def __call__(self, source: str | Path) -> "Recording":
        from bonecast.sources import open_depth

        return open_depth(source, **self.given())

    def video(self, source: str, output: Path | None) -> "Recording":
        """For a command that needs movement, and will write to `output`."""
        with ExitStack() as stack:
            if (recording := stack.enter_context(self(source))).is_stills:
                raise BonecastError(
                    f"{source} holds unrelated stills, which show no movement; give a video"
                )
            check_apart(output, recording)
            stack.pop_all()
        return recording

    def one_or_rig(
        self, sources: list[str] | None, rig: Path | None, model: Path | None
    ) -> "Recording | RigRecording":
        """The only source or, with a `rig` file, all of them as one."""
        if rig is None:
            return self(only_source(sources))
        from bonecast.calibration.rig import Rig

        return Rig.load(rig).open(sources, model=model, **self.given())

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, as `open_depth` takes them."""
        options, usual = asdict(self), asdict(OpenSource())
        options["resolution"] = _parse_size(self.resolution)
        return {name: value for name, value in options.items() if value != usual[name]}


class WithColor(OpenSource):
    """The same, for a command that has been asked for colour."""

    def given(self) -> dict[str, Any]:
        return super().given() | {"color": True}


with_source_options = option_group(OpenSource, "open_source")


def check_apart(output: Path | None, source: Any) -> None:
    """Refuse an output that would change an open recording, rig or playback."""
    if output and source.owns(output):
        raise BonecastError(f"{output} is part of the input; choose another output file")


def only_source(sources: list[str] | None) -> str:
    if not sources:
        raise typer.BadParameter("give one, or --rig FILE", param_hint="SOURCE")
    if len(sources) > 1:
        raise BonecastError("several sources are for a rig; give one, or --rig FILE")
    return sources[0]


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch("([0-9]{1,5})[xX]([0-9]{1,5})", text)):
        raise BonecastError(f"--resolution is {text!r}; give WIDTHxHEIGHT, like 640x480")
    return int(match[1]), int(match[2])

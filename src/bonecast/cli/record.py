"""`bonecast record`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bonecast.cli.messages import counted, say
from bonecast.cli.options import RigFile, output_option
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import OpenSource, WithColor, only_source, with_source_options
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.sources import Recording
    from bonecast.sources.rig.recording import RigRecording


@with_source_options
def record(
    output: Annotated[Path, output_option("FOLDER", "A new or empty folder.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help="A camera or a recording, as for 'bonecast track'."),
    ] = None,
    rig: RigFile = None,
    color: Annotated[bool, typer.Option("--color", help="Also save the colour, as JPEG.")] = False,
    *,
    open_source: OpenSource,
) -> None:
    """Save a camera or a recording as a clip that every command reads back exactly.

    A camera is recorded until Ctrl-C or --end. A rig becomes a clip for each camera, and a
    rig.json that plays them.
    """
    from bonecast.scene.frame import DepthFrame

    if color:
        open_source = WithColor(**asdict(open_source))
    numbers: list[int] = []  # the first frame's and the latest's
    with _opened(sources, rig, open_source, output) as (recording, writer):
        try:
            with writer, Progress() as report:
                for frame in recording:
                    writer.write(frame)
                    if isinstance(frame, DepthFrame):
                        numbers[1:] = [frame.index or 0]
                    report("Recording", writer.count, recording.count)
        except (BonecastError, OSError, KeyboardInterrupt) as error:
            if not (recording.live and isinstance(error, KeyboardInterrupt) and writer.count):
                if writer.count:
                    error.add_note(f"The frames so far are in {output}")
                raise

    dropped = numbers[-1] - numbers[0] + 1 - writer.count if recording.live and numbers else 0
    note = f"; {dropped} more came too fast to save" if dropped > 0 else ""
    say(f"Recorded {counted(writer.count, 'frame')} in {output}{note}")


@contextmanager
def _opened(
    sources: list[str] | None, rig: Path | None, open_source: OpenSource, output: Path
) -> Iterator[tuple["Recording | RigRecording", Any]]:
    """What is recorded, and the writer that takes its items. A rig needs no poses yet."""
    color = isinstance(open_source, WithColor)
    if rig is None:
        from bonecast.sources import ClipWriter

        with open_source(only_source(sources)) as recording:
            yield recording, ClipWriter(output, fps=recording.fps, color=color)
        return
    from bonecast.calibration.rig import Rig
    from bonecast.sources.rig.file import read_rig
    from bonecast.sources.rig.opening import open_rig
    from bonecast.sources.saving import RigWriter

    poses, cameras = read_rig(rig)
    placed = [pose for pose in poses if pose is not None]
    if is_placed := len(placed) == len(poses):
        together = Rig(placed, cameras).open(sources, **open_source.given())
    else:
        together = open_rig(None, cameras, sources, open_source.given())
    with together:
        fps, is_timed = together.fps, together.live or is_placed
        yield together, RigWriter(output, poses, fps=fps, is_synchronised=is_timed, color=color)

"""What every destination of skeletons offers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

import numpy as np

from bonecast.export.files import OutputFile, StandardOutput, is_standard_output
from bonecast.scene.body import Body
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Scene, Space, checked_space
from bonecast.scene.skeleton import both
from bonecast.scene.track import About
from bonecast.system.files import claimed

Destination = str | os.PathLike[str]
_KEPT = "The rows so far are in "
_MIDDLES, _LIMB_ENDS = np.array([both("elbow") + both("knee"), both("wrist") + both("ankle")])


class WriteOptions(NamedTuple):
    """What `open_writer` was given, of which each format takes what concerns it."""

    about: About = About()
    space: Space | None = None
    output_rate: float | None = None
    with_orientations: bool = False
    opensim_model: Destination | None = None
    ros_frame: str | None = None

    @property
    def fps(self) -> float:
        """For the formats that have one rate."""
        return (self.about.fps or 30.0) if self.output_rate is None else self.output_rate


class Writer(ABC):
    """Takes scenes one at a time. Use it in a `with` block.

    If an exception ends the block, existing files stay as they were, the whole frames written so
    far are kept in valid files, and a note on the exception says where.

    Attributes:
        space: The axes that it writes in.
        ahead: If not None, it wants the positions predicted so many seconds on.
        is_live: Whether a late frame is of no use to it.
        is_stream: Whether it writes to a pipe, whose reader waits for each frame.
        holds_floor, holds_events: Whether it stores each scene's floor, and its events.
    """

    is_live = is_stream = holds_floor = holds_events = False

    def __init__(self, space: Space, ahead: float | None = None) -> None:
        self.space = checked_space(space)
        self.ahead = ahead
        self._held = ExitStack()  # what is let go of at the very end

    def write(
        self, frame: int, time: float, bodies: Sequence[Body], floor: Floor | None = None
    ) -> None:
        """Write the frame with this index and time. World space needs the `floor`."""
        self.add(Scene(bodies=list(bodies), time=time, index=frame, floor=floor))

    def add(self, scene: Scene) -> None:
        """Write a scene, from a tracker or a file, that is in either space."""
        self._add(scene.in_space(self.space))

    def written(self) -> list[str]:
        """Names for the user of the files that a finished run has made."""
        return []

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        with self._held:
            if error is not None:
                return self._note_kept(error)
            try:
                self._finish()
            except BaseException as failure:
                self._note_kept(failure)
                raise

    def _claim(self, path: Path) -> OutputFile:
        """Open a file that no other run may write until this writer ends."""
        with ExitStack() as stack:
            if path.is_file() or not path.exists():
                stack.enter_context(claimed(path))
            output = OutputFile(path)
            self._held.push(stack.pop_all())
        return output

    def _note_kept(self, error: BaseException) -> None:
        if not (kept := listed([str(path) for path in self._abandon()])):
            return
        notes = getattr(error, "__notes__", [])
        if notes and notes[-1].startswith(_KEPT):  # from another writer of the same run
            kept += ", " + notes.pop().removeprefix(_KEPT)
        error.add_note(_KEPT + kept)

    @abstractmethod
    def _add(self, scene: Scene) -> None:
        """Write a scene that is in `space`."""

    @abstractmethod
    def _finish(self) -> None: ...

    def _abandon(self) -> list[Path]:
        """Close after a failure. Returns the files that hold something."""
        self._finish()
        return []


class TextWriter(Writer):
    """Everybody in one text file, or on standard output if `path` is None.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(
        self, path: Destination | None, header: str, space: Space, ahead: float | None = None
    ) -> None:
        super().__init__(space, ahead)
        self._path = path = None if path is None or is_standard_output(path) else path
        self._output = StandardOutput() if path is None else self._claim(Path(path))
        self.is_stream = not isinstance(self._output, OutputFile) or self._output.is_stream
        # The header waits for the first rows, so that a run that fails before any leaves nothing.
        self._header = header

    def written(self) -> list[str]:
        return [] if self._path is None else [str(self._path)]

    def _emit(self, text: str, tail: str = "") -> None:
        header = "" if self._output.pieces else self._header
        self._output.write(header + text, tail=tail.encode())

    def _finish(self) -> None:
        if not self._output.pieces:
            self._emit("")
        self._output.finish()

    def _abandon(self) -> list[Path]:
        return [kept] if (kept := self._output.abandon()) else []


def measured_positions(body: Body) -> np.ndarray:
    """`(20, 3)` with NaN for guesses, for whatever would pass them off as measurements.

    A guess is a joint that is more likely than not to be over 10 cm off, or an elbow or knee that
    is not seen and leads to such a joint.
    """
    is_guess = body.confidence < 0.5
    is_guess[_MIDDLES] |= is_guess[_LIMB_ENDS] & ~body.seen[_MIDDLES]
    return np.where(is_guess[:, None], np.nan, body.positions)


def as_cell(text: str) -> str:
    """Users' text for a CSV. The apostrophe keeps a spreadsheet from running it as a formula."""
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text


def camera_of(scene: Scene, about: About) -> Camera | None:
    """The camera that saw a scene, if it is known and the bodies can be put in its axes."""
    if scene.space != "camera" and not scene.floor:
        return None
    return scene.frame.camera if scene.frame else about.camera


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - 6} more" if len(names) > 6 else ""
    return ", ".join(names[:6]) + more

"""Several destinations at once."""

import logging
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import Self

from bonecast.export.writer import Writer
from bonecast.floor.grounding import Grounding
from bonecast.scene.floor import Floor
from bonecast.scene.scene import Event, Scene
from bonecast.system.errors import BonecastError

_MOST_UNSENT = 100  # events


class Outputs:
    """Gives each scene to every writer, and finds the floor for those in world space.

    Files in camera space that store the floor get that one too, in frames that have none. For this
    they wait with the files in world space, but a stream never waits.

    Use it in a `with` block, which opens and closes the writers.

    Args:
        writers: If making one fails, those made before it are abandoned.
        floor: The camera's place at the start, to use instead of whatever the scenes say.
        grounding: How frames without a floor get one.
    """

    def __init__(
        self,
        writers: Iterable[Writer],
        *,
        floor: Floor | None = None,
        grounding: Grounding | None = None,
    ) -> None:
        with ExitStack() as stack:
            self._writers = [stack.enter_context(writer) for writer in writers]
            self._stack = stack.pop_all()
        self._floor = floor
        self._grounding = grounding or Grounding()
        worldly = [writer for writer in self._writers if writer.space == "world"]
        self._live = [writer for writer in worldly if writer.is_live]
        self._patient = [writer for writer in worldly if not writer.is_live]
        others = [writer for writer in self._writers if writer.space != "world"]
        self._floor_files = [one for one in others if one.holds_floor and not one.is_stream]
        self._prompt = [writer for writer in others if writer not in self._floor_files]
        self._held: deque[Scene] = deque()
        self._wants_events = any(writer.holds_events for writer in self._writers)
        self._unsent: deque[Event] = deque(maxlen=_MOST_UNSENT)

    def add(self, scene: Scene) -> None:
        if self._floor:
            scene = scene.in_space("camera").with_start_floor(self._floor)
        if self._live or self._patient:
            self._grounding.watch(scene)
        elif self._grounding.floor and scene.floor:  # that one was for the frames before this
            self._grounding.floor = None
        if self._live:
            self._send(scene)
        for writer in self._prompt:
            writer.add(self._with_floor(scene) if writer.holds_floor else scene)
        if self._floor_files:
            self._held.append(scene)
        if self._patient:
            self._hand_on(self._grounding.release(scene))
        if not self._grounding.is_waiting:
            self._write_held()
        elif self._floor_files:  # only now, since cutting out hands and heads is slow
            self._held[-1] = scene.without_frame()

    def written(self) -> list[str]:
        """Names for the user of the files that a finished run has made."""
        return [name for writer in self._writers for name in writer.written()]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is None:
            with self._stack:
                self._flush()
            return
        try:
            with suppress(BonecastError, OSError):
                self._flush()
        finally:
            self._stack.__exit__(kind, error, traceback)
        # A closed pipe ends a command quietly, which would hide that its files are cut short.
        if isinstance(error, BrokenPipeError) and (notes := getattr(error, "__notes__", None)):
            logging.getLogger("bonecast").warning(". ".join(["The pipe was closed", *notes]))

    def _send(self, scene: Scene) -> None:
        """To the live writers in world space. Frames without a floor are dropped, but no event."""
        if self._wants_events:
            self._unsent += scene.events
        if scene.space == "world" or self._grounding.floor:
            grounded = self._grounding.under(scene).replace(events=list(self._unsent))
            self._unsent.clear()
            for writer in self._live:
                writer.add(grounded)
        elif scene.bodies:
            self._grounding.report_wait()

    def _flush(self) -> None:
        try:
            self._hand_on(self._grounding.flush())
        finally:
            self._write_held()

    def _with_floor(self, scene: Scene) -> Scene:
        return scene if scene.floor else self._grounding.under(scene)

    def _write_held(self) -> None:
        while self._held:
            scene = self._with_floor(self._held.popleft())
            for writer in self._floor_files:
                writer.add(scene)

    def _hand_on(self, scenes: Iterable[Scene]) -> None:
        for scene in scenes:
            for writer in self._patient:
                writer.add(scene)

"""Everybody's movement to one `.glb` file."""

import logging
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from time import monotonic
from typing import IO

import numpy as np

from bonecast.export.animation import POSE_SHAPE, Animation, MedianLengths
from bonecast.export.files import no_room, plain_file, set_aside
from bonecast.export.gltf.container import MOST_BYTES, Glb
from bonecast.export.gltf.figure import Keyframes, add_figure
from bonecast.export.gltf.skin import Build
from bonecast.export.humanoid import Humanoid
from bonecast.export.resample import Timeline
from bonecast.export.writer import Destination, WriteOptions, Writer
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError

_KEYFRAME = np.dtype([("person", "<i4"), ("time", "<f4"), ("pose", "<f4", POSE_SHAPE)])
_CHUNK = 512  # keyframes in memory at once
_KEYFRAME_BYTES, _PERSON_BYTES = 400, 100_000  # in the finished file, at most
_JSON_BYTES = 24_000  # of those for a person
_SAVING_SHARE, _SHORTEST_PAUSE = 0.05, 1.0  # of the time that saving as it goes may take; seconds
_Y_UP = np.diag([1.0, -1, -1])


@dataclass
class _Person:
    """`number` marks their keyframes in the spool, all of which lie from `first` to `last`."""

    number: int
    animation: Animation
    lengths: MedianLengths = field(default_factory=MedianLengths)
    build: Build = field(default_factory=Build)
    first: int = 0
    last: int = 0
    count: int = 0
    visits: list[list[float]] = field(default_factory=list)  # each one's first and last time


class GlbWriter(Writer):
    """Each person's own body, with a humanoid rig of their size, shown while they are present.

    A file's header needs every length, so keyframes wait in a temporary file beside `path`. The
    file is put together from that at the end, also after a failure, in room that was set aside for
    it. In case the process is killed, that is done now and then on the way too, a step at a time.

    In the world, feet are planted. The camera's axes are turned to have y up. Nobody gives no file.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        super().__init__(options.space or "world")
        self._path, self._fps = plain_file(path), options.fps
        self._timeline = Timeline(self._path, options)
        self._output = self._claim(self._path)
        self._people: dict[int, _Person] = {}
        self._count = self._saved = 0  # keyframes
        self._saving: Generator[None, None, None] | None = None
        self._save_at, self._spent = monotonic() + _SHORTEST_PAUSE, 0.0
        try:
            with self._on_disk():
                self._spool, self._ballast = (
                    self._held.enter_context(TemporaryFile(buffering=0, dir=self._path.parent))  # noqa: SIM115
                    for _ in range(2)
                )
        except BonecastError:
            with self._held:
                self._output.abandon()
            raise

    def written(self) -> list[str]:
        return [str(self._path)] if self._count else []

    def _add(self, scene: Scene) -> None:
        self._timeline.advance(scene)
        for body in scene.bodies:
            if body.id not in self._people:
                animation = Animation(plant_feet=self.space == "world")
                self._people[body.id] = _Person(len(self._people), animation)
            person = self._people[body.id]
            person.lengths.add(body)
            person.build.add(body)
            upright = body if self.space == "world" else body.transformed(_Y_UP, np.zeros(3))
            pose = person.animation.update(upright, scene.time)
            for time, sample in self._timeline.ticks(scene, body.id, pose):
                if np.isfinite(sample[0]).all():
                    self._keep(person, time, sample)
        if self._count > self._saved and (now := monotonic()) > self._save_at:
            self._save_a_step(now)

    def _save_a_step(self, now: float) -> None:
        self._saving, is_done = self._saving or self._assembly(), True
        with suppress(BonecastError):  # the last save is the one that has its room for sure
            is_done = next(self._saving, True) is not None
        self._spent += monotonic() - now
        if is_done:
            self._save_at = monotonic() + max(self._spent / _SAVING_SHARE, _SHORTEST_PAUSE)
            self._saving, self._spent = None, 0.0

    def _keep(self, person: _Person, time: float, pose: np.ndarray) -> None:
        previous = person.visits[-1][1] if person.visits else -np.inf
        if np.float32(time) <= np.float32(previous):  # glTF's times have seven digits
            return
        if self._count * _KEYFRAME_BYTES + len(self._people) * _PERSON_BYTES > MOST_BYTES:
            raise BonecastError(f"{self._path} is full, at glTF's 4 GB; give a lower `output_rate`")
        with self._on_disk():
            _put(self._ballast, bytes(_KEYFRAME_BYTES + (0 if person.count else _PERSON_BYTES)))
            self._spool.seek(self._count * _KEYFRAME.itemsize)
            _put(self._spool, np.array((person.number, time, pose), _KEYFRAME).tobytes())
        if time - previous > 1.5 / self._fps:
            person.visits.append([time, time])
        person.visits[-1][1] = time
        person.first = person.first if person.count else self._count
        person.last, person.count, self._count = self._count, person.count + 1, self._count + 1

    def _finish(self) -> None:
        if self._count:
            self._save()
            self._output.finish()
        else:
            self._output.abandon()
            if self._path.is_file():
                logging.getLogger("bonecast").warning(
                    f"Nobody was found, so an earlier run's file is now {set_aside(self._path)}"
                )

    def _abandon(self) -> list[Path]:
        with suppress(BonecastError):
            if self._count:
                self._save()
        return [kept] if (kept := self._output.abandon()) else []

    def _save(self) -> None:
        if self._saving:
            self._saving.close()
        self._ballast.close()
        for _ in self._assembly():
            pass

    def _assembly(self) -> Generator[None, None, None]:
        """Write the file anew with the keyframes so far, while more may come between the steps."""
        count, figures = self._count, []
        for id, person in self._people.items():
            if person.count:
                chunks = self._chunks(person.number, person.first, person.last)
                keyframes = Keyframes(chunks, person.count, self._shown(person))
                figures.append((id, person, keyframes))
        with self._on_disk(), self._output.rewritten() as file:
            glb = Glb(file, len(figures) * _JSON_BYTES)
            for id, person, keyframes in figures:
                rest = person.lengths.rest_pose()
                rig, skin = Humanoid.around(rest), person.build.skin(rest)
                yield from add_figure(glb, id, rig, skin, keyframes)
            glb.finish()
        self._saved = count

    def _chunks(
        self, number: int, first: int, last: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(first, last + 1, _CHUNK):
            self._spool.seek(start * _KEYFRAME.itemsize)
            size = min(_CHUNK, last + 1 - start) * _KEYFRAME.itemsize
            rows = np.frombuffer(self._spool.read(size), _KEYFRAME)
            if len(own := rows[rows["person"] == number]):
                yield own["time"], own["pose"].astype(float)

    def _shown(self, person: _Person) -> np.ndarray:
        """`Keyframes.shown`. Each change is between two frames, where rounding cannot move it."""
        half = 0.5 / self._fps
        changes = {np.float32(0): 0}
        for first, last in person.visits:
            changes[np.float32(max(first - half, 0))] = 1
            if last + 1.9 * half < self._timeline.duration:
                changes[np.float32(last + half)] = 0
        return np.array(list(changes.items()), float)

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        try:
            yield
        except BonecastError:
            raise
        except OSError as error:
            raise no_room(self._path, error) from error


def _put(file: IO[bytes], data: bytes) -> None:
    while data:
        data = data[file.write(data) :]

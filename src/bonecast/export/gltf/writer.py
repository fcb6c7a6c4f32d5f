"""Everybody's movement to one `.glb` file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from bonecast.export.animation import POSE_SHAPE, Animation, MedianLengths
from bonecast.export.files import OutputFile, plain_file, set_aside
from bonecast.export.gltf.container import MOST_BYTES, Glb
from bonecast.export.gltf.figure import Keyframes, add_figure
from bonecast.export.humanoid import Humanoid
from bonecast.export.resample import Timeline
from bonecast.export.writer import Destination, WriteOptions, Writer
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError

_KEYFRAME = np.dtype([("person", "<i4"), ("time", "<f4"), ("pose", "<f4", POSE_SHAPE)])
_CHUNK = 512  # keyframes in memory at once
_KEYFRAME_BYTES, _PERSON_BYTES = 400, 100_000  # in the finished file, at most
_Y_UP = np.diag([1.0, -1, -1])


@dataclass
class _Person:
    """`number` marks their keyframes in the spool, all of which lie from `first` to `last`."""

    number: int
    animation: Animation
    lengths: MedianLengths = field(default_factory=MedianLengths)
    first: int = 0
    last: int = 0
    count: int = 0
    visits: list[list[float]] = field(default_factory=list)  # each one's first and last time


class GlbWriter(Writer):
    """A mannequin for each person, with a humanoid rig of their size, shown while they are present.

    A file's header needs every length, so keyframes wait in a temporary file beside `path`, and the
    file is put together at the end, also after a failure. Nobody gives no file.

    In the world, feet are planted. The camera's axes are turned to have y up.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        super().__init__(options.space or "world")
        self._path, self._fps = plain_file(path), options.fps
        self._timeline = Timeline(self._path, options)
        self._output = OutputFile(self._path)
        self._people: dict[int, _Person] = {}
        self._count = 0
        try:
            with self._on_disk():
                self._spool = TemporaryFile(buffering=0, dir=self._path.parent)  # noqa: SIM115
        except BonecastError:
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
            upright = body if self.space == "world" else body.transformed(_Y_UP, np.zeros(3))
            pose = person.animation.update(upright, scene.time)
            for time, sample in self._timeline.ticks(scene, body.id, pose):
                if np.isfinite(sample[0]).all():
                    self._keep(person, time, sample)

    def _keep(self, person: _Person, time: float, pose: np.ndarray) -> None:
        previous = person.visits[-1][1] if person.visits else -np.inf
        if np.float32(time) <= np.float32(previous):  # glTF's times have seven digits
            return
        if self._count * _KEYFRAME_BYTES + len(self._people) * _PERSON_BYTES > MOST_BYTES:
            raise BonecastError(f"{self._path} is full, at glTF's 4 GB; give a lower `output_rate`")
        data = np.array((person.number, time, pose), _KEYFRAME).tobytes()
        with self._on_disk():
            while data:
                data = data[self._spool.write(data) :]
        if time - previous > 1.5 / self._fps:
            person.visits.append([time, time])
        person.visits[-1][1] = time
        person.first = person.first if person.count else self._count
        person.last, person.count, self._count = self._count, person.count + 1, self._count + 1

    def _finish(self) -> None:
        if self._count:
            self._assemble()
            self._output.finish()
        else:
            self._output.abandon()
            if self._path.is_file():
                logging.getLogger("bonecast").warning(
                    f"Nobody was found, so an earlier run's file is now {set_aside(self._path)}"
                )
        self._spool.close()

    def _abandon(self) -> list[Path]:
        with self._spool, suppress(BonecastError):
            if self._count and not self._output.pieces:
                self._assemble()
        return [kept] if (kept := self._output.abandon()) else []

    def _assemble(self) -> None:
        with self._on_disk(), TemporaryFile(dir=self._path.parent) as scratch:
            glb = Glb(scratch)
            for id, person in self._people.items():
                if person.count:
                    keyframes = Keyframes(self._chunks(person), person.count, self._shown(person))
                    add_figure(glb, id, Humanoid.around(person.lengths.rest_pose()), keyframes)
            try:
                for piece in glb.pieces():
                    self._output.write(piece)
            except BaseException:  # part of a file is of no use, so be ready to start again
                if broken := self._output.abandon():
                    broken.unlink()
                self._output = OutputFile(self._path)
                raise

    def _chunks(self, person: _Person) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(person.first, person.last + 1, _CHUNK):
            self._spool.seek(start * _KEYFRAME.itemsize)
            size = min(_CHUNK, person.last + 1 - start) * _KEYFRAME.itemsize
            rows = np.frombuffer(self._spool.read(size), _KEYFRAME)
            if len(own := rows[rows["person"] == person.number]):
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
        except OSError as error:
            raise BonecastError(
                f"cannot write beside {self._path} ({error.strerror}); free space, "
                "or use another folder"
            ) from error

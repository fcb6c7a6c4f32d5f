"""Everybody's movement to one `.glb` file."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from bonecast.export.animation import POSE_SHAPE, Animation, MedianLengths
from bonecast.export.files import plain_file, set_aside
from bonecast.export.gltf.container import MOST_BYTES, Glb
from bonecast.export.gltf.figure import Keyframes, add_figure
from bonecast.export.gltf.skin import Build
from bonecast.export.humanoid import Humanoid
from bonecast.export.resample import Timeline
from bonecast.export.spooled import SpooledWriter
from bonecast.export.writer import Destination, WriteOptions
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError

_KEYFRAME = np.dtype([("person", "<i4"), ("time", "<f4"), ("pose", "<f4", POSE_SHAPE)])
_KEYFRAME_BYTES, _PERSON_BYTES = 400, 100_000  # in the finished file, at most
_JSON_BYTES = 24_000  # of those for a person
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


class GlbWriter(SpooledWriter):
    """Each person's own body, with a humanoid rig of their size, shown while they are present.

    In the world, feet are planted. The camera's axes are turned to have y up. Nobody gives no file.

    Raises:
        BonecastError: `path` cannot be written.
    """

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        self._timeline, self._fps = Timeline(plain_file(path), options), options.fps
        self._people: dict[int, _Person] = {}
        super().__init__(path, _KEYFRAME, options.space or "world")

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
                    self._add_keyframe(person, time, sample)

    def _add_keyframe(self, person: _Person, time: float, pose: np.ndarray) -> None:
        previous = person.visits[-1][1] if person.visits else -np.inf
        if np.float32(time) <= np.float32(previous):  # glTF's times have seven digits
            return
        if self._count * _KEYFRAME_BYTES + len(self._people) * _PERSON_BYTES > MOST_BYTES:
            raise BonecastError(f"{self._path} is full, at glTF's 4 GB; give a lower `output_rate`")
        room = _KEYFRAME_BYTES + (0 if person.count else _PERSON_BYTES)
        number = self._count
        self._keep(np.array((person.number, time, pose), _KEYFRAME), room)
        if time - previous > 1.5 / self._fps:
            person.visits.append([time, time])
        person.visits[-1][1] = time
        person.first = person.first if person.count else number
        person.last, person.count = number, person.count + 1

    def _finish(self) -> None:
        if self._count:
            super()._finish()
        else:
            self._output.abandon()
            if self._path.is_file():
                logging.getLogger("bonecast").warning(
                    f"Nobody was found, so an earlier run's file is now {set_aside(self._path)}"
                )

    def _assemble(self, file: BinaryIO, count: int) -> Iterator[None]:
        figures = []
        for id, person in self._people.items():
            if person.count:
                chunks = self._keyframes(person.number, person.first, person.last)
                figures.append((id, person, Keyframes(chunks, person.count, self._shown(person))))
        glb = Glb(file, len(figures) * _JSON_BYTES)
        for id, person, keyframes in figures:
            rest = person.lengths.rest_pose()
            rig, skin = Humanoid.around(rest), person.build.skin(rest)
            yield from add_figure(glb, id, rig, skin, keyframes)
        glb.finish()

    def _keyframes(
        self, number: int, first: int, last: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in self._chunks(first, last + 1):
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

"""People who wander about a room and hide each other, filmed by a rig of cameras."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from bonecast.geometry import rigid
from bonecast.geometry.rotations import Y, from_matrix, matrix_about, to_matrix, unit
from bonecast.scene.camera import Camera
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.sources.saving import RIG_FILE, clip_folder
from bonecast.system.errors import BonecastError
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.clips import write_clip
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.locomotion import CAMERA, FPS
from bonecast.train.synth.meshes import box, join
from bonecast.train.synth.mocap import face_forward, read_motion
from bonecast.train.synth.poses import shrug
from bonecast.train.synth.raster import OBJECT, SHELL, Canvas
from bonecast.train.synth.scenes import Shot, aim, shoot

_STAGE, _RING, _ROOM = 1.9, 3.3, 4.4  # metres from the middle to people, cameras and walls
_LATEST_START = 0.5  # seconds
_ELBOW_ROOM = 1.0  # metres within which people steer clear of each other


class Take:
    """One person for each clip, who moves as it does while walking to random places.

    The cameras stand in a ring, and each starts at a time of its own.

    Attributes:
        poses: `(cameras, 4, 4)`, from each camera's axes to the first's.
        starts: The time of each camera's first frame, in seconds after the first camera's.
    """

    def __init__(
        self,
        clips: list[Path],
        bodies: Bodies,
        *,
        cameras: int,
        start: float,
        seed: int,
        sensor: str,
        camera: Camera = CAMERA,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seed, self._sensor, self._camera = seed, sensor, camera
        self._people = [Person(rng, bodies) for _ in clips]
        self._motions = [_Motion(clip, start) for clip in clips]
        self._seconds = min(motion.seconds for motion in self._motions)
        if self._seconds <= _LATEST_START:
            raise BonecastError(
                f"a clip ends before {start + _LATEST_START:g} s; give an earlier `start`"
            )
        self._places = ring(rng, cameras)
        self.poses = rigid.invert(self._places[0]) @ self._places
        self.starts = np.r_[0, rng.uniform(0, _LATEST_START, cameras - 1)]
        corners = matrix_about(Y, 45 + 90 * np.arange(4)) @ (0, 0, 1.1 * _ROOM)
        self._furnishing = join([furniture.random_piece(rng).moved(at) for at in corners])
        self._routes = _routes(rng, len(clips), int(self._seconds * FPS) + 2)

    def shots(self, number: int) -> Iterator[Shot]:
        """One camera's frames at `FPS`, until the shortest clip ends."""
        place = self._places[number]
        for frame, time in enumerate(np.arange(self.starts[number], self._seconds, 1 / FPS)):
            canvas = Canvas(self._camera, place[:3, 3], place[:3, :3].T)
            canvas.draw(box((0, 1.5, 0), (2 * _ROOM, 3, 2 * _ROOM)), SHELL)
            canvas.draw(self._furnishing, OBJECT)
            rng = sensors.VideoNoise([self._seed, number], frame)
            yield shoot(canvas, self._figures(time), self._sensor, rng)

    def write(self, folder: Path, count: int, report: Callable[[str, int, int], None]) -> int:
        """Up to `count` frames a camera as labelled clips, and a rig file. Returns the total."""
        cameras, written = [], 0
        for n, start in enumerate(self.starts.tolist()):
            report("Rendering", n, len(self.starts))
            clip = clip_folder(folder, n).absolute()
            written += write_clip(clip, islice(self.shots(n), count), FPS)
            cameras.append(RigCamera(str(clip), time_offset=start))
        write_rig(folder / RIG_FILE, self.poses, cameras)
        return written

    def _figures(self, time: float) -> list[Figure]:
        frame, share = divmod(time * FPS, 1)
        places = np.tensordot((1 - share, share), self._routes[int(frame) : int(frame) + 2], 1)
        return [
            person.posed(shrug(motion.at(time))).moved(
                np.array([x, 0, z]), matrix_about(Y, np.degrees(heading))
            )
            for person, motion, (x, z, heading) in zip(
                self._people, self._motions, places, strict=True
            )
        ]


def ring(rng: np.random.Generator, count: int) -> np.ndarray:
    """`(count, 4, 4)` from the axes of cameras that look at the middle of a room, to the room's."""
    places = []
    for bearing in 360 / count * (np.arange(count) + rng.uniform(-0.12, 0.12, count)):
        height, distance = rng.uniform(1.1, 2.1), _RING + rng.uniform(-0.2, 0.2)
        pitch = np.degrees(np.arctan2(height - 0.9, distance))
        view, turn = aim(CAMERA, height, pitch, rng.normal(0, 1.5)), matrix_about(Y, bearing)
        places.append(rigid.compose(turn @ view.turn.T, turn @ (0, height, distance)))
    return np.array(places)


class _Motion:
    """A clip from `start` seconds on, always facing forward, and between its frames too."""

    def __init__(self, clip: Path, start: float) -> None:
        motion, self._frame_time = read_motion(clip)
        motion[:, 0] = face_forward(motion[:, 0]) @ motion[:, 0]
        self._turns = from_matrix(motion[round(start / self._frame_time) :])
        self.seconds = (len(self._turns) - 1) * self._frame_time

    def at(self, time: float) -> np.ndarray:
        frame, share = divmod(time / self._frame_time, 1)
        before, after = self._turns[int(frame) : int(frame) + 2]
        sign = np.sign(np.vecdot(before, after))[:, None]
        return to_matrix(unit((1 - share) * before + share * sign * after))


def _routes(rng: np.random.Generator, people: int, frames: int) -> np.ndarray:
    """`(frames, people, 3)`: x and z in metres, and the heading in radians."""
    bearings = 2 * np.pi * np.arange(people) / people + rng.uniform(0, 2 * np.pi)
    spots = 0.7 * _STAGE * np.column_stack([np.sin(bearings), np.cos(bearings)])
    goals, speeds = -spots, rng.uniform(0.6, 1.1, (people, 1))
    headings, velocities = bearings + np.pi, speeds * unit(goals - spots)
    routes = np.empty((frames, people, 3))
    for route in routes:
        route[:] = np.column_stack([spots, headings])
        is_done = (np.linalg.norm(goals - spots, axis=1) < 0.5) | (rng.random(people) < 0.2 / FPS)
        goals[is_done] = _STAGE * unit(rng.normal(size=(people, 2)))[is_done]
        apart = spots[:, None] - spots
        crowding = np.maximum(_ELBOW_ROOM - np.linalg.norm(apart, axis=2, keepdims=True), 0)
        push = (crowding * unit(apart)).sum(axis=1)
        wanted = speeds * unit(goals - spots) + 4 * push + 2 * push[:, ::-1] * (1, -1)
        velocities += (wanted - velocities) * 2.5 / FPS
        turns = (np.arctan2(*velocities.T) - headings + np.pi) % (2 * np.pi) - np.pi
        headings += np.clip(5 * turns, -3, 3) / FPS
        spots += velocities / FPS
    return routes

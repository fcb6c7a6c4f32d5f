"""Play motion capture in a furnished room, as a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import JOINTS
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.figures import Person
from bonecast.train.synth.meshes import box, join
from bonecast.train.synth.mocap import face_forward, read_motion
from bonecast.train.synth.poses import shrug
from bonecast.train.synth.raster import OBJECT, SHELL, person_tags
from bonecast.train.synth.scenes import Shot, aim

FPS = 30
CAMERA = Camera(width=320, height=240, fx=285.0, fy=285.0, cx=159.5, cy=119.5)
_ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]


def play(
    clips: list[Path],
    bodies: Bodies,
    *,
    start: float,
    seed: int,
    sensor: str,
    camera: Camera = CAMERA,
) -> Iterator[Shot]:
    """One person for each clip, side by side and on the spot, until the shortest clip ends."""
    rng = np.random.default_rng(seed)
    people = [Person(rng, bodies) for _ in clips]
    motions = [_resampled(clip, start) for clip in clips]
    across = (np.arange(len(clips)) - (len(clips) - 1) / 2) * min(1.5, 3.2 / len(clips))
    spots = [np.array([x, 0, -3.0 - 0.4 * (n % 2)]) for n, x in enumerate(across)]
    room = box((0, 1.4, -2), (6, 2.8, 6.4))
    pieces = [furniture.seat(rng), furniture.table(rng), furniture.random_piece(rng)]
    furnishing = join([p.moved((x, 0, -4.6)) for p, x in zip(pieces, (-1.8, 0, 1.9), strict=True)])
    for poses in zip(*motions, strict=False):
        canvas = aim(camera, height=1.25, pitch=5)
        canvas.draw(room, SHELL)
        canvas.draw(furnishing, OBJECT)
        joints = []
        for number, (person, pose, spot) in enumerate(zip(people, poses, spots, strict=True)):
            figure = person.posed(shrug(pose))
            figure = figure.moved(spot - figure.joints[_ANKLES].mean(axis=0) * (1, 0, 1), np.eye(3))
            canvas.draw(figure.mesh, person_tags(number, figure.face_parts))
            joints.append(canvas.to_camera(figure.joints))
        same_sensor = np.random.default_rng(seed)
        noisy = sensors.sense(same_sensor, sensor, canvas.nearness, canvas.tags, camera.fx)
        yield Shot(camera, *sensors.to_millimetres(*noisy), np.array(joints), sensor)


def _resampled(clip: Path, start: float) -> np.ndarray:
    """The nearest pose to each video frame from `start` seconds on, facing the camera at first."""
    motion, frame_time = read_motion(clip)
    frames = np.arange(start / frame_time, len(motion) - 0.5, 1 / (FPS * frame_time))
    motion = motion[np.rint(frames).astype(int)]
    if len(motion):
        motion[:, 0] = face_forward(motion[0, 0]) @ motion[:, 0]
    return motion

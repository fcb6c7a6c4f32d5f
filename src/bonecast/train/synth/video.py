"""Play motion capture in a furnished room, as a video."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.figures import Person
from bonecast.train.synth.locomotion import CAMERA, walk
from bonecast.train.synth.meshes import box, join
from bonecast.train.synth.raster import OBJECT, SHELL
from bonecast.train.synth.scenes import Shot, aim, shoot


def play(
    clips: list[Path],
    bodies: Bodies,
    *,
    start: float,
    seed: int,
    sensor: str,
    camera: Camera = CAMERA,
    on_the_spot: bool = True,
) -> Iterator[Shot]:
    """One person for each clip, side by side, until the shortest clip ends.

    Unless they are kept `on_the_spot`, they travel as the clips do, each about their own place.
    """
    rng = np.random.default_rng(seed)
    walks = [walk(Person(rng, bodies), clip, start, on_the_spot=on_the_spot) for clip in clips]
    across = (np.arange(len(clips)) - (len(clips) - 1) / 2) * min(1.5, 3.2 / len(clips))
    spots = [np.array([x, 0, -3.0 - 0.4 * (n % 2)]) for n, x in enumerate(across)]
    room = box((0, 1.4, -2), (6, 2.8, 6.4))
    pieces = [furniture.seat(rng), furniture.table(rng), furniture.random_piece(rng)]
    furnishing = join([p.moved((x, 0, -4.6)) for p, x in zip(pieces, (-1.8, 0, 1.9), strict=True)])
    for frame, figures in enumerate(zip(*walks, strict=False)):
        canvas = aim(camera, height=1.25, pitch=5)
        canvas.draw(room, SHELL)
        canvas.draw(furnishing, OBJECT)
        placed = [one.moved(spot, np.eye(3)) for one, spot in zip(figures, spots, strict=True)]
        yield shoot(canvas, placed, sensor, sensors.VideoNoise(seed, frame))

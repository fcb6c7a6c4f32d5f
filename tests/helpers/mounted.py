"""Made-up movement, as a tracker gives it from a camera that is mounted in any way."""

import numpy as np

from bonecast import Body, Floor, Scene
from bonecast.export import open_writer
from bonecast.scene.levelling import levelling_of

LEVEL = Floor(0.9)


def seen_by(floor, poses, *, shows=True, start=0):
    """Scenes at 30 fps from poses before a `LEVEL` camera. They have the floor if it `shows`."""
    for n, pose in enumerate(poses, start):
        body = Body(
            id=0,
            positions=floor.to_camera(LEVEL.to_world(pose)),
            confidence=np.ones(20),
            seen=np.ones(20, bool),
            levelling=None if shows else levelling_of(floor),
        )
        yield Scene(bodies=[body], time=n / 30, index=n, floor=floor if shows else None, events=[])


def saved(path, scenes):
    with open_writer(path) as writer:
        for scene in scenes:
            writer.add(scene)
    return path

"""The bundled clip as other cameras would have seen it, and made-up sightings."""

from functools import cache

import numpy as np

import bonecast
from bonecast.geometry import rigid
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.sources import ClipWriter, read_joint_labels
from tests.helpers.demo_clip import DEMO

SMALL = bonecast.Camera(width=224, height=160, fx=170, fy=170, cx=111.5, cy=79.5)


def orbit(degrees, centre=(0, 0, 3.2)):
    """The pose of a camera that has gone so far round a point, and still looks at it."""
    turn = matrix_about(Y, degrees)
    return rigid.compose(turn, centre - turn @ centre)


POSES = np.array([orbit(0), orbit(20), orbit(-20)])


@cache
def demo():
    with bonecast.open_depth(DEMO) as recording:
        return list(recording), read_joint_labels(DEMO)


def truth(index):
    return demo()[1][index]


@cache
def _depth(index, degrees):
    frame = demo()[0][index]
    points = frame.camera.rays(frame.camera.pixel_grid()) * frame.millimetres[..., None] / 1000
    points = rigid.apply(rigid.invert(orbit(degrees)), points[frame.millimetres > 0])
    columns, rows = np.rint(SMALL.project(points)).astype(int).T
    inside = (columns >= 0) & (columns < SMALL.width) & (rows >= 0) & (rows < SMALL.height)
    depth = np.full(SMALL.height * SMALL.width, np.inf)
    np.minimum.at(depth, (rows * SMALL.width + columns)[inside], points[inside, 2])
    return depth.reshape(SMALL.height, SMALL.width)


def view(index, degrees, time=None):
    """A frame of the bundled clip from `orbit(degrees)`."""
    time = index / 30 if time is None else time
    if degrees == 0:
        frame = demo()[0][index]
        return bonecast.DepthFrame(frame.millimetres, frame.camera, time, index)
    return bonecast.DepthFrame(_depth(index, degrees), SMALL, time, index)


def moment(index):
    return [view(index, degrees) for degrees in (0, 20, -20)]


def covered(frame):
    return bonecast.DepthFrame(0 * frame.millimetres, frame.camera, frame.time)


def write_view(folder, degrees, indices, first_time=0.0):
    with ClipWriter(folder, fps=30) as writer:
        for n, index in enumerate(indices):
            writer.write(view(index, degrees, first_time + n / 30))
    return str(folder)


def errors(bodies, people):
    """The mean joint error of each true person's nearest body."""
    gaps = [[np.linalg.norm(b.positions - p, axis=1).mean() for b in bodies] for p in people]
    return np.min(gaps, axis=1)

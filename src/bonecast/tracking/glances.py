"""A glance at a frame, which tells whether there is anything new to search it for.

Something is new if it lies in front of the room's known background, and on nobody's skeleton. So
it is a newcomer, or a limb that the follower has lost.
"""

import numpy as np

from bonecast.detection.forest.search import BODY_REACH, CHANGE, CHANGE_SHARE
from bonecast.detection.forest.working_image import FOCAL, HOLE, WorkingImage
from bonecast.jit import inline, int32, kernel
from bonecast.scene.skeleton import BONES, JOINTS

_SPACING = 4  # working pixels
_FULL_AREA = 3.0  # metres, beyond which a reading stands for no more, since far ones flicker
_BONES = np.array(BONES)
_SLIM = ("elbow", "wrist", "hand", "ankle", "foot")
_GIRTHS = np.array([0.15 if JOINTS[end].endswith(_SLIM) else 0.22 for _, end in BONES])  # metres


class Background:
    """The room without its people, on a coarse grid, as a source saw it when it last looked."""

    def __init__(self) -> None:
        self._known = self._latest = np.zeros((0, 0), np.int32)

    def glance(self, image: WorkingImage, people: np.ndarray) -> float:
        """The square metres that are new in an unresampled frame, with those `MEASUREMENT`s."""
        if self._known.shape != (shape := (image.height // _SPACING, image.width // _SPACING)):
            self._known = np.full(shape, HOLE, np.int32)
        self._latest = self._known.copy()
        return _new_area(image, people, self._known, self._latest)

    def learn(self) -> None:
        """Take in the frame of the last glance."""
        self._known = self._latest


@kernel
def _new_area(
    image: WorkingImage, people: np.ndarray, known: np.ndarray, latest: np.ndarray
) -> float:
    """It also writes to `latest` the readings that have changed, and are nobody's.

    Edges flicker, so a reading must lie in front of its neighbours too, and beside another such.
    """
    area, pixels, sources = 0.0, image.pixels, image.sources
    is_new, depths = np.zeros(known.shape, np.bool_), np.zeros(known.shape[1], np.int32)
    for row in range(1, len(known) - 1):
        for column in range(len(depths)):  # apart, so that many waits for the frame overlap
            source = sources[np.uint32(_SPACING * (row * image.width + column))]
            depths[column] = int32(pixels[np.uint32(max(source, 0))]) * (source >= 0)
        for column in range(1, len(depths) - 1):
            depth = depths[column]
            change = CHANGE + CHANGE_SHARE * depth
            if not depth or abs(depth - known[row, column]) < change:
                continue
            z = depth / 1000
            x, y = (_SPACING * column - image.cx) / FOCAL, (_SPACING * row - image.cy) / FOCAL
            if _is_on_anybody(people, (x * z, y * z, z)):
                continue
            beside = min(known[row, column - 1], known[row, column], known[row, column + 1])
            nearest = min(beside, known[row - 1, column], known[row + 1, column])
            latest[row, column], is_new[row, column] = depth, depth + change < nearest
            if is_new[row, column] and (is_new[row - 1, column] or is_new[row, column - 1]):
                area += (_SPACING * min(z, _FULL_AREA) / FOCAL) ** 2
    return area


@inline
def _is_on_anybody(people: np.ndarray, point: tuple[float, float, float]) -> bool:
    for person in range(len(people)):
        pose = people[person]["positions"]
        for bone in range(len(_BONES)):
            start, end, along, length, away = _BONES[bone, 0], _BONES[bone, 1], 0.0, 1e-9, 0.0
            for axis in range(3):
                step, offset = pose[end, axis] - pose[start, axis], point[axis] - pose[start, axis]
                along, length, away = along + step * offset, length + step**2, away + offset**2
            if not bone and away > BODY_REACH**2:  # from the pelvis
                break
            share = min(max(along / length, 0.0), 1.0)
            if away - share * (2 * along - share * length) < _GIRTHS[bone] ** 2:
                return True
    return False

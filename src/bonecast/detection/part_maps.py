"""Body parts and owners for every pixel, which tracking itself never needs.

The nearest skin says whose a pixel is, and which part it shows. The forest says how far from the
skin it may lie. Away from everybody, the forest's own parts stand.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.search import Gates, Samples, classify
from bonecast.detection.forest.trees import MAX_DEPTH, MIN_DEPTH, Forest, part_probabilities
from bonecast.detection.forest.working_image import FOCAL
from bonecast.detection.mean_shift import PADDING, WEIGHT, XYZ, find_modes
from bonecast.jit import kernel
from bonecast.scene.skeleton import BACKGROUND, PART_COUNT, PARTS

_PROPOSALS = 12  # a part
_PROPOSAL_RADIUS = 0.14  # metres
_MIN_PROBABILITY = 0.14  # as in Shotton et al. 2011, as is the next
_UNDER_SKIN = 0.039  # metres
_REACHES = np.array([0.15 if part.endswith(("ankle", "foot")) else 0.2 for part in PARTS])
"""Metres from each part's skin for a pixel that the forest is sure of, and less for others.
Higher takes in loose clothes and misplaced limbs, and more of the floor or a chair."""
_MIN_FOREGROUND = 0.05
"""The probability at which that reach is nothing. Higher keeps out the floor, and loses toes."""
_FACE, _NEAR, _SPARSE = 0.025, 0.06, 8
"""Metres from its centre to which a face extends, and in which it is compared with pixels. One face
in `_SPARSE` is compared with all that are within reach."""
_SKIN_SHARE = 0.9
"""Of an owned pixel's probability, for the nearest skin's part. The forest shares out the rest."""

SKIN = np.dtype(
    [
        ("centre", np.float32, 3),  # metres
        ("handicap", np.float32),  # metres that count as distance, since the limb is in doubt
        ("number", np.int32),  # among the mesh's faces
        ("person", np.int32),  # a place in the list of bodies
        ("part", np.int32),  # an index into PARTS
    ]
)
"""A face of somebody's mesh that is turned towards the camera."""


class _Pixels(NamedTuple):
    where: tuple[np.ndarray, np.ndarray]  # rows and columns
    points: np.ndarray  # (pixels, 3) metres
    probabilities: np.ndarray  # (pixels, parts)


class Maps:
    """Images in working pixels, each computed when it is first wanted.

    Args:
        centre: The working `image`'s principal point.
        skin: The people's `SKIN`, in the working camera's axes.
    """

    def __init__(
        self, forest: Forest, image: np.ndarray, centre: tuple[float, float], skin: np.ndarray
    ) -> None:
        self._forest, self._image, self._centre = forest, image, centre
        self._skin = skin

    def owners(self) -> np.ndarray:
        """For each pixel, the index of the person that it belongs to, or -1."""
        where, skin = self._claims
        image = np.full(self._image.shape, -1, dtype=np.int8)
        image[where] = skin["person"]
        return image

    def parts(self) -> np.ndarray:
        """The likeliest of the body parts at each of those people's pixels; 0 elsewhere."""
        where, skin = self._claims
        image = np.full(self._image.shape, BACKGROUND, dtype=np.uint8)
        image[where] = skin["part"]
        return image

    def probabilities(self) -> np.ndarray:
        image = np.zeros((*self._image.shape, PART_COUNT), dtype=np.float32)
        image[..., BACKGROUND] = 1
        for pixels in (self._owned, self._unowned):
            image[pixels.where] = pixels.probabilities
        return image

    def proposals(self) -> dict[str, np.ndarray]:
        """Mean shift over each part's pixels, weighted by probability and by area."""
        owned, unowned = self._owned, self._unowned
        everywhere = np.concatenate([owned.points, unowned.points])
        probabilities = np.concatenate([owned.probabilities, unowned.probabilities])
        proposals = {}
        for part in range(1, PART_COUNT):
            chosen = probabilities[:, part] > _MIN_PROBABILITY
            points = everywhere[chosen]
            weights = probabilities[chosen, part] * (points[:, 2] / FOCAL) ** 2
            votes = np.empty((4, len(points) + PADDING), dtype=np.float32)
            votes[:, : len(points)] = *points.T, weights
            modes = np.empty((_PROPOSALS, 4), dtype=np.float32)
            find_modes(votes, len(points), _PROPOSAL_RADIUS, modes)
            modes = modes[modes[:, WEIGHT] > 0].astype(float)
            modes[:, XYZ] *= 1 + _UNDER_SKIN / np.linalg.norm(modes[:, XYZ], axis=1, keepdims=True)
            proposals[PARTS[part]] = modes
        return proposals

    @cached_property
    def _claims(self) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The rows and columns of the people's pixels, and the `SKIN` that is nearest to each."""
        nearest, squares = nearest_skin(self._image, self._centre, self._skin)
        rows, columns = (squares < (_REACHES.max() + _FACE) ** 2).nonzero()
        skin = self._skin[nearest[rows, columns]]
        beyond = np.sqrt(squares[rows, columns] - skin["handicap"] ** 2 + 1e-6) - _FACE
        # The forest need only read those that could be the floor, a chair or a wall.
        kept = (beyond < 0) & (_REACHES[skin["part"]] == _REACHES.max())
        asked = np.flatnonzero(~kept)
        sure = self._classify(rows[asked], columns[asked]).foreground - _MIN_FOREGROUND
        kept[asked] = beyond[asked].clip(0) < _REACHES[skin["part"][asked]] * sure
        return (rows[kept], columns[kept]), skin[kept]

    @cached_property
    def _owned(self) -> _Pixels:
        where, skin = self._claims
        samples = self._classify(*where)
        weights = part_probabilities(self._forest.leaves, samples.reached)
        weights[:, 1:] *= 1 - _SKIN_SHARE
        # A trace more, so that the part comes first even where the forest sees nobody.
        share = _SKIN_SHARE * (1 - weights[:, BACKGROUND]).clip(0) + 1e-6
        weights[np.arange(len(skin)), skin["part"]] += share
        return _Pixels(where, samples.points, weights)

    @cached_property
    def _unowned(self) -> _Pixels:
        rows, columns = (self._readable() & (self.owners() < 0)).nonzero()
        samples = self._classify(rows, columns)
        probabilities = part_probabilities(self._forest.leaves, samples.reached)
        return _Pixels((rows, columns), samples.points, probabilities)

    def _readable(self) -> np.ndarray:
        return (self._image >= MIN_DEPTH) & (self._image <= MAX_DEPTH)

    def _classify(self, rows: np.ndarray, columns: np.ndarray) -> Samples:
        pixels = np.stack([columns, rows], axis=1, dtype=np.int32)
        return Samples(*classify(self._forest, self._image, self._centre, Gates(0.0, 0.0), pixels))


@kernel
def nearest_skin(
    image: np.ndarray, centre: tuple[float, float], skin: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of a working image: the nearest of `skin`, and the square metres to it."""
    (height, width), (cx, cy) = image.shape, centre
    nearest = np.zeros((height, width), np.int32)
    least = np.full((height, width), np.inf, np.float32)
    for index in range(len(skin)):
        face = skin[index]
        x, y, z = face["centre"][0], face["centre"][1], face["centre"][2]
        if not (z > 0.1 and abs(x) + abs(y) < 100):
            continue
        half = FOCAL * (_NEAR if face["number"] % _SPARSE else _REACHES[face["part"]]) / z
        column, row = cx + FOCAL * x / z, cy + FOCAL * y / z
        left, right = max(int(column - half), 0), min(max(int(column + half) + 1, 0), width)
        own, handicap = np.int32(index), face["handicap"] * face["handicap"]
        first, pitch, unit = (
            np.float32((left - cx) / FOCAL),
            np.float32(1 / FOCAL),
            np.float32(1e-3),
        )
        for v in range(max(int(row - half), 0), min(int(row + half) + 1, height)):
            down = np.float32((v - cy) / FOCAL)
            for n in range(right - left):
                u = np.uint32(left + n)
                depth = unit * np.float32(image[v, u])
                dx, dy = (first + pitch * np.float32(n)) * depth - x, down * depth - y
                square = dx * dx + dy * dy + (depth - z) * (depth - z) + handicap
                if square < least[v, u] and depth > 0:
                    nearest[v, u], least[v, u] = own, square
    return nearest, least

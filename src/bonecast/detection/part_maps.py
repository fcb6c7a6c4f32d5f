"""Body parts and owners for every pixel, which tracking itself never needs.

The forest says how likely a pixel is to be on a person. The skeletons say whose it is, and do most
to say which part it shows. Away from them, the forest's own parts stand.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.search import Gates, Samples, classify
from bonecast.detection.forest.trees import MAX_DEPTH, MIN_DEPTH, Forest, part_probabilities
from bonecast.detection.forest.working_image import FOCAL
from bonecast.detection.mean_shift import PADDING, WEIGHT, XYZ, find_modes
from bonecast.detection.part_shapes import nearest_cylinders, part_likelihoods
from bonecast.scene.skeleton import BACKGROUND, PART_COUNT, PARTS

_PROPOSALS = 12  # a part
_PROPOSAL_RADIUS = 0.14  # metres
_MIN_PROBABILITY = 0.14  # as in Shotton et al. 2011, as is the next
_UNDER_SKIN = 0.039  # metres
_REACHES = np.array([0.15 if part.endswith(("ankle", "foot")) else 0.2 for part in PARTS])
"""Metres outside each part's cylinder for a pixel that the forest is sure of, and less for others.
Higher takes in loose clothes and misplaced limbs, and more of the floor or a chair."""
_MIN_FOREGROUND = 0.05
"""The probability at which that reach is nothing. Higher keeps out the floor, and loses toes."""
_SMOOTHING = 0.25
"""Added to the forest's probability of each part, since a leaf names only a few. Higher trusts the
skeleton more."""


class _Pixels(NamedTuple):
    where: tuple[np.ndarray, np.ndarray]  # rows and columns
    points: np.ndarray  # (pixels, 3) metres
    probabilities: np.ndarray  # (pixels, parts)


class Maps:
    """Images in working pixels, each computed when it is first wanted.

    Args:
        centre: The working `image`'s principal point.
        cylinders: The people's, in the working camera's axes.
    """

    def __init__(
        self, forest: Forest, image: np.ndarray, centre: tuple[float, float], cylinders: np.ndarray
    ) -> None:
        self._forest, self._image, self._centre = forest, image, centre
        self.cylinders = cylinders

    def owners(self) -> np.ndarray:
        """For each pixel, the index of the person that it belongs to, or -1."""
        pixels, people = self._owned
        image = np.full(self._image.shape, -1, dtype=np.int8)
        image[pixels.where] = people
        return image

    def parts(self) -> np.ndarray:
        """The likeliest of the body parts at each of those people's pixels; 0 elsewhere."""
        pixels, _ = self._owned
        image = np.full(self._image.shape, BACKGROUND, dtype=np.uint8)
        image[pixels.where] = 1 + pixels.probabilities[:, 1:].argmax(axis=1)
        return image

    def probabilities(self) -> np.ndarray:
        image = np.zeros((*self._image.shape, PART_COUNT), dtype=np.float32)
        image[..., BACKGROUND] = 1
        for pixels in (self._owned[0], self._unowned):
            image[pixels.where] = pixels.probabilities
        return image

    def proposals(self) -> dict[str, np.ndarray]:
        """Mean shift over each part's pixels, weighted by probability and by area."""
        owned, unowned = self._owned[0], self._unowned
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
    def _owned(self) -> tuple[_Pixels, np.ndarray]:
        """The people's pixels, and whose each is. The forest reads only those within reach."""
        rows, columns = self._readable().nonzero()
        z, (cx, cy) = self._image[rows, columns] / 1000, self._centre
        points = np.array([(columns - cx) * z / FOCAL, (rows - cy) * z / FOCAL, z], np.float32)
        nearest, gaps = nearest_cylinders(points, self.cylinders)
        near = np.flatnonzero(gaps < _REACHES.max())
        samples = self._classify(rows[near], columns[near])
        reaches = _REACHES[self.cylinders["part"][nearest[near]]]
        kept = gaps[near] < reaches * (samples.foreground - _MIN_FOREGROUND)
        owned = near[kept]
        people = self.cylinders["person"][nearest[owned]]
        forest = part_probabilities(self._forest.leaves, samples.reached[kept])
        weights = forest + _SMOOTHING
        weights *= part_likelihoods(points.take(owned, axis=1), people, self.cylinders).T
        weights *= (samples.foreground[kept] / weights.sum(axis=1))[:, None]
        weights[:, BACKGROUND] = forest[:, BACKGROUND]
        return _Pixels((rows[owned], columns[owned]), samples.points[kept], weights), people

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

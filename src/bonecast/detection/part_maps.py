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
from bonecast.jit import int32, kernel
from bonecast.jit.memory import prefetch
from bonecast.nn.simd import loader, store, where_less, zeros_like
from bonecast.scene.skeleton import BACKGROUND, PART_COUNT, PARTS

_PROPOSALS = 12  # a part
_PROPOSAL_RADIUS = 0.14  # metres
_MIN_PROBABILITY = 0.14  # as in Shotton et al. 2011, as is the next
_UNDER_SKIN = 0.039  # metres
_REACHES = np.array([0.15 if part.endswith(("ankle", "foot")) else 0.2 for part in PARTS])
"""Metres from each part's skin for a pixel that the forest is sure of, and less for others.
Higher takes in loose clothes and misplaced limbs, and more of the floor or a chair."""
_WIDEST, _FAR = _REACHES.max(), 100.0  # metres
_MIN_FOREGROUND = 0.05
"""The probability at which that reach is nothing. Higher keeps out the floor, and loses toes."""
_FACE, _NEAR, _SPARSE = 0.025, 0.06, 8
"""Metres from its centre to which a face extends, and in which it is compared with pixels. One face
in `_SPARSE` is compared with all that are within reach."""
_SKIN_SHARE = 0.9
"""Of an owned pixel's probability, for the nearest skin's part. The forest shares out the rest."""

_SHARED = 40
"""Millimetres within which neighbouring pixels take one verdict of the forest. Higher saves time,
and blurs where a foot meets the floor."""
_SAME_SURFACE = 200
"""Millimetres between a pixel and the larger working pixel whose results it takes. Higher keeps
more of a noisy edge, and outlines people on what is behind them."""
_AHEAD = 32  # working pixels, whose readings are on their way into the cache
_RUN = 16  # pixels that are compared with a face at once
_load_run, _STEPS = loader(_RUN), np.arange(_RUN, dtype=np.float32)


class Skin(NamedTuple):
    """Everybody's mesh, in float32. A face is known by its flat index in `(people, faces)`."""

    faces: np.ndarray  # (people, faces, 6): each one's centre in metres, and its normal
    handicaps: np.ndarray  # (people, joints) metres that count as distance, for a limb in doubt
    joints: np.ndarray  # (faces,) uint8: the joint whose handicap each has
    parts: np.ndarray  # (faces,) uint8 indices into PARTS


class Claims(NamedTuple):
    """The pixels of a working image that are somebody's."""

    places: np.ndarray  # flat indices
    people: np.ndarray  # int8 places in the list of bodies
    parts: np.ndarray  # uint8 indices into PARTS


class _Pixels(NamedTuple):
    places: np.ndarray  # flat indices
    points: np.ndarray  # (pixels, 3) metres
    probabilities: np.ndarray  # (pixels, parts)


class Maps:
    """Images in working pixels, each computed when it is first wanted.

    Args:
        centre: The working `image`'s principal point.
        skin: The people's, in the working camera's axes.
    """

    def __init__(
        self, forest: Forest, image: np.ndarray, centre: tuple[float, float], skin: Skin
    ) -> None:
        self._forest, self._image, self._centre = forest, image, centre
        self._skin = skin

    def probabilities(self) -> np.ndarray:
        image = np.zeros((self._image.size, PART_COUNT), dtype=np.float32)
        image[:, BACKGROUND] = 1
        for pixels in (self._owned, self._unowned):
            image[pixels.places] = pixels.probabilities
        return image.reshape(*self._image.shape, PART_COUNT)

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
    def claims(self) -> Claims:
        *near, needed, sample_of, sampled = _within_reach(self._image, self._centre, self._skin)
        foreground = np.append(self._classify(sampled).foreground, np.inf)
        kept = foreground.take(sample_of) > needed
        return Claims(*(column[kept] for column in near))

    @cached_property
    def _owned(self) -> _Pixels:
        places, _, parts = self.claims
        samples = self._classify(places)
        weights = part_probabilities(self._forest.leaves, samples.reached)
        weights[:, 1:] *= 1 - _SKIN_SHARE
        # A trace more, so that the part comes first even where the forest sees nobody.
        share = _SKIN_SHARE * (1 - weights[:, BACKGROUND]).clip(0) + 1e-6
        weights[np.arange(len(parts)), parts] += share
        return _Pixels(places, samples.points, weights)

    @cached_property
    def _unowned(self) -> _Pixels:
        is_free = ((self._image >= MIN_DEPTH) & (self._image <= MAX_DEPTH)).ravel()
        is_free[self.claims.places] = False
        samples = self._classify(places := np.flatnonzero(is_free))
        probabilities = part_probabilities(self._forest.leaves, samples.reached)
        return _Pixels(places, samples.points, probabilities)

    def _classify(self, places: np.ndarray) -> Samples:
        pixels = np.empty((len(places), 2), np.int32)
        pixels[:, 1], pixels[:, 0] = np.divmod(places, self._image.shape[1])
        return Samples(*classify(self._forest, self._image, self._centre, Gates(0.0, 0.0), pixels))


@kernel
def _within_reach(
    image: np.ndarray, centre: tuple[float, float], skin: Skin
) -> tuple[np.ndarray, ...]:
    """The `Claims` that could hold, and what the forest must say for each to do so.

    That is the foreground to exceed, and where to read it: an index into the last result, which
    has the pixels to classify. It is -1 on the skin itself, unless that could be the floor.
    """
    (nearest, squares), flat, width = (
        nearest_skin(image, centre, skin),
        image.reshape(-1),
        image.shape[1],
    )
    places, sampled = np.empty(image.size, np.int32), np.empty(image.size, np.int32)
    people, parts = np.empty(image.size, np.int8), np.empty(image.size, np.uint8)
    needed, sample_of = np.empty(image.size, np.float32), np.empty(image.size, np.int32)
    latest, count, samples = np.empty(width // 2 + 1, np.int32), 0, 0
    for row in range(len(image)):
        for cell in range(0 if row % 2 else len(latest)):
            latest[cell] = -1
        for place in range(row * width, (row + 1) * width):
            if not squares[np.uint32(place)] < np.float32((_WIDEST + _FACE) ** 2):
                continue
            person, face = divmod(np.uint32(nearest[place]), np.uint32(len(skin.parts)))
            handicap, reach = skin.handicaps[person, skin.joints[face]], _REACHES[skin.parts[face]]
            beyond = np.sqrt(squares[place] - handicap * handicap + np.float32(1e-6)) - _FACE
            needed[count], sample_of[count] = _MIN_FOREGROUND + max(beyond, 0.0) / reach, -1
            if needed[count] >= 1:
                continue
            if beyond >= 0 or reach < _WIDEST:  # pixels of one surface in a square of four share
                cell = (place - row * width) // 2
                if (
                    latest[cell] < 0
                    or abs(int32(flat[sampled[latest[cell]]]) - int32(flat[place])) > _SHARED
                ):
                    latest[cell], sampled[samples], samples = samples, place, samples + 1
                sample_of[count] = latest[cell]
            places[count], people[count], parts[count] = place, person, skin.parts[face]
            count += 1
    near = places[:count], people[:count], parts[:count]
    return *near, needed[:count], sample_of[:count], sampled[:samples]


@kernel
def nearest_skin(
    image: np.ndarray, centre: tuple[float, float], skin: Skin
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, flat: the nearest face towards the camera, and the square metres to it.

    Both are float32, and go on beyond the image, in case it is narrower than a run.
    """
    (height, width), (cx, cy), flat = image.shape, centre, image.reshape(-1)
    size, single = image.size + _RUN, np.float32
    depths, nearest, least = np.empty(size, single), np.empty(size, single), np.empty(size, single)
    for n in range(image.size):
        depths[n] = single(1e-3) * single(flat[n]) if flat[n] else single(_FAR)
    for n in range(image.size, size):
        depths[n] = _FAR
    for n in range(size):
        nearest[n], least[n] = 0, np.inf
    steps = _load_run(_STEPS, 0) * (1 / FOCAL)
    for person in range(len(skin.faces)):
        for number in range(len(skin.parts)):
            face = skin.faces[person, number]
            x, y, z = face[0], face[1], face[2]
            if not (
                x * face[3] + y * face[4] + z * face[5] < 0 and 0.1 < z < _FAR > abs(x) + abs(y)
            ):
                continue
            half = FOCAL * (_NEAR if number % _SPARSE else _REACHES[skin.parts[number]]) / z
            column, row = cx + FOCAL * x / z, cy + FOCAL * y / z
            half_runs = (int(2 * half) // _RUN + 1) * (_RUN // 2)
            left, right = max(int(column) - half_runs + 1, 0), min(int(column) + half_runs, width)
            own = zeros_like(steps) + (person * len(skin.parts) + number)
            handicap = skin.handicaps[person, skin.joints[number]] ** 2
            for start in range(left, right, _RUN):
                u = max(min(start, width - _RUN), 0)  # so that no run wraps round
                across = steps + (u - cx) / FOCAL
                for v in range(max(int(row - half), 0), min(int(row + half) + 1, height)):
                    at = v * width + u
                    depth, old = _load_run(depths, at), _load_run(least, at)
                    dx, dy, dz = depth * across - x, depth * ((v - cy) / FOCAL) - y, depth - z
                    square = dx * dx + dy * dy + dz * dz + handicap
                    store(nearest, at, where_less(square, old, own, _load_run(nearest, at)))
                    store(least, at, min(square, old))
    return nearest, least


@kernel
def paint(
    canvas: np.ndarray,
    millimetres: np.ndarray,
    image: np.ndarray,
    covers: tuple[np.ndarray, np.ndarray],
    places: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Give working pixels' `labels` to those of the frame that show the same surface.

    Args:
        canvas, millimetres: Flat, in the frame's pixels.
        image, places: The flat working image, and indices into it.
        covers: Where each working pixel's entries start in a list of the frame's, and that list.
    """
    starts, pixels = covers
    for n in range(len(places)):
        soon, later = (
            places[min(n + _AHEAD, len(places) - 1)],
            places[min(n + 2 * _AHEAD, len(places) - 1)],
        )
        prefetch(pixels, starts[later])
        prefetch(millimetres, pixels[min(starts[soon], len(pixels) - 1)])
        prefetch(millimetres, pixels[max(int32(starts[soon + 1]) - 1, 0)])
        place = np.uint32(places[n])
        depth, label = int32(image[place]), labels[n]
        for entry in range(starts[place], starts[place + 1]):
            pixel = pixels[entry]
            if abs(int32(millimetres[pixel]) - depth) <= _SAME_SURFACE:
                canvas[pixel] = label

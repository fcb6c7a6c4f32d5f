"""The past moments that are most like the present: its nearest neighbours.

A moment's key is each joint's position about the pelvis, and its displacements over `KEY_LAGS`
frames, all in the body's axes at that moment. So it does not matter where the person stood or
faced. Every moment is also tried as its mirror image, since people alternate sides.
"""

from typing import NamedTuple

import numpy as np

from bonecast.forecast.features import GIRDLES, KNOTS, LAGS
from bonecast.jit import inline, kernel
from bonecast.nn.simd import LANES, MAX_LANES, load, store, zeros_like
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR

KEY_LAGS = np.array([0, 2, 4, 7, 12])  # 0 stands for the position about the pelvis
KEY_WEIGHTS = np.array([0.5, 6, 2, 0.8, 0.3], np.float32)  # of squared differences
LIMBS, LIMB_JOINTS = 5, 4  # the trunk, and each arm and leg, in the order of JOINTS
NEIGHBOURS = 12
_BODY_SHARE = 0.25  # of a limb's distance. More finds fewer repeats of one limb alone
_YOUNGEST = 10  # frames. Less finds quicker rhythms, but knows less of what followed
_LEAP = 0.35  # metres in a frame. Less takes a sprint for a leap
_FIRST = int(KEY_LAGS[-1])
_IN_WINDOW = np.searchsorted(LAGS, KEY_LAGS)
_PADDING = np.full((JOINT_COUNT, 3, MAX_LANES), np.nan, np.float32)


class Neighbours(NamedTuple):
    """Row n of the last three is for limb n, and the last row for the whole body. Nearest first."""

    key: np.ndarray  # (joints, KEY_LAGS, 3): the present's, in metres
    headings: np.ndarray  # (2, frames): the x and z of the person's left in each frame
    frames: np.ndarray  # (LIMBS + 1, NEIGHBOURS)
    mirrored: np.ndarray
    distances: np.ndarray  # in square metres for a limb; infinite where there are no more


def padded(*parts: np.ndarray) -> np.ndarray:
    """Join `(joints, 3, frames)` arrays as float32, with `MAX_LANES` frames of NaN to end them."""
    frames = sum(part.shape[2] for part in parts) + MAX_LANES
    past = np.empty((JOINT_COUNT, 3, frames), np.float32)
    return np.concatenate((*parts, _PADDING), axis=2, out=past)


def find_neighbours(
    past: np.ndarray, window: np.ndarray, rotation: np.ndarray, unknown: np.ndarray
) -> Neighbours | None:
    """None if no earlier moment can be compared.

    Args:
        past: From `padded`, at 30 frames a second up to the present.
        window, rotation: The present, as `extract_features` takes and gives them.
        unknown: `(joints,)`, those to leave out of the comparison.
    """
    if past.shape[2] - MAX_LANES <= _FIRST + _YOUNGEST:
        return None
    found = Neighbours(*_search(past, window, rotation, unknown))
    return found if found.distances[LIMBS, 0] < np.inf else None


@kernel
def _search(
    past: np.ndarray, window: np.ndarray, rotation: np.ndarray, unknown: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    key, headings = _key(window, rotation), _headings(past)
    count = past.shape[2] - MAX_LANES - _FIRST - _YOUNGEST
    by_limb = _limb_distances(past, headings, key, unknown, count)
    whole = np.zeros((2, count), np.float32)
    for side in range(2):
        for limb in range(LIMBS):
            for n in range(count):
                whole[side, n] += by_limb[side, limb, n] * np.float32(1 / LIMBS)
    _rule_out_leaps(past, whole)
    frames = np.zeros((LIMBS + 1, NEIGHBOURS), np.int64)
    mirrored = np.zeros((LIMBS + 1, NEIGHBOURS), np.bool_)
    distances = np.full((LIMBS + 1, NEIGHBOURS), np.inf, np.float32)
    for row in range(LIMBS + 1):
        share = np.float32(_BODY_SHARE if row < LIMBS else 1)
        limb, farthest = min(row, LIMBS - 1), np.float32(np.inf)
        for side in range(2):
            for n in range(count):
                distance = share * whole[side, n] + (np.float32(1) - share) * by_limb[side, limb, n]
                if not distance < farthest:
                    continue
                at = NEIGHBOURS - 1
                while at > 0 and distances[row, at - 1] > distance:
                    distances[row, at], frames[row, at] = (
                        distances[row, at - 1],
                        frames[row, at - 1],
                    )
                    mirrored[row, at] = mirrored[row, at - 1]
                    at -= 1
                distances[row, at], frames[row, at], mirrored[row, at] = distance, _FIRST + n, side
                farthest = distances[row, NEIGHBOURS - 1]
    return key, headings, frames, mirrored, distances


@inline
def _rule_out_leaps(past: np.ndarray, distances: np.ndarray) -> None:
    """What followed a moment was no movement if the pelvis leapt, as when two ids are swapped."""
    for frame in range(_FIRST + 1, past.shape[2] - MAX_LANES):
        square = 0.0
        for axis in range(3):
            square += (past[0, axis, frame] - past[0, axis, frame - 1]) ** 2
        if square > _LEAP**2:
            distances[:, max(frame - _FIRST - KNOTS[-1], 0) : frame - _FIRST] = np.inf


@inline
def _key(window: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    key = np.zeros((JOINT_COUNT, len(KEY_LAGS), 3), np.float32)
    for joint in range(JOINT_COUNT):
        for part in range(len(KEY_LAGS)):
            for old in range(3):
                step = window[0, joint, old] - window[_IN_WINDOW[part], joint if part else 0, old]
                for new in range(3):
                    key[joint, part, new] += rotation[new, old] * step
    return key


@inline
def _headings(past: np.ndarray) -> np.ndarray:
    """From the frame before each, the middle one of the three that the features average."""
    frames = past.shape[2]
    headings = np.zeros((2, frames), np.float32)
    for girdle in range(len(GIRDLES)):
        left, right = past[GIRDLES[girdle, 0]], past[GIRDLES[girdle, 1]]
        for n in range(frames - 1):
            headings[0, n + 1] += left[0, n] - right[0, n]
            headings[1, n + 1] += left[2, n] - right[2, n]
    for n in range(frames):
        x, z = headings[0, n] + np.float32(1e-6), headings[1, n]
        length = np.sqrt(x * x + z * z)
        headings[0, n], headings[1, n] = x / length, z / length
    return headings


@inline
def _limb_distances(
    past: np.ndarray, headings: np.ndarray, key: np.ndarray, unknown: np.ndarray, count: int
) -> np.ndarray:
    """`(2, LIMBS, count or more)`, from `key` to each moment's key and to its mirror image."""
    frames, width = past.shape[2], count + LANES
    distances = np.empty((2, LIMBS, width), np.float32)
    for limb in range(LIMBS):
        twin_limb = MIRROR[limb * LIMB_JOINTS] // LIMB_JOINTS
        for n in range(0, count, LANES):
            cos, sin = load(headings, _FIRST + n), load(headings, frames + _FIRST + n)
            plain = mirror = zeros_like(cos)
            for joint in range(limb * LIMB_JOINTS, (limb + 1) * LIMB_JOINTS):
                at, twin = 3 * joint * frames + _FIRST + n, MIRROR[joint]
                for part in range(len(KEY_LAGS)):
                    before = at - KEY_LAGS[part] if part else _FIRST + n
                    x = load(past, at) - load(past, before)
                    y = load(past, at + frames) - load(past, before + frames)
                    z = load(past, at + 2 * frames) - load(past, before + 2 * frames)
                    x, z = cos * x + sin * z, cos * z - sin * x
                    if not unknown[joint]:
                        a = x - key[joint, part, 0]
                        b, c = y - key[joint, part, 1], z - key[joint, part, 2]
                        plain += (a * a + b * b + c * c) * KEY_WEIGHTS[part]
                    if not unknown[twin]:
                        a = x + key[twin, part, 0]
                        b, c = y - key[twin, part, 1], z - key[twin, part, 2]
                        mirror += (a * a + b * b + c * c) * KEY_WEIGHTS[part]
            store(distances, limb * width + n, plain)
            store(distances, (LIMBS + twin_limb) * width + n, mirror)
    return distances

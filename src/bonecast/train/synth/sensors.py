"""Spoil a perfect depth image as real cameras do.

The images here hold nearness, 1 / depth in metres, with 0 for no reading. That is proportional
to disparity, in which triangulating cameras have even noise.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.jit import kernel
from bonecast.scene.skeleton import PART_COUNT, PARTS
from bonecast.train.synth.raster import SHELL

SENSORS = {"structured-light": 0.5, "time-of-flight": 0.22, "stereo": 0.28}
_TEXTURE = 1024
_HAIR = [PARTS.index("left_head_top"), PARTS.index("right_head_top")]

# The focal length in pixels at which a camera matches, its baseline in metres, and its share.
_STEREO_MODES = np.array(
    [
        (212, 0.05, 0.3),  # D435 at 424x240
        (320, 0.05, 0.1),  # at 640x360
        (390, 0.05, 0.2),  # at 640x480
        (424, 0.05, 0.12),  # at 848x480
        (640, 0.05, 0.05),  # at 1280x720
        (212, 0.095, 0.05),  # D455 at 424x240
        (424, 0.095, 0.1),  # at 848x480
        (600, 0.055, 0.08),  # D415 at 640x480
    ]
)
# These are in the matcher's own pixels. `benchmarks/stereo.py` compares them with real frames.
_WINDOW = (3.0, 4.6)  # the sigma of its blur: higher melts limbs into what is behind them
_MERGED_STEP = (4.0, 8.0)  # of disparity: higher blurs more outlines, and leaves fewer shadows
_FATTENING = (0.8, 3.0)  # on each side of a near thing: higher closes the gaps between limbs
_WAVE_GRAIN = 4.8  # higher gives broader, gentler noise
_SUBPIXELS = 32


class _Matcher(NamedTuple):
    """A stereo camera's settings."""

    focal: float  # pixels
    baseline: float  # metres
    error: float  # pixels of disparity, at 3 m
    swell: float = 0.0  # likewise, on plain walls, which give little to match
    fills_holes: bool = False


def sense(
    rng: Generator, sensor: str, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Noisy nearness, with the tags moved to match."""
    return _MODELS[sensor](rng, nearness, tags, focal)


def blemish(rng: Generator, nearness: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Faults of any camera: dark surfaces, a limited range, blank borders and a vignette."""
    height, width = shape = nearness.shape
    lost = nearness < 1 / (rng.uniform(3, 6) if rng.random() < 0.15 else rng.uniform(6, 12))
    lost |= nearness > 1 / rng.uniform(0.25, 0.55)
    background = tags < PART_COUNT
    if rng.random() < 0.4:  # with distance, ever more of the room breaks up into scraps
        returns = noise(rng, shape, 4) + rng.uniform(0.3, 1) * noise(
            rng, shape, rng.choice([0.7, 1.5])
        )
        lost |= background & (nearness * rng.uniform(3.5, 8) < 1 + 0.35 * returns)
    if rng.random() < 0.3:  # floors and table tops at a glancing angle
        slant = _steps(nearness) * (1 + 0.4 * noise(rng, shape, 4))
        lost |= background & (slant > rng.uniform(0.012, 0.04))
    if rng.random() < 0.06:  # a hall whose walls are out of range
        lost |= tags == SHELL
    if rng.random() < 0.5:  # windows, screens and shiny floors
        patches = noise(rng, shape, rng.choice([4, 12])) + 0.3 * noise(rng, shape, 1.5)
        lost |= background & (patches > rng.uniform(0.3, 2.2))
    if rng.random() < 0.2:  # dark clothes
        lost |= noise(rng, shape, rng.choice([0.7, 1.5, 4])) > rng.uniform(1.4, 2.6)
    if rng.random() < 0.15:
        part = tags % PART_COUNT
        hair = ~background & ((part == _HAIR[0]) | (part == _HAIR[1]))
        lost |= hair & (noise(rng, shape, 1.5) > rng.uniform(-0.3, 1))
    if rng.random() < 0.5:
        top, bottom, left, right = rng.exponential(7, 4).astype(int)
        lost[:top] = lost[height - bottom :] = True
        lost[:, :left] = lost[:, width - right :] = True
    if rng.random() < 0.12:
        y, x = np.linspace(-1, 1, height)[:, None], np.linspace(-1, 1, width)
        lost |= x * x + y * y + 0.08 * noise(rng, shape, 0.7) > rng.uniform(0.8, 1.6)
    return np.where(lost, np.float32(0), nearness)


def smear(
    rng: Generator, sensor: str, nearness: np.ndarray, tags: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A camera's own filters, which fatten outlines and melt an arm into the trunk beside it."""
    if sensor == "stereo":
        return _soften(nearness, rng.uniform(0.5, 1.5), keep_steps=10) * (nearness > 0), tags
    nearness, tags = _fray(rng, nearness, tags, rng.uniform(0, 0.3), rng.uniform(0.1, 0.9))
    return _soften(nearness, rng.uniform(0.5, 1.3), keep_steps=0.02), tags


def pixelate(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As from a camera with up to 2.2 times fewer pixels a side."""
    factor = rng.uniform(1.1, 2.2)
    rows, columns = (
        ((np.arange(side) // factor + 0.5) * factor).astype(int).clip(max=side - 1)
        for side in nearness.shape
    )
    return nearness.take(rows, 0).take(columns, 1), tags.take(rows, 0).take(columns, 1)


def fill_holes(rng: Generator, nearness: np.ndarray) -> np.ndarray:
    """The RealSense SDK's hole filling, which smears readings over all that is out of range."""
    side = np.s_[:, :: 1 if rng.random() < 0.8 else -1]
    return _smeared(nearness[side].copy(), rng.choice([0, 0, 1, -1]))[side]


@kernel
def _smeared(nearness: np.ndarray, preference: int) -> np.ndarray:
    """Each hole takes the reading to its left, or the nearer (1) or farther (-1) one above."""
    for row in range(len(nearness)):
        for column in range(1, nearness.shape[1]):
            if nearness[row, column] == 0:
                left, above = nearness[row, column - 1], nearness[max(row - 1, 0), column]
                is_above = preference != 0 and above > 0
                is_above &= left == 0 or (above - left) * preference > 0
                nearness[row, column] = above if is_above else left
    return nearness


def to_millimetres(nearness: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    valid = nearness > 1 / 20
    depth = (1000 / np.maximum(nearness, np.float32(1 / 20)) + 0.5).astype(np.uint16)
    return depth * valid, np.where(valid, tags, np.uint8(SHELL))


class VideoNoise(Generator):
    """For one frame of a video. The sensor is the same in each, and half of its noise flickers."""

    def __init__(self, seed: int | Sequence[int], frame: int) -> None:
        super().__init__(np.random.PCG64(seed))
        self.fresh = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(frame,)))


def noise(rng: Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Unit Gaussian noise, smooth over `grain` pixels."""
    fixed = _window(rng, shape, grain)
    if isinstance(rng, VideoNoise):
        return (fixed + _window(rng.fresh, shape, grain)) * np.float32(0.5**0.5)
    return fixed


def _window(rng: Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    top, left = rng.integers(_TEXTURE - shape[0]), rng.integers(_TEXTURE - shape[1])
    return _texture(float(grain))[top : top + shape[0], left : left + shape[1]]


@cache
def _texture(grain: float) -> np.ndarray:
    white = np.random.default_rng(int(grain * 10)).standard_normal((_TEXTURE,) * 2, np.float32)
    smooth = blur(white, grain) if grain else white
    return smooth / smooth.std()


def _structured_light(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    # The matching window fattens outlines a little, so real wrists and hands are solid.
    nearness, tags = _fray(rng, nearness, tags, rng.uniform(0.1, 0.4), rng.uniform(-0.1, 0.9))
    lost = _shadow(rng, nearness, focal * 0.075 * rng.uniform(0, 1.1))
    lost |= (_steps(nearness) > 0.03) & (noise(rng, lost.shape, 1.5) > rng.uniform(0.4, 3))
    step = 0.00285 * rng.uniform(0.6, 1.3)  # an eighth of a pixel of disparity
    wobble = noise(rng, lost.shape, rng.choice([0.7, 1.5])) * rng.uniform(0.05, 0.5)
    wobble += noise(rng, lost.shape, 4) * rng.uniform(0, 0.4)
    nearness = _soften(nearness, rng.uniform(0.3, 1.3), keep_steps=0.025)
    return np.rint(nearness / step + wobble) * step * (~lost & (nearness > 0)), tags


def _time_of_flight(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    nearness, tags = _fray(rng, nearness, tags, rng.uniform(0, 0.3), rng.uniform(-2, 0))
    shape = nearness.shape
    edge = _steps(nearness) > 0.04
    flying = edge & (noise(rng, shape, 0) > rng.uniform(-0.5, 2))
    lost = (nearness == 0) | edge & (noise(rng, shape, 0.7) > rng.uniform(-1, 1.5))
    lost |= nearness < (1 + 0.25 * noise(rng, shape, 0)) / rng.uniform(6, 20)  # weak returns
    lost |= _shadow(rng, nearness, focal * 0.05 * (rng.random() < 0.3))
    nearness = np.where(flying, _soften(nearness, 0.8, keep_steps=10), nearness)
    error = noise(rng, shape, 0) * rng.uniform(0.0005, 0.005)
    error += noise(rng, shape, 12) * rng.uniform(0, 0.004)  # light that bounced twice
    return nearness * (1 + error) * ~lost, tags


def _stereo(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Any of `_STEREO_MODES`, in any light, with or without the camera's optional filters."""
    own_focal, baseline, _ = rng.choice(_STEREO_MODES, p=_STEREO_MODES[:, 2]).tolist()
    own_focal = max(own_focal, 0.6 * focal)  # aligning to colour enlarges a frame by no more
    matcher = _Matcher(
        own_focal,
        baseline,
        error=rng.uniform(0.03, 0.12),
        swell=rng.uniform(0, 0.2) * (rng.random() < 0.5),
        fills_holes=rng.random() < 0.25,
    )
    side = np.s_[:, :: 1 if rng.random() < 0.8 else -1]  # a mirrored or upturned camera
    nearness, tags = _match(rng, matcher, nearness[side].copy(), tags[side].copy(), focal)
    # Aligning to colour repeats some rows and columns, and skips others.
    slip = rng.choice([0, 0.8]) * focal / own_focal
    rows, columns = (
        np.rint(np.arange(size) + rng.uniform(-slip, slip, size)).astype(int).clip(0, size - 1)
        for size in nearness.shape
    )
    columns = columns[side[1]]
    return nearness.take(rows, 0).take(columns, 1), tags.take(rows, 0).take(columns, 1)


def d435(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """A D435 at 640x480 with no optional filters. Its 0.1 px of error is 46 mm at 3 m."""
    return _match(rng, _Matcher(390, 0.05, error=0.1), nearness, tags, focal)


def _match(
    rng: Generator, matcher: _Matcher, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Stereo matching, whose window fattens near things and turns small steps into ramps."""
    shape, pixel = nearness.shape, focal / matcher.focal  # the matcher's pixel, in the image's
    unit = 1 / (matcher.focal * matcher.baseline)  # the nearness of one pixel of disparity
    grain = max(round(2 * _WAVE_GRAIN * pixel) / 2, 0.5)
    across, down, grow = (noise(rng, shape, grain) * pixel for _ in range(3))
    grow += rng.uniform(*_FATTENING) * pixel
    nearness, tags = _displace(nearness, tags, across, down, grow)
    lost = nearness == 0
    if matcher.swell:  # before the blur, or the swells' border would give the true outline away
        swells = noise(rng, shape, rng.choice([7, 12]))
        nearness += ((tags < PART_COUNT) & ~lost) * swells * np.abs(swells) * (matcher.swell * unit)
    # Real outlines blur less at a low resolution than the size of its pixels would suggest.
    taps = _gaussian(rng.uniform(*_WINDOW) * pixel * min(matcher.focal / 390, 1) ** 0.5)
    tolerance = np.float32(rng.uniform(*_MERGED_STEP) * unit)
    for _ in range(2):
        nearness = _merge_down(nearness, taps, tolerance).T.copy()
    if not matcher.fills_holes:
        lost |= _hidden_from_right(nearness, focal * matcher.baseline)
        doubtful = noise(rng, shape, 1.5) > rng.uniform(-0.5, 1)
        lost[1:] |= doubtful[1:] & (np.abs(np.diff(nearness, axis=0)) > 2 * unit)
        lost[:, 1:] |= doubtful[:, 1:] & (np.abs(np.diff(nearness)) > 2 * unit)
    # The projector's dots fade with distance, until only the scene's own texture is left.
    nearness += noise(rng, shape, grain) * (matcher.error * unit / 3) / nearness.clip(0.25, 0.8)
    step = unit / _SUBPIXELS
    nearness = np.rint(nearness / step) * step
    nearness[lost | (nearness < 0)] = 0
    return nearness, tags


def _lidar(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, focal: float
) -> tuple[np.ndarray, np.ndarray]:
    """Apple's, where a network fills in between a few hundred readings: smooth, with no holes."""
    nearness, tags = _fray(rng, nearness, tags, rng.uniform(0, 0.4), rng.uniform(-0.5, 0.8))
    taps, tolerance = _gaussian(rng.uniform(1, 3.5)), np.float32(rng.uniform(0.02, 0.07))
    for _ in range(2):
        nearness = _merge_down(nearness, taps, tolerance).T.copy()
    error = noise(rng, nearness.shape, rng.choice([4, 7, 12])) * rng.uniform(0.001, 0.008)
    return _soften(nearness, rng.uniform(0.4, 1), keep_steps=10) * (1 + error), tags


_MODELS = {
    "lidar": _lidar,
    "structured-light": _structured_light,
    "time-of-flight": _time_of_flight,
    "stereo": _stereo,
}


def _fray(
    rng: Generator, nearness: np.ndarray, tags: np.ndarray, sway: float, fatten: float
) -> tuple[np.ndarray, np.ndarray]:
    """Make outlines wander by `sway` pixels, and grow near things by about `fatten` pixels."""
    shape = nearness.shape
    across, down = (
        (noise(rng, shape, 0.7) + noise(rng, shape, 1.5)) * (sway / np.sqrt(2.0).item())
        for _ in range(2)
    )
    return _displace(nearness, tags, across, down, noise(rng, shape, 1.5) * 0.5 + fatten)


def _shadow(rng: Generator, nearness: np.ndarray, baseline: float) -> np.ndarray:
    if rng.random() < 0.5:
        return _hidden_from_right(nearness, baseline)
    return _hidden_from_right(nearness[:, ::-1].copy(), baseline)[:, ::-1].copy()


@kernel
def _hidden_from_right(nearness: np.ndarray, baseline: float) -> np.ndarray:
    """Pixels that a second lens to the right cannot see. `baseline` is in pixel-metres."""
    hidden = np.zeros(nearness.shape, dtype=np.bool_)
    for row in range(nearness.shape[0]):
        leftmost = np.inf
        for column in range(nearness.shape[1] - 1, -1, -1):
            there = column - baseline * nearness[row, column]
            hidden[row, column] = there > leftmost
            leftmost = min(leftmost, there)
    return hidden


@kernel
def _displace(
    nearness: np.ndarray, tags: np.ndarray, across: np.ndarray, down: np.ndarray, grow: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Read each pixel from a shifted place, or from anything much nearer within `grow` of it."""
    height, width = nearness.shape
    moved, moved_tags = np.empty_like(nearness), np.empty_like(tags)
    for row in range(height):
        for column in range(width):
            y = min(max(int(row + down[row, column] + 0.5), 0), height - 1)
            x = min(max(int(column + across[row, column] + 0.5), 0), width - 1)
            reach = int(grow[row, column] + 0.5)
            if reach > 0:
                for near_y, near_x in (
                    (y, max(x - reach, 0)),
                    (y, min(x + reach, width - 1)),
                    (max(y - reach, 0), x),
                    (min(y + reach, height - 1), x),
                ):
                    if nearness[near_y, near_x] > 1.04 * nearness[y, x]:
                        y, x = near_y, near_x
            moved[row, column], moved_tags[row, column] = nearness[y, x], tags[y, x]
    return moved, moved_tags


def _steps(nearness: np.ndarray) -> np.ndarray:
    """The relative change in depth across each pixel."""
    steps = np.zeros_like(nearness)
    steps[:, 1:] = np.abs(nearness[:, 1:] - nearness[:, :-1])
    steps[1:] = np.maximum(steps[1:], np.abs(nearness[1:] - nearness[:-1]))
    return steps / np.maximum(nearness, np.float32(0.01))


def _soften(nearness: np.ndarray, sigma: float, keep_steps: float) -> np.ndarray:
    """Blur readings, except where that changes them by more than the share `keep_steps`."""
    smooth = blur(nearness, sigma)
    if not nearness.all():
        smooth /= blur((nearness > 0).astype(np.float32), sigma) + np.float32(1e-6)
    return np.where(np.abs(smooth - nearness) < np.float32(keep_steps) * nearness, smooth, nearness)


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur that repeats the image's edge."""
    taps = _gaussian(sigma)
    return _blur_down(_blur_down(image, taps).T.copy(), taps).T.copy()


def _gaussian(sigma: float) -> np.ndarray:
    reach = int(2.5 * sigma) + 1
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return (taps / taps.sum()).astype(np.float32)


@kernel
def _blur_down(image: np.ndarray, taps: np.ndarray) -> np.ndarray:
    blurred = np.zeros_like(image)
    for row in range(len(image)):
        for tap in range(len(taps)):
            source = min(max(row + tap - len(taps) // 2, 0), len(image) - 1)
            for column in range(image.shape[1]):
                blurred[row, column] += taps[tap] * image[source, column]
    return blurred


@kernel
def _merge_down(nearness: np.ndarray, taps: np.ndarray, tolerance: np.float32) -> np.ndarray:
    """A bilateral filter along columns. Holes, and readings `tolerance` away, have no weight."""
    height, width = nearness.shape
    merged, weights = np.zeros_like(nearness), np.empty(width, np.float32)
    zero, one = np.float32(0), np.float32(1)
    scale = one / tolerance
    for row in range(height):
        own, sums = nearness[row], merged[row]
        weights[:] = 1e-12
        for tap in range(len(taps)):
            other, share = nearness[min(max(row + tap - len(taps) // 2, 0), height - 1)], taps[tap]
            for column in range(width):
                gap = (other[column] - own[column]) * scale
                weight = share * max(one - gap * gap, zero) * np.float32(other[column] > zero)
                sums[column] += weight * other[column]
                weights[column] += weight
        for column in range(width):
            sums[column] /= weights[column]
    return merged

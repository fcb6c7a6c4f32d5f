"""The depth that the refiner reads: a coarse patch of a candidate, and glimpses around each joint.

A point is where a ray crosses the plane through the chest, in metres across and down in the
candidate's view. What is read there is a byte, the code: 0 outside the frame, 255 for holes and
the far distance, and otherwise the depth in the view, with 128 at the chest.
"""

import numpy as np

from bonecast.detection.candidates import SUMMARY_SIZE
from bonecast.detection.forest.working_image import FOCAL, HOLE, OUTSIDE, WorkingImage, marked
from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT
from bonecast.jit import inline, int32, int64, kernel
from bonecast.jit.memory import item
from bonecast.nn.simd import LANES, MAX_LANES, load, loader, sqrt, store, zeros_like
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, mirror_order

CODE_STEP = 0.01  # metres
CHEST_CODE, UNSEEN, EMPTY = 128, 0, 255

_grid = np.meshgrid(np.linspace(-0.7, 0.7, 13), np.linspace(-0.85, 1.15, 18))
COARSE_PATCH = np.stack(_grid).reshape(2, -1).astype(np.float32)
"""`(2, 234)`: the points of the coarse patch, a grid over a whole person."""

_square = (np.arange(25) % 5 - 2) + 1j * (np.arange(25) // 5 - 2)
_rings = [
    r * np.exp(2j * np.pi * (np.arange(n) + r) / n) for r, n in ((3.5, 12), (5.5, 14), (8.5, 13))
]
_pattern = np.concatenate([_square, *_rings])
PATTERN = np.stack([_pattern.real, _pattern.imag]).astype(np.float32)
"""`(2, POINTS)`: a glimpse's points around its joint, in spacings, densest in the middle."""

_behind = np.arange(-EMPTY, EMPTY + 1) * CODE_STEP + 0.03  # skin lies in front of a joint
CHANNELS = (
    np.stack(
        [
            1 / (1 + np.exp((_behind - 0.38) / 0.1)),  # not far behind
            np.exp(-((_behind / 0.1) ** 2)),  # level with the joint
            10 * _behind * np.exp(-((_behind / 0.2) ** 2)),  # how far behind, if near
            1 / (1 + np.exp((_behind + 0.19) / 0.06)),  # in front, and so may hide it
        ],
        axis=1,
    )
    .round(4)
    .astype(np.float32)
)
"""`(511, 4)`: the features of a code, by the code minus the joint's own plus 255."""
_load_channels = loader(4)

# The right side is shown as in a mirror, so that both sides learn from each other.
SIGNS = np.array([-1 if joint.startswith("right") else 1 for joint in JOINTS], dtype=np.float32)
OTHER_JOINTS = np.where(SIGNS[:, None] < 0, mirror_order(JOINTS), np.arange(JOINT_COUNT))

POINTS = PATTERN.shape[1]
_PADDED_JOINTS = MAX_LANES
# A token's input: its glimpse's channels, the other joints, its modes, and its own position.
_OTHERS_AT = 4 * POINTS
_MODES_AT = _OTHERS_AT + 3 * JOINT_COUNT
_OWN_AT = _MODES_AT + 4 * MODES
GLIMPSE_SIZE = _OWN_AT + 4
PREFILTER_SIZE = SUMMARY_SIZE + 2 * COARSE_PATCH.shape[1]


@kernel
def read_codes(
    image: WorkingImage, rotation: np.ndarray, distance: float, points: np.ndarray
) -> np.ndarray:
    """`(count,)` uint8: the code at each of `points` `(2, count)` in a view; see `view_of`."""
    count, single = points.shape[1], np.float32
    indices, steps = np.empty(count, dtype=np.uint32), np.empty(count, dtype=np.float32)
    last_column, last_row = single(image.width - 1), single(image.height - 1)
    cx, cy, away = single(image.cx + 0.5), single(image.cy + 0.5), single(distance)
    for n in range(count):
        across, down = points[0, n], points[1, n]
        x = rotation[0, 0] * across + rotation[1, 0] * down + rotation[2, 0] * away
        y = rotation[0, 1] * across + rotation[1, 1] * down + rotation[2, 1] * away
        z = rotation[0, 2] * across + rotation[1, 2] * down + rotation[2, 2] * away
        per_z = single(1) / (z if z > single(1e-3) else single(1e-3))
        column = within(cx + single(FOCAL) * x * per_z, single(0), last_column)
        row = within(cy + single(FOCAL) * y * per_z, single(0), last_row)
        indices[n] = np.int32(row) * np.int32(image.width) + np.int32(column)
        steps[n] = away * per_z * single(0.001 / CODE_STEP)
    depths, pixels, sources = np.empty(count, dtype=np.int32), image.pixels, image.sources
    if len(sources):  # in loops of their own, so that many waits for the frame overlap
        for n in range(count):
            depths[n] = sources[indices[n]]
        for n in range(count):
            indices[n] = pixels[np.uint32(max(depths[n], 0))]
        for n in range(count):
            depths[n] = marked(depths[n], int32(indices[n]))
    else:
        for n in range(count):
            depths[n] = pixels[indices[n]]
    codes, zero = np.empty(count, dtype=np.uint8), single(CHEST_CODE + 0.5 - distance / CODE_STEP)
    for n in range(count):
        code = within(single(depths[n]) * steps[n] + zero, single(1), single(EMPTY))
        code = single(EMPTY) if depths[n] == HOLE else code
        codes[n] = np.int32(single(UNSEEN) if depths[n] == OUTSIDE else code)
    return codes


@kernel
def encode_coarse_patch(summary: np.ndarray, codes: np.ndarray, inputs: np.ndarray) -> None:
    """Fill `inputs` `(PREFILTER_SIZE,)` from a summary and the codes at `COARSE_PATCH`."""
    for n in range(SUMMARY_SIZE):
        inputs[n] = summary[n]
    for n in range(len(codes)):
        row = _channel_row(codes[n], CHEST_CODE)
        inputs[SUMMARY_SIZE + 2 * n] = CHANNELS[row, 0] - CHANNELS[row, 3]
        inputs[SUMMARY_SIZE + 2 * n + 1] = CHANNELS[row, 3]


@kernel
def glimpse_points(joints: np.ndarray, inverse_distance: float, spacing: float) -> np.ndarray:
    """`(2, joints * POINTS)`, for `joints` `(20, 3)` in a view, `spacing` metres apart.

    `inverse_distance` is 1 / the chest's metres from the camera.
    """
    points = np.empty((2, JOINT_COUNT * POINTS), dtype=np.float32)
    for joint in range(JOINT_COUNT):
        shrink = 1 / max(1 + joints[joint, 2] * inverse_distance, 0.2)
        across, down = np.float32(joints[joint, 0] * shrink), np.float32(joints[joint, 1] * shrink)
        step = np.float32(spacing * shrink)
        for n in range(POINTS):
            points[0, joint * POINTS + n] = across + SIGNS[joint] * step * PATTERN[0, n]
            points[1, joint * POINTS + n] = down + step * PATTERN[1, n]
    return points


@kernel
def encode_glimpses(
    codes: np.ndarray,
    joints: np.ndarray,
    modes: np.ndarray,
    inverse_distance: float,
    inputs: np.ndarray,
) -> None:
    """Fill `inputs` `(joints, GLIMPSE_SIZE or more)` with each token's input, from its joint.

    That is the `codes` at its `glimpse_points`, where the other joints and its own modes lie from
    it, and where it is. Vectors are squashed, so that a long one does not drown the short ones.
    """
    single = np.float32
    rows, gaps = np.empty(POINTS, np.uint32), np.zeros((3, _PADDED_JOINTS), single)
    places = np.zeros((3, _PADDED_JOINTS), single)
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            places[axis, joint] = joints[joint, axis]
    for joint in range(JOINT_COUNT):
        own, sign = inputs[joint], SIGNS[joint]
        x, y, z = joints[joint, 0], joints[joint, 1], joints[joint, 2]
        level = int32(within(single(z / CODE_STEP + CHEST_CODE + 0.5), single(0), single(EMPTY)))
        for n in range(POINTS):
            rows[n] = _channel_row(item(codes, joint * POINTS + n), level)
        for n in range(POINTS):
            store(own, 4 * n, _load_channels(CHANNELS, 4 * int64(rows[n])))
        for n in range(0, _PADDED_JOINTS, LANES):
            dx, dy = load(places, n) - x, load(places, _PADDED_JOINTS + n) - y
            dz = load(places, 2 * _PADDED_JOINTS + n) - z
            scale = (zeros_like(dx) + 2.5) / (sqrt(dx * dx + dy * dy + dz * dz) + 1)
            store(gaps, n, dx * scale * sign)
            store(gaps, _PADDED_JOINTS + n, dy * scale)
            store(gaps, 2 * _PADDED_JOINTS + n, dz * scale)
        for n in range(JOINT_COUNT):
            for axis in range(3):
                other = np.uint32(OTHER_JOINTS[joint, n])
                own[np.uint32(_OTHERS_AT + 3 * n + axis)] = gaps[axis, other]
        for n in range(MODES):
            density = modes[joint, n, WEIGHT]
            dx, dy, dz = modes[joint, n, 0] - x, modes[joint, n, 1] - y, modes[joint, n, 2] - z
            scale = single(6 * (density > 0)) / (
                single(1) + single(3) * np.sqrt(dx * dx + dy * dy + dz * dz)
            )
            at = _MODES_AT + 4 * n
            own[at], own[at + 1], own[at + 2] = scale * sign * dx, scale * dy, scale * dz
            own[at + 3] = density
        own[_OWN_AT], own[_OWN_AT + 1], own[_OWN_AT + 2] = sign * x, y, z
        own[_OWN_AT + 3] = 2 * inverse_distance


@inline
def _channel_row(code: int, level: int) -> np.uint32:
    """Beyond the frame reads as in front, and a hole as far behind."""
    row = int32(2 * EMPTY) if code == EMPTY else int32(int32(code) - level + EMPTY)
    return np.uint32(0 if code == UNSEEN else row)


@inline
def within(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    """NaN gives `low`, so that no weights can send an index astray."""
    value = value if value > low else low
    return value if value < high else high

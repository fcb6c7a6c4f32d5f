"""What a camera sees around a person, and how far a body's skin is from it.

Each disagreement is a row of a least-squares problem: some point of the body should move by so
many metres in some direction. Readings draw the nearest skin onto themselves, and the body's rim is
drawn to the outline of the empty space around it.
"""

from typing import NamedTuple

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.kinematics.armature import PARENTS
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS

OUTSIDE, HOLE = 0, 65535
"""In a patch: beyond the frame, which reads as very near, and no reading, as very far."""
ANCHOR, AT, ALONG, BY_HALO, MISS, WEIGHT, COLUMNS = 0, 1, 4, 7, 8, 9, 10
"""A row's columns: which joint or sample, where it is, a unit vector, the metres along that for
each unit of halo, how far along it the point is from where it should be, and the weight."""

_PIXEL = 0.015  # metres: about the size of a patch's pixels
_MARGIN = 0.3  # metres of a patch around the joints
_LEAST_NOISE, _SIDEWAYS = 0.004, 0.3
"""The metres by which any reading may miss the skin, and the share of the noise that is added."""
_OUTLIER, _REACH = 2.5, 0.055
"""Deviations from a sample's plane, and metres from its centre, at which a reading counts a
quarter. Higher mends larger errors, and is swayed by loose clothes and furniture."""
_READING_WEIGHT, _RIM_WEIGHT = 0.55, 0.2
"""They are below 1 since neighbours err alike. Higher fits the folds of clothes."""
_CLEAR = 0.07  # metres behind the skin from which a reading shows empty space, besides noise
_RIM = 0.35  # the sine of the angle within which skin is seen edge-on
_OUTLINE_REACH = 0.12  # metres from which the outline draws a rim in
_BLURRED_RIM = 40.0  # what each metre of noise adds to a rim's weight, since it blurs depth more
_IN_FRONT = 1.5  # how much sooner a reading before the skin is an outlier, as it may be cloth
_BESIDE, _LEVEL = 0.048, 0.05
"""A reading is a stray from so many metres off its sample, besides noise, unless so far behind."""
_STRAYS, _FEW = 0.08, 5.0
"""A segment counts half if it has so many strays for each other reading, with so many added. Higher
fits limbs that are farther off, and draws legs to a skirt."""
_FROM_PARENT, _FROM_CHILD = 0.4, 0.2  # what its neighbours' readings count in that
_BONES = np.array(BONES)
_RADII = np.array([0.12 if JOINTS[end] in ("chest", "neck") else 0.05 for _, end in BONES])


class Patch(NamedTuple):
    """The part of a frame around one person, as from a pinhole camera."""

    depth: np.ndarray  # uint16 millimetres, `OUTSIDE` or `HOLE`
    focal: float
    cx: float
    cy: float
    pose: np.ndarray  # (4, 4) from the camera's axes to the body's


@kernel
def cut_patch(
    millimetres: np.ndarray,
    sources: np.ndarray,
    lens: tuple[float, float, float],
    joints: np.ndarray,
) -> tuple[np.ndarray, float, float, float]:
    """A `Patch` but for its pose, around `(n, 3)` joints in the camera's axes.

    Args:
        sources: For each pixel of a pinhole camera, its index in the flat `millimetres`, or -1.
        lens: That camera's focal length and principal point.
    """
    (focal, cx, cy), (height, width) = lens, sources.shape
    left, right, top, bottom, nearest = np.inf, -np.inf, np.inf, -np.inf, np.inf
    for joint in range(len(joints)):
        x, y, z = joints[joint, 0], joints[joint, 1], joints[joint, 2]
        if z > 0.1:
            left, right = min(left, (x - _MARGIN) / z), max(right, (x + _MARGIN) / z)
            top, bottom = min(top, (y - _MARGIN) / z), max(bottom, (y + _MARGIN) / z)
            nearest = min(nearest, z)
    if nearest == np.inf:
        return np.zeros((0, 0), np.uint16), focal, cx, cy
    step = max(int(_PIXEL * focal / max(nearest, 0.5) + 0.3), 1)
    column, row = max(int(cx + focal * left), 0), max(int(cy + focal * top), 0)
    columns = max(min(int(cx + focal * right), width - 1) - column + step, 0) // step
    rows = max(min(int(cy + focal * bottom), height - 1) - row + step, 0) // step
    depth = np.empty((rows, columns), np.uint16)
    for v in range(rows):
        own = sources[row + v * step]
        for u in range(columns):
            source = own[np.uint32(column + u * step)]
            reading = millimetres[np.uint32(max(source, 0))]
            depth[v, u] = OUTSIDE if source < 0 else reading if reading else HOLE
    return depth, focal / step, (cx - column) / step, (cy - row) / step


@kernel
def readings_near(
    patch: Patch, skeletons: np.ndarray, floor: np.ndarray, spacing: float, reach: float
) -> np.ndarray:
    """`(3, n)` points in the camera's axes, which are within `reach` of the first skeleton.

    Args:
        skeletons: `(people, 20, 3)` in the same axes. A point goes to the nearest.
        floor: `(4,)`: a plane that is positive at the points to keep.
        spacing: Metres between the points.
    """
    depth, near, far = patch.depth, np.inf, -np.inf
    for joint in range(JOINT_COUNT):
        near, far = min(near, skeletons[0, joint, 2]), max(far, skeletons[0, joint, 2])
    step = max(spacing * patch.focal / max((near + far) / 2, 0.3), 1.0)
    rows, columns = int(depth.shape[0] / step), int(depth.shape[1] / step)
    points, count = np.empty((3, rows * columns + 1), np.float32), 0
    for row in range(rows):
        for column in range(columns):
            v, u = int(row * step), int((column + 0.5 * (row % 2)) * step)
            z = depth[v, u] / 1000
            x, y = (u - patch.cx) * z / patch.focal, (v - patch.cy) * z / patch.focal
            points[0, count], points[1, count], points[2, count] = x, y, z
            is_above = floor[0] * x + floor[1] * y + floor[2] * z + floor[3] > 0
            count += is_above and max(near - reach - 0.1, 0.0) < z < min(far + reach, 60.0)
    gaps = np.empty((2, count), np.float32)  # to the first skeleton, and to any other
    for n in range(count):
        gaps[0, n], gaps[1, n] = np.inf, reach
    for person in range(len(skeletons)):
        for bone in range(len(_BONES)):
            start, end = skeletons[person, _BONES[bone, 0]], skeletons[person, _BONES[bone, 1]]
            _approach(points, start, end, np.float32(_RADII[bone]), gaps[min(person, 1)])
    kept = 0
    for n in range(count):
        kept += gaps[0, n] < gaps[1, n]
    own, kept = np.empty((3, kept), np.float32), 0
    for n in range(count):
        if gaps[0, n] < gaps[1, n]:
            own[0, kept], own[1, kept], own[2, kept] = points[0, n], points[1, n], points[2, n]
            kept += 1
    return own


@inline
def _approach(
    points: np.ndarray, start: np.ndarray, end: np.ndarray, radius: np.float32, gaps: np.ndarray
) -> None:
    """Lower `gaps` to each point's distance from a capsule."""
    ax, ay, az = np.float32(start[0]), np.float32(start[1]), np.float32(start[2])
    bx, by, bz = np.float32(end[0]) - ax, np.float32(end[1]) - ay, np.float32(end[2]) - az
    zero, one = np.float32(0), np.float32(1)
    scale = one / (bx * bx + by * by + bz * bz + np.float32(1e-9))
    for n in range(len(gaps)):
        x, y, z = points[0, n] - ax, points[1, n] - ay, points[2, n] - az
        along = min(max((x * bx + y * by + z * bz) * scale, zero), one)
        x, y, z = x - along * bx, y - along * by, z - along * bz
        gap = np.sqrt(x * x + y * y + z * z) - radius
        gaps[n] = gap if gap < gaps[n] else gaps[n]


@kernel
def sample_skin(vertices: np.ndarray, faces: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """`(faces, 6)`: each one's centre and normal, in the axes of a camera with that `pose`."""
    samples, own = np.empty((len(faces), 6), np.float32), np.empty((len(vertices), 3))
    for n in range(len(vertices)):
        x, y = vertices[n, 0] - pose[0, 3], vertices[n, 1] - pose[1, 3]
        z = vertices[n, 2] - pose[2, 3]
        for axis in range(3):
            own[n, axis] = pose[0, axis] * x + pose[1, axis] * y + pose[2, axis] * z
    for n in range(len(faces)):
        a, b, c = np.uint32(faces[n, 0]), np.uint32(faces[n, 1]), np.uint32(faces[n, 2])
        ux, uy, uz = own[b, 0] - own[a, 0], own[b, 1] - own[a, 1], own[b, 2] - own[a, 2]
        vx, vy, vz = own[c, 0] - own[a, 0], own[c, 1] - own[a, 1], own[c, 2] - own[a, 2]
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = 1 / np.sqrt(x * x + y * y + z * z + 1e-20)
        samples[n, 3], samples[n, 4], samples[n, 5] = x * scale, y * scale, z * scale
        for axis in range(3):
            samples[n, axis] = (own[a, axis] + own[b, axis] + own[c, axis]) / 3
    return samples


@inline
def _depth_at(depth: np.ndarray, column: float, row: float) -> float:
    is_inside = 0 <= row + 0.5 < depth.shape[0] and 0 <= column + 0.5 < depth.shape[1]
    return depth[np.uint32(row + 0.5), np.uint32(column + 0.5)] / 1000 if is_inside else 0.0


@kernel
def nearest_samples(
    patch: Patch, samples: np.ndarray, points: np.ndarray, hidden: float, squash: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `(3, n)` points, the nearest sample that the camera could see, or -1.

    The square of the metres to it comes second.

    Args:
        hidden: Metres behind a reading at which a sample is hidden by it.
        squash: What a metre along the line of sight counts as, since noise lies that way.
    """
    count, depth = points.shape[1], patch.depth
    nearest, least = np.empty(count, np.int32), np.empty(count, np.float32)
    xs, ys = np.empty(count, np.float32), np.empty(count, np.float32)
    zs, distance = np.empty(count, np.float32), 0.0
    for n in range(count):
        distance += points[2, n] / count
    for n in range(count):
        xs[n], ys[n] = (
            distance * points[0, n] / points[2, n],
            distance * points[1, n] / points[2, n],
        )
        zs[n], nearest[n], least[n] = squash * points[2, n], -1, np.inf
    for index in range(len(samples)):
        x, y, z = samples[index, 0], samples[index, 1], samples[index, 2]
        if z < 0.1 or x * samples[index, 3] + y * samples[index, 4] + z * samples[index, 5] > 0:
            continue
        reading = _depth_at(depth, patch.cx + patch.focal * x / z, patch.cy + patch.focal * y / z)
        if 0 < reading < z - hidden:
            continue
        sx, sy = np.float32(distance * x / z), np.float32(distance * y / z)
        sz, own = np.float32(squash * z), np.int32(index)
        for n in range(count):
            dx, dy, dz = xs[n] - sx, ys[n] - sy, zs[n] - sz
            square = dx * dx + dy * dy + dz * dz
            is_nearer = square < least[n]
            nearest[n] = own if is_nearer else nearest[n]
            least[n] = square if is_nearer else least[n]
    return nearest, least


@kernel
def segment_trust(
    samples: np.ndarray,
    points: np.ndarray,
    matches: tuple[np.ndarray, np.ndarray],
    segments: np.ndarray,
    noise: float,
) -> np.ndarray:
    """For each segment, from 0 to 1: whether the surface that it lies at is shaped like it.

    One that goes on beside the segment is a skirt, a cover or a filled hole.

    Args:
        segments: That of each sample.
    """
    (nearest, squares), counts = matches, np.zeros((2, len(PARENTS)))
    for n in range(len(nearest)):
        index = nearest[n]
        if index >= 0 and points[2, n] < samples[index, 2] + _LEVEL:
            counts[int(squares[n] > (_BESIDE + _SIDEWAYS * noise) ** 2), segments[index]] += 1
    trust, pooled = np.empty(len(PARENTS)), counts.copy()
    for segment in range(1, len(PARENTS)):
        for kind in range(2):
            pooled[kind, segment] += _FROM_PARENT * counts[kind, PARENTS[segment]]
            pooled[kind, PARENTS[segment]] += _FROM_CHILD * counts[kind, segment]
    for segment in range(len(PARENTS)):
        strays = pooled[1, segment] / (pooled[0, segment] + _FEW)
        trust[segment] = 1 / (1 + (strays / _STRAYS) ** 4)
    return trust


@kernel
def surface_rows(
    patch: Patch,
    samples: np.ndarray,
    points: np.ndarray,
    matches: tuple[np.ndarray, np.ndarray],
    halo: float,
    noise: float,
    slack: float,
    trust: np.ndarray,
    is_foot: np.ndarray,
) -> tuple[np.ndarray, float]:
    """The rows for one camera, and a new estimate of its `noise`.

    Args:
        matches: From `nearest_samples`.
        halo: Metres by which the camera fattens outlines.
        noise: Metres by which readings stray from the skin along the line of sight.
        slack: Metres by which the body may still be off. More takes in readings from farther.
        trust: For each sample, a factor for its weights.
        is_foot: For each too. A hole is no outline there, as feet get cut out with the floor.
    """
    (nearest, squares), depth, pose = matches, patch.depth, patch.pose
    sums, spread, facing = np.zeros((len(samples), 5)), 3 * noise, 3.0
    sideways = _LEAST_NOISE**2 + (_SIDEWAYS * noise) ** 2
    for n in range(len(nearest)):
        index = nearest[n]
        if index < 0:
            continue
        x, y, z, miss, slant = samples[index, 0], samples[index, 1], samples[index, 2], 0.0, 0.0
        for axis in range(3):
            miss += samples[index, 3 + axis] * (samples[index, axis] - points[axis, n])
            slant += samples[index, 3 + axis] * samples[index, axis]
        head_on = min(slant * slant / (x * x + y * y + z * z), 1.0)
        miss += halo * np.sqrt(1 - head_on)
        variance = sideways + noise * noise * head_on
        excess = miss * miss / (_OUTLIER**2 * variance + slack * slack)
        excess *= _IN_FRONT if miss < 0 else 1.0
        excess += (squares[n] / (_REACH + slack) ** 2) ** 2
        weight = trust[index] * _READING_WEIGHT / (variance * (1 + excess) ** 2)
        sums[index, 3] += weight * miss
        sums[index, 4] += weight
        for axis in range(3):
            sums[index, axis] += weight * points[axis, n]
        if head_on > 0.5 and squares[n] < 0.06**2:
            spread, facing = spread + 1.25 * min(abs(miss), 3 * noise), facing + 1

    rows, count, clear = np.empty((2 * len(samples), COLUMNS), np.float32), 0, _CLEAR + 2 * noise
    for index in range(len(samples)):
        x, y, z = samples[index, 0], samples[index, 1], samples[index, 2]
        nx, ny, nz = samples[index, 3], samples[index, 4], samples[index, 5]
        slant = (nx * x + ny * y + nz * z) / np.sqrt(x * x + y * y + z * z)
        weight = sums[index, 4]
        if weight > 0:
            at = sums[index, 0] / weight, sums[index, 1] / weight, sums[index, 2] / weight
            _place(rows[count], index, pose, at, (nx, ny, nz))
            rows[count, BY_HALO] = np.sqrt(max(1 - slant * slant, 0.0))
            rows[count, MISS], rows[count, WEIGHT] = sums[index, 3] / weight, weight
            count += 1
        if abs(slant) > _RIM or z < 0.1:
            continue
        # Outwards in the image, at right angles to the line of sight.
        out_x, out_y, pixel = nx - slant * x / z, ny - slant * y / z, z / patch.focal
        length = np.sqrt(out_x * out_x + out_y * out_y) + 1e-9
        out_x, out_y = out_x / length, out_y / length
        column, row = patch.cx + (x + halo * out_x) / pixel, patch.cy + (y + halo * out_y) / pixel
        miss = pixel * _beyond_outline(
            depth, column, row, out_x, out_y, z, clear, int(_OUTLINE_REACH / pixel), is_foot[index]
        )
        if not np.isnan(miss):
            along = out_x, out_y, -(out_x * x + out_y * y) / z
            _place(rows[count], index, pose, (1.0 * x, 1.0 * y, 1.0 * z), along)
            variance = sideways + pixel * pixel / 4
            excess = miss * miss / (_OUTLIER**2 * variance + slack * slack)
            rows[count, BY_HALO], rows[count, MISS] = 1, miss
            weight = trust[index] * _RIM_WEIGHT * (1 + _BLURRED_RIM * noise)
            rows[count, WEIGHT] = weight / (variance * (1 + excess))
            count += 1
    return rows[:count], max(spread / facing, _LEAST_NOISE)


@inline
def _beyond_outline(
    depth: np.ndarray,
    column: float,
    row: float,
    out_x: float,
    out_y: float,
    z: float,
    clear: float,
    most: int,
    shuns_holes: bool,
) -> float:
    """Pixels by which a point at depth `z` sticks out into empty space, or NaN if none is near.

    A reading is empty space if it is `clear` metres farther. One as much nearer hides the outline.
    """
    first = _depth_at(depth, column, row)
    is_out = first > z + clear
    way = -1 if is_out else 1
    for step in range(0, (most if is_out else most // 3) + 1):
        reading = _depth_at(depth, column + way * step * out_x, row + way * step * out_y)
        if not is_out and reading < z - clear - 0.05:
            break
        if (reading > z + clear) != is_out:
            is_doubtful = shuns_holes and max(first, reading) >= HOLE / 1000 - 1
            return -way * (step - 0.5) if reading > 0 and not is_doubtful else np.nan
    return np.nan


@inline
def _place(
    row: np.ndarray,
    sample: int,
    pose: np.ndarray,
    at: tuple[float, float, float],
    along: tuple[float, float, float],
) -> None:
    row[ANCHOR] = JOINT_COUNT + sample
    for i in range(3):
        row[AT + i] = pose[i, 0] * at[0] + pose[i, 1] * at[1] + pose[i, 2] * at[2] + pose[i, 3]
        row[ALONG + i] = pose[i, 0] * along[0] + pose[i, 1] * along[1] + pose[i, 2] * along[2]

"""Find the unit and the axes of skeletons in a file that does not state them.

The unit shows in the length of a leg, handedness in the way that knees bend, and the axes in which
way is up and where the body is. A camera sees only what is in front of it, and a world has its
floor at 0. Where two readings both fit, the user has to say which is meant.
"""

import math
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np

from bonecast.kinematics.kinect import KinectLayout
from bonecast.scene import anatomy
from bonecast.scene.scene import Space
from bonecast.scene.skeleton import JOINTS
from bonecast.system.errors import BonecastError

Layout = Literal["camera", "world", "z_up", "v1", "v2", "azure"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)

# Metres in each unit, and the shortest leg in metres, which for centimetres rules out inches.
_UNITS = {1.0: 0.3, 0.01: 0.45, 0.001: 0.3}
_LONGEST_LEG = 1.5
_ADULT_LEG = 1.6  # trunks, at least
_NECK = JOINTS.index("neck")
_IN_VIEW = 0.3  # metres in front of a camera, nearer than which it measures nothing
_ON_FLOOR = 0.2  # metres between the floor and the lowest joint of somebody on it
_LYING = 0.6  # metres between the floor and the highest joint of somebody who lies on it


class Axes(NamedTuple):
    """A point `p` in the file is `matrix @ p` in `space`."""

    matrix: np.ndarray
    space: Space


_CAMERA, _WORLD = Axes(np.eye(3), "camera"), Axes(np.eye(3), "world")
_KINECT = Axes(np.diag([-1.0, -1, 1]), "camera")
_LEFT_HANDED_CAMERA = Axes(np.diag([1.0, -1, 1]), "camera")
_LEFT_HANDED_WORLD = Axes(np.diag([1.0, 1, -1]), "world")
_AXES: dict[Layout, Axes] = {
    "camera": _CAMERA,
    "world": _WORLD,
    "z_up": Axes(np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]), "world"),
    "v1": _KINECT,
    "v2": _KINECT,
    "azure": _CAMERA,
}


def checked_layout(layout: str | None) -> Layout | None:
    if layout is not None and layout not in LAYOUTS:
        raise BonecastError(f"`layout` is {layout!r}; give one of {', '.join(LAYOUTS)}")
    return None if layout is None else LAYOUTS[LAYOUTS.index(layout)]


def without_zeros(poses: np.ndarray) -> np.ndarray:
    """`(n, 20, 3)` in any unit, with NaN for joints at the origin, unless only the pelvis is."""
    zero = np.asarray(~poses.any(axis=2))
    zero[:, 0] &= zero[:, 1:].any(axis=1)
    return np.where(zero[..., None], np.nan, poses)


def find_axes(
    poses: np.ndarray, path: Path, layout: Layout | None, usual: Space, kinect: KinectLayout | None
) -> Axes:
    """The way from a file's numbers to metres in one of our spaces.

    Args:
        poses: `(n, 20, 3)` from the file, in the order of `JOINTS`.
        layout: The axes that the user gives, if any.
        usual: The space that the file's format usually has.
        kinect: The tracker whose joint names or order the file has, if any.
    """
    poses = without_zeros(poses)
    if math.isnan(leg := anatomy.leg_length(poses)):
        matrix, space = _AXES[layout or kinect or ("world" if usual == "world" else "camera")]
        return Axes(matrix * (0.001 if (layout or kinect) == "azure" else 1), space)
    units = [unit for unit, least in _UNITS.items() if least <= leg * unit <= _LONGEST_LEG]
    if not units:
        raise BonecastError(
            f"{path}: a leg is {leg:.3g} long; give metres, centimetres or millimetres"
        )
    matrix, space = _AXES[layout] if layout else _inferred(poses * units[0], path, usual, kinect)
    return Axes(matrix * units[0], space)


def _inferred(poses: np.ndarray, path: Path, usual: Space, kinect: KinectLayout | None) -> Axes:
    _, bottom, nearest = map(anatomy.median, np.fmin.reduce(poses, axis=1).T)
    _, top, farthest = map(anatomy.median, np.fmax.reduce(poses, axis=1).T)
    in_view, behind, on_floor = nearest > _IN_VIEW, farthest < 0, abs(bottom) < _ON_FLOOR
    y_up, y_down = (anatomy.is_upright_along(poses, (0, y, 0)) for y in (1, -1))

    if anatomy.is_mirror_image(poses):
        if y_up:
            return _LEFT_HANDED_CAMERA if in_view else _LEFT_HANDED_WORLD
        raise BonecastError(
            f"{path}: knees and toes point backwards, so an axis is mirrored or left and right "
            "are swapped; mend that, or give `layout` to take the joints as they are"
        )
    if in_view and kinect in ("v1", "v2"):  # these two cannot track somebody who is upside down
        return _CAMERA if y_down else _KINECT
    if y_down:
        return _WORLD if not in_view and on_floor and (behind or usual == "world") else _CAMERA
    if y_up and not in_view:
        return _WORLD
    if not y_up and abs(nearest) < _ON_FLOOR and anatomy.is_upright_along(poses, (0, 0, 1)):
        if not (on_floor and top < _LYING):
            return _AXES["z_up"]
        raise BonecastError(
            f"{path}: either z is up, or y is and the person lies on the floor; "
            "give `layout=z_up` or `layout=world`"
        )
    if behind or (usual == "world" and (on_floor or not in_view)):
        return _WORLD
    if y_up or on_floor:
        doubt = "is upside down" if y_up else "lies level with the camera"
        raise BonecastError(
            f"{path}: either y is up, or it is down and the person {doubt}; "
            "give `layout=world` for y up or `layout=camera` for y down"
        )
    return _CAMERA


def find_bvh_unit(poses: np.ndarray, path: Path, given: float | None) -> float:
    """The metres in a BVH file's unit, which is as often the inch as anything metric."""
    leg = anatomy.leg_length(poses)
    trunk = anatomy.median(np.linalg.norm(poses[:, _NECK] - poses[:, 0], axis=1))
    # An adult's leg in inches is a toddler's in centimetres, but a toddler's trunk is longer.
    units = _UNITS | ({0.0254: 0.6} if leg > _ADULT_LEG * trunk else {})
    units = {given: _UNITS[1.0]} if given else units
    for unit, least in units.items():
        if least <= leg * unit <= _LONGEST_LEG:
            return unit
    fault = (
        f"would be {leg * given:.3g} m long" if given else f"is {leg:.3g} long, in no known unit"
    )
    raise BonecastError(f"{path}: a leg {fault}; give `bvh_unit`, the metres in the file's unit")


def find_bvh_axes(poses: np.ndarray, rest: np.ndarray, path: Path) -> np.ndarray:
    """`(3, 3)` to world space, for metres from a program that has y up, as is usual, or z.

    Args:
        rest: `(1, 20, 3)`, the pose in which every angle is 0.
    """

    def evidence(axis: int) -> float:
        up, heights = np.eye(3)[axis], poses[..., axis]
        on_floor = abs(anatomy.median(heights.min(axis=1))) < _ON_FLOOR
        stands = anatomy.is_upright_along(poses, up) * (4 if on_floor else 1)
        lies = 2 * (on_floor and anatomy.median(heights.max(axis=1)) < _LYING)
        return stands + lies + 2 * anatomy.is_upright_along(rest, up)

    if abs(lead := evidence(1) + 1.5 - evidence(2)) < 1:
        raise BonecastError(
            f"{path}: either y is up or z is, and the person lies down; "
            "give `layout=world` for y or `layout=z_up`"
        )
    turn = _AXES["world" if lead > 0 else "z_up"].matrix
    return _LEFT_HANDED_WORLD.matrix @ turn if anatomy.is_mirror_image(poses) else turn

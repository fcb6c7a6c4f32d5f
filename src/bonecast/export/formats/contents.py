"""What the reader of any one format hands on, before units, axes and times are settled."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.export.formats.axes import Layout
from bonecast.kinematics.kinect import KINECTS, KinectLayout
from bonecast.kinematics.layouts import LAYOUTS, Reading
from bonecast.scene.body import Body, SavedMotion
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINTS
from bonecast.scene.table import JOINT_NUMBERS
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

UNUSED = -1
"""The number of a Kinect's joint that is none of ours."""
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}


class Hints(NamedTuple):
    """What the user says of a file that does not say it itself. See `SavedTracks`."""

    layout: Layout | None = None
    fps: float | None = None
    bvh_unit: float | None = None


@dataclass(frozen=True, kw_only=True)
class Contents:
    """One opened file.

    Attributes:
        scenes: Starts over, and gives joints in the order of `JOINTS` with the file's own numbers.
        usual_space: If the file does not state its axes, those that its format usually has.
        kinect: The tracker whose joint names or order the file has, if any.
        sample: `(n, 20, 3)` poses from all through the file, if those are cheap to get.
        has_times: False if the reader made the times, so that they need no check.
    """

    scenes: Callable[[], Iterator[Scene]]
    about: About = field(default_factory=About)
    usual_space: Space | None = None
    kinect: KinectLayout | None = None
    sample: np.ndarray | None = None
    has_times: bool = True


def scene_of(
    index: int, time: float, poses: Mapping[int, np.ndarray], space: Space = "camera"
) -> Scene:
    """From each person's `(20, 3)` positions alone. Joints that are not NaN count as seen."""
    bodies = []
    for person, pose in poses.items():
        seen = np.isfinite(pose).all(axis=1)
        positions, confidence = np.where(seen[:, None], pose, np.nan), np.where(seen, 1.0, np.nan)
        bodies.append(
            Body(
                id=person,
                positions=positions,
                confidence=confidence,
                seen=seen,
                motion=SavedMotion(),
            )
        )
    return Scene(index=index, time=time, bodies=bodies, space=space)


def _lower(*layouts: str) -> dict[str, str]:
    return {name.lower(): point for one in layouts for name, point in LAYOUTS[one].items()}


# For each lower-case name, its point. v1 and v2 have the same axes, and agree on every name that
# they share. Of layouts that know as many of a file's names, the earlier counts.
_NAMINGS: dict[str | None, Mapping[str, str]] = {
    None: {name: JOINTS[joint] for name, joint in JOINT_NUMBERS.items()},
    "v2": _lower("v1", "v2"),
    **{name: _lower(name) for name in LAYOUTS if name not in ("v1", "v2")},
}


def _naming(names: Iterable[str], among: Iterable[str | None]) -> str | None:
    given = set(names)
    return max(among, key=lambda layout: len(given & _NAMINGS[layout].keys()))


def kinect_of(layout: str | None) -> KinectLayout | None:
    return next((kinect for kinect in KINECTS if kinect == layout), None)


def naming_of(names: Iterable[str]) -> tuple[KinectLayout | None, Mapping[str, int]]:
    """The Kinect that these lower-case names come from, if any, and each name's joint number."""
    layout = _naming(names, (None, "v2", "azure"))
    points = _NAMINGS[layout].items()
    return kinect_of(layout), {name: JOINT_NUMBERS.get(point, UNUSED) for name, point in points}


def find_markers(labels: Sequence[str], path: Path) -> tuple[KinectLayout | None, Reading]:
    """The same for a marker file in any layout, with the way from its markers to our joints."""
    names = [label.rpartition(":")[2].strip().lower() for label in labels]  # as in "Subject:head"
    # A laboratory may call a marker on the skin "LKnee" too, but it sticks none on the nose.
    among = [k for k in _NAMINGS if "nose" in names or "lknee" not in _NAMINGS[k]]
    layout = _naming(names, among)
    reading = Reading(points := [_NAMINGS[layout].get(name) for name in names])
    if any(points.count(points[at]) > 1 for at in reading.used):
        raise BonecastError(f"{path} has two markers for one joint; rename or delete one")
    if not (named := [label for label in labels if label]):
        raise BonecastError(f"{path} has no named markers; give a file with a skeleton's joints")
    if len(reading.rows) <= len(JOINTS) // 4:  # a laboratory's set may have a "head" or "neck" too
        raise BonecastError(
            f"{path} has markers such as {', '.join(named[:3])[:60]!r}, not joints; give them the "
            "names in bonecast.JOINTS, or a Kinect's, COCO's, Halpe's, OpenPose's, MediaPipe's or "
            "SMPL's"
        )
    return kinect_of(layout), reading


def marker_scene(index: int, time: float, reading: Reading, points: np.ndarray) -> Scene:
    """From one person's `(n, 3)` points. A joint that others stand in for is not `seen`."""
    pose = reading.poses(points)
    scene = scene_of(index, time, {} if np.isnan(pose).all() else {0: pose})
    is_given = np.isin(np.arange(len(JOINTS)), list(reading.rows))
    return scene.replace(bodies=[replace(body, seen=body.seen & is_given) for body in scene.bodies])

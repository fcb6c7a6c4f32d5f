"""What the reader of any one format hands on, before units, axes and times are settled."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.export.formats.axes import Layout
from bonecast.kinematics.kinect import KINECT_JOINTS, KINECT_ROWS, KinectLayout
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


def _numbers(layout: KinectLayout) -> dict[str, int]:
    ours = {row: joint for joint, row in enumerate(KINECT_ROWS[layout])}
    return {name.lower(): ours.get(row, UNUSED) for row, name in enumerate(KINECT_JOINTS[layout])}


# v1 and v2 have the same axes, and agree on every name that they share.
_NAMINGS: dict[KinectLayout | None, Mapping[str, int]] = {
    None: JOINT_NUMBERS,
    "v2": _numbers("v1") | _numbers("v2"),
    "azure": _numbers("azure"),
}


def naming_of(names: Iterable[str]) -> tuple[KinectLayout | None, Mapping[str, int]]:
    """The Kinect that these lower-case names come from, if any, and each name's joint number."""
    given = set(names)
    return max(_NAMINGS.items(), key=lambda naming: len(given & naming[1].keys()))


def find_markers(labels: Sequence[str], path: Path) -> tuple[KinectLayout | None, dict[int, int]]:
    """The same for a marker file: for each joint that it has, the marker's place in `labels`."""
    names = [label.rpartition(":")[2].strip().lower() for label in labels]  # as in "Subject:head"
    kinect, numbers = naming_of(names)
    found = [(numbers[name], at) for at, name in enumerate(names) if numbers.get(name, UNUSED) >= 0]
    places = dict(found)
    if len(places) < len(found):
        raise BonecastError(f"{path} has two markers for one joint; rename or delete one")
    if not (named := [label for label in labels if label]):
        raise BonecastError(f"{path} has no named markers; give a file with a skeleton's joints")
    if len(places) <= len(JOINTS) // 4:  # a laboratory's set may have a "head" or "neck" too
        raise BonecastError(
            f"{path} has markers such as {', '.join(named[:3])[:60]!r}, not joints; "
            "give them the names in bonecast.JOINTS, or a Kinect's"
        )
    return kinect, places


def marker_scene(index: int, time: float, places: Mapping[int, int], points: np.ndarray) -> Scene:
    """From the `(n, 3)` points of the markers that `find_markers` gave, in its order."""
    pose = np.full((len(JOINTS), 3), np.nan)
    pose[list(places)] = points
    return scene_of(index, time, {} if np.isnan(pose).all() else {0: pose})

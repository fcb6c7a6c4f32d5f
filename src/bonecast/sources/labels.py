"""A clip's optional labels: true joint positions, body parts, and the number of people."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import CHEST, JOINT_COUNT, JOINTS, PART_COUNT
from bonecast.scene.table import JOINT_NUMBERS, read_rows
from bonecast.sources.text_files import read_object
from bonecast.system.errors import BonecastError

JOINTS_FILE = "joints.csv"
PIXELS_FILE = "joints2d.csv"
COUNTS_FILE = "people.json"
PARTS_FOLDER = "parts"

_JOINT_NAMES = {**JOINT_NUMBERS, "spine": CHEST, "torso": CHEST}
_FACE = ("nose", "left_eye", "right_eye", "left_ear", "right_ear")  # 2D labels often have these
_COUNTS_EXAMPLE = '{"0": 2, "1": 3}'


def read_joint_labels(clip: str | os.PathLike[str]) -> dict[int, np.ndarray] | None:
    """The clip's `joints.csv`, or None if it has none.

    Returns:
        For each labelled frame, in order, `(people, 20, 3)` in metres: the people labelled in
        that frame, by rising `person`, with NaN for joints that have no label.
    """
    if (frames := read_labelled_people(Path(clip))) is None:
        return None
    return {frame: np.array(list(people.values())) for frame, people in frames.items()}


def read_labelled_people(
    clip: Path, *, in_pixels: bool = False
) -> dict[int, dict[int, np.ndarray]] | None:
    """The same by frame and `person`. With `in_pixels`, each is `(20, 2)` from `joints2d.csv`."""
    path, axes = (clip / PIXELS_FILE, "uv") if in_pixels else (clip / JOINTS_FILE, "xyz")
    if not path.exists():
        return None
    frames: defaultdict[int, dict[int, dict[int, list[float]]]] = defaultdict(dict)
    for row in read_rows(path, ("frame", "person", "joint", *axes)):
        if in_pixels and row.text("joint") in _FACE:
            continue
        frame, person, joint = row.whole("frame"), row.whole("person"), row.joint(_JOINT_NAMES)
        points = frames[frame].setdefault(person, {})
        if joint in points:
            raise row.error(
                f"a second {JOINTS[joint]} for person {person} in frame {frame}; delete one"
            )
        points[joint] = [row.number(axis) for axis in axes] if in_pixels else row.point()
    return {
        frame: {person: _pose(people[person], len(axes)) for person in sorted(people)}
        for frame, people in sorted(frames.items())
    }


def read_people_counts(clip: str | os.PathLike[str]) -> dict[int, int] | None:
    """The number of people in each frame that `people.json` lists, or None if there is no file."""
    path = Path(clip) / COUNTS_FILE
    if not path.exists():
        return None
    counts = {}
    for key, count in read_object(path, _COUNTS_EXAMPLE).items():
        is_count = isinstance(count, float) and count.is_integer() and count >= 0
        if not is_count or not re.fullmatch("[0-9]{1,18}", key):
            raise BonecastError(
                f"{path}: {key!r}: {count!r} is not a frame's index and its number of people; "
                f"write it like {_COUNTS_EXAMPLE}"
            )
        if int(key) in counts:
            raise BonecastError(f"{path} gives frame {int(key)} twice; delete one")
        counts[int(key)] = int(count)
    return dict(sorted(counts.items()))


def read_part_labels(clip: Path, frame: DepthFrame) -> np.ndarray | None:
    """The frame's image of indices into `PARTS`, or None if the clip has none."""
    from PIL import Image

    path = clip / PARTS_FOLDER / f"{frame.index:06d}.png"
    if not path.exists():
        return None
    with suppress(OSError), Image.open(path) as image:
        if image.mode == "L" and image.size == (frame.camera.width, frame.camera.height):
            parts = np.array(image)
            if parts.max() < PART_COUNT:
                return parts
    raise BonecastError(
        f"{path} is no part map; "
        f"give an 8-bit image of the depth's size, from 0 to {PART_COUNT - 1}"
    )


def _pose(points: dict[int, list[float]], axes: int) -> np.ndarray:
    pose = np.full((JOINT_COUNT, axes), np.nan)
    pose[list(points)] = list(points.values())
    pose[np.isnan(pose).any(axis=1)] = np.nan
    return pose

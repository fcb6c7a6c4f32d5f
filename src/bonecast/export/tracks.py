"""Saved skeletons, read back."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.skeleton import JOINT_COUNT, JOINTS
from bonecast.table import Row, read_rows

_REQUIRED = ("frame", "time", "person", "joint", "x", "y", "z")
_OPTIONAL = ("confidence", "seen")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Track:
    """One person over the `n` frames in which they appear. Joints follow `JOINTS`.

    Attributes:
        person: The person's number in the file.
        frames: `(n,)` frame indices, rising, with gaps where the person is absent.
        times: `(n,)` in seconds.
        positions: `(n, 20, 3)` in metres; NaN where missing.
        confidence: `(n, 20)` from 0 to 1; NaN where missing.
        seen: `(n, 20)`, true where the camera saw the joint, false where inferred or missing.
    """

    person: int
    frames: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray

    def joint(self, name: str) -> np.ndarray:
        """One joint's positions, `(n, 3)`."""
        if name not in JOINTS:
            raise KeyError(f"no joint is called {name!r}; give one of {', '.join(JOINTS)}")
        return self.positions[:, JOINTS.index(name)]

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"<Track of person {self.person}: {len(self)} frames>"


def read_tracks(path: str | os.PathLike[str]) -> dict[int, Track]:
    """Read a CSV file from `bonecast track` into one `Track` per person, by rising number.

    Rows and columns may come in any order, and unknown columns are ignored.

    Raises:
        BonecastError: The file cannot be read, or a value is wrong or ambiguous.
    """
    times: dict[int, float] = {}
    # By person and frame: x, y, z, confidence and seen for each joint; all NaN until its row comes.
    people: defaultdict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for row in read_rows(Path(path), _REQUIRED, _OPTIONAL):
        frame, person, joint = row.whole("frame"), row.whole("person"), row.joint()
        _record_time(row, frame, times)
        poses = people[person]
        if frame not in poses:
            poses[frame] = np.full((JOINT_COUNT, 5), np.nan)
        if not math.isnan(poses[frame][joint, 4]):
            raise row.error(
                f"a second {JOINTS[joint]} for person {person} in frame {frame}; delete one"
            )
        poses[frame][joint] = *row.point(), _confidence(row), row.flag("seen")
    return {person: _track(person, people[person], times) for person in sorted(people)}


def _record_time(row: Row, frame: int, times: dict[int, float]) -> None:
    time = row.number("time")
    if math.isnan(time):
        raise row.error("the time is missing; give it in seconds")
    if times.setdefault(frame, time) != time:
        raise row.error(
            f"frame {frame} is at {time} s here but at {times[frame]} s above; "
            "keep one recording in a file"
        )


def _confidence(row: Row) -> float:
    confidence = row.number("confidence")
    if confidence < 0 or confidence > 1:
        raise row.error(f"confidence is {confidence:g}; give a number from 0 to 1")
    return confidence


def _track(person: int, poses: dict[int, np.ndarray], times: dict[int, float]) -> Track:
    frames = sorted(poses)
    values = np.stack([poses[frame] for frame in frames])
    return Track(
        person=person,
        frames=np.array(frames),
        times=np.array([times[frame] for frame in frames]),
        positions=values[..., :3].copy(),
        confidence=values[..., 3].copy(),
        seen=values[..., 4] == 1,
    )

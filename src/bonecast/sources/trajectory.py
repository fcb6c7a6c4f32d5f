"""Where a moving camera is: poses in time, and TUM's text files of them.

A row is a position and a quaternion, `x y z qx qy qz qw`, as TUM, ROS and Record3D all have it.
"""

from array import array
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry import rigid, rotations
from bonecast.scene.timestamps import to_seconds, typical_step
from bonecast.sources.text_files import split_numbers
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

POSES_FILE = "poses.txt"
COLUMNS = "timestamp tx ty tz qx qy qz qw"

_LONGEST_GAP = 0.5  # seconds between two poses across which a third is interpolated
_NEAR = 0.01  # seconds for which a pose holds by itself
_FASTEST = 40.0  # metres a second


def to_pose(row: ArrayLike) -> np.ndarray | None:
    """The `(4, 4)` transform, or None if the row is none, as where tracking was lost."""
    row = np.asarray(row, float)
    if not np.isfinite(row).all() or np.abs(row[3:]).max() < 0.1:
        return None
    return rigid.compose(rotations.to_matrix(rotations.unit(np.roll(row[3:], 1))), row[:3])


def to_row(pose: np.ndarray) -> list[float]:
    return [*pose[:3, 3].tolist(), *np.roll(rotations.from_matrix(pose[:3, :3]), -1).tolist()]


def pose_at(times: np.ndarray, rows: np.ndarray, time: float) -> np.ndarray | None:
    """Between the `(poses, 7)` rows at rising `times`, or None where those leave it open."""
    if not len(times):
        return None
    later = min(int(times.searchsorted(time)), len(times) - 1)
    earlier = max(later - 1, 0)
    since, until = time - times[earlier], times[later] - time
    if since > 0 and until > 0 and since + until <= _LONGEST_GAP:
        start, end = rows[earlier], rows[later].copy()
        end[3:] *= np.sign(start[3:] @ end[3:])  # the short way round
        return to_pose(start + (end - start) * since / (since + until))
    gap, nearest = min((abs(since), earlier), (abs(until), later))
    return to_pose(rows[nearest]) if gap <= _NEAR else None


class Trajectory:
    """A TUM file: each line has a time and the pose from the camera's axes to fixed ones."""

    def __init__(self, path: Path) -> None:
        self.path, table = path, _read_table(path)
        table = table[np.unique(table[:, 0], return_index=True)[1]]
        self._times, self._rows = table[:, 0].copy(), table[:, 1:]

    def convert_times(self, fps: float, is_ours: bool) -> None:
        """A video's times may count frames or, in another program's file, any unit of a second."""
        if typical_step(self._times) == 1 and not (self._times % 1).any():
            self._times = self._times / fps
        elif not is_ours:
            self._times = to_seconds(self._times, self.path, "give its times in seconds")
        speeds = np.linalg.norm(np.diff(self._rows[:, :3], axis=0), axis=1) / np.diff(self._times)
        if not is_ours and 2 * np.count_nonzero(speeds > _FASTEST) > len(speeds):
            raise BonecastError(
                f"{self.path} moves the camera at {np.nanmedian(speeds):.0f} m a second; "
                "give its positions in metres"
            )

    def check_covers(self, first: float, last: float) -> None:
        """Refuse a trajectory on another clock than that of frames from `first` to `last`."""
        start, end = self._times[[0, -1]]
        if start > last + _NEAR or end < first - _NEAR:
            raise BonecastError(
                f"{self.path} runs from {start:.3f} to {end:.3f} s, but the frames from "
                f"{first:.3f} to {last:.3f} s; put it on their clock, or give `poses=none`"
            )

    def at(self, time: float) -> np.ndarray | None:
        return pose_at(self._times, self._rows, time)


def _read_table(path: Path) -> np.ndarray:
    """`(poses, 8)`. Comments and a header are skipped."""
    numbers = array("d")
    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            words = split_numbers(line, (8,))
            if not words or (not numbers and words[0][0].isalpha()):
                continue
            try:
                row = array("d", map(float, words))
            except ValueError:
                row = array("d")
            # A quaternion of zeros, or of NaN, says that there is no pose.
            square = sum(value * value for value in row[4:])
            if len(row) == 8 and np.isfinite(row[0]) and not (square and abs(square - 1) > 0.02):
                numbers += row
            elif line.endswith("\n") or not numbers:  # a full disk can cut the last line short
                raise BonecastError(
                    f"{path}, line {number} is no pose; give TUM's eight numbers, {COLUMNS}, "
                    "with a quaternion of length 1"
                )
    if not numbers:
        raise BonecastError(f"{path} holds no poses; give a line for each: {COLUMNS}")
    return np.asarray(numbers).reshape(-1, 8)

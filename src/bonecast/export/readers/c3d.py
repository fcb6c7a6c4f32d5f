"""Read one person's joints from C3D, a frame at a time, with the `c3d` library."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import c3d
import numpy as np

from bonecast.export.readers.contents import UNITS, Contents, find_markers, scene_of
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError


def open_c3d(path: Path) -> Contents:
    with path.open("rb") as file, _parsing(path):
        reader = c3d.Reader(file)
        labels = [str(label) for label in reader.point_labels[: reader.point_used]]
        fps, units = float(f"{reader.point_rate:.7g}"), reader.get("POINT:UNITS")
        unit = UNITS.get(units.string_value.strip().lower(), 1.0) if units else 1.0
        count = int(reader.frame_count)
    if not 0 < fps < math.inf:
        raise BonecastError(f"{path} has a frame rate of {fps:g}; export it again")
    kinect, places = find_markers(labels, path)

    def scenes() -> Iterator[Scene]:
        with path.open("rb") as file:
            with _parsing(path):
                frames = c3d.Reader(file).read_frames()
            for index in range(count):
                with _parsing(path):
                    _, points, _ = next(frames)
                points = points[list(places.values())].astype(float)
                pose = np.full((JOINT_COUNT, 3), np.nan)
                pose[list(places)] = np.where(points[:, 3:4] < 0, np.nan, points[:, :3] * unit)
                yield scene_of(index, index / fps, {} if np.isnan(pose).all() else {0: pose})

    return Contents(
        scenes=scenes, about=About(fps=fps), usual_space="world", kinect=kinect, has_times=False
    )


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """The library warns of every absent optional group, and has no error class of its own."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        raise BonecastError(f"{path} is not C3D, or is cut short; export it again") from error

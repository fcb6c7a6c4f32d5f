"""Read one person's joints from TRC, the marker file of OpenSim, a frame at a time."""

import csv
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from bonecast.export.readers.contents import UNITS, Contents, find_markers, scene_of
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.table import Row
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

_HEADER_LINES = 5  # a title, names of facts, their values, marker names, and X1, Y1, Z1...


def open_trc(path: Path) -> Contents:
    with closing(_lines(path)) as lines:
        header = [cells for _, cells in islice(lines, _HEADER_LINES)]
    if len(header) < _HEADER_LINES or header[3][:2] != ["frame#", "time"]:
        raise BonecastError(
            f"{path} has no TRC header; give tab-separated text with Frame# and Time on line 4"
        )
    facts = dict(zip(header[1], header[2], strict=False))
    rate = Row(path, 3, facts, set()).number("datarate")
    unit = UNITS.get(facts.get("units", ""), 1.0)
    kinect, places = find_markers(header[3][2::3], path)
    columns = {
        f"{JOINTS[joint]} {axis}": 2 + 3 * at + n
        for joint, at in places.items()
        for n, axis in enumerate("xyz")
    }
    width, named = max(columns.values()) + 1, {"Frame#": 0, "Time": 1} | columns

    def scenes() -> Iterator[Scene]:
        marks: set[str] = set()
        last = -1
        for line, cells in islice(_lines(path), _HEADER_LINES, None):
            if len(cells) < width or any(cells[len(header[3]) + 2 :]):
                raise BonecastError(
                    f"{path}, line {line}: its {len(cells)} cells are not three for each marker; "
                    "repair or delete the line"
                )
            row = Row(path, line, {name: cells[at] for name, at in named.items()}, marks)
            number, time = row.whole("Frame#"), row.number("Time")
            if last < 0:
                first = min(number, 1)  # the format counts from 1, and some programs from 0
            if number <= last:
                raise row.error(f"frame {number} follows frame {last}; sort the rows by frame")
            if math.isnan(time):
                raise row.error("the time is missing; give it in seconds")
            pose, last = np.full((JOINT_COUNT, 3), np.nan), number
            pose[list(places)] = np.reshape([row.number(name) for name in columns], (-1, 3)) * unit
            yield scene_of(number - first, time, {} if np.isnan(pose).all() else {0: pose})

    about = About(fps=rate if rate > 0 else None)
    return Contents(scenes=scenes, about=about, usual_space="world", kinect=kinect)


def _lines(path: Path) -> Generator[tuple[int, list[str]], None, None]:
    """The number and the lower-case cells of each line that is not empty."""
    with text_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter="\t")
        for raw in reader:
            if any(cells := [cell.strip().lower() for cell in raw]):
                yield reader.line_num, cells

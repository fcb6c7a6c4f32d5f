"""TRC, the marker file of OpenSim."""

import csv
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from bonecast.export.formats.contents import (
    UNITS,
    Contents,
    Hints,
    find_markers,
    marker_scene,
)
from bonecast.export.opensim.model import read_model
from bonecast.export.opensim.setup import Setup
from bonecast.export.per_person import Encoder, text_rows
from bonecast.export.writer import WriteOptions
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.table import Row
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

_ROW = "%d\t%.6f" + "\t%.5f" * 3 * JOINT_COUNT + "\n"
_OFFLINE = "_(smoothed_offline)"  # after the name in the title, which is the only free text
_LABELS = "\t".join(["Frame#", "Time", *(f"{joint}\t\t" for joint in JOINTS)])
_AXES = "\t".join(["", "", *(f"{axis}{n + 1}" for n in range(JOINT_COUNT) for axis in "XYZ")])


class TrcEncoder(Encoder):
    """The joints as markers, in metres, with NaN in gaps. In world space, with OpenSim's set-up."""

    def __init__(self, options: WriteOptions) -> None:
        super().__init__(options)
        model = read_model(Path(options.opensim_model)) if options.opensim_model else None
        self._space, self._setup = options.space or "world", Setup(model)

    def write_companions(self, path: Path) -> str | None:
        return "OpenSim's set-up" if self._setup.write(path) else None

    def rows(self, number: int, times: np.ndarray, poses: np.ndarray) -> list[bytes]:
        if self._space == "world":
            self._setup.add(number, times, poses)
        table = np.c_[number + np.arange(len(times)), times, poses.reshape(len(times), -1).round(5)]
        return [row.replace(b"nan", b"NaN") for row in text_rows(_ROW, table, 6)]

    def head(self, count: int) -> bytes:
        rate, frames = f"{self.fps:.8g}", f"{count:09d}"
        facts = {
            "DataRate": rate,
            "CameraRate": rate,
            "NumFrames": frames,
            "NumMarkers": str(JOINT_COUNT),
            "Units": "m",
            "OrigDataRate": rate,
            "OrigDataStartFrame": "1",
            "OrigNumFrames": frames,
        }
        title = f"PathFileType\t4\t(X/Y/Z)\t{'_'.join(self.name.split())}"
        title += _OFFLINE * self.about.is_offline
        lines = [title, "\t".join(facts), "\t".join(facts.values()), _LABELS, _AXES, "", ""]
        return "\n".join(lines).encode(errors="replace")


_HEADER_LINES = 5  # a title, names of facts, their values, marker names, and X1, Y1, Z1...


def open_trc(path: Path, hints: Hints) -> Contents:
    with closing(_lines(path)) as lines:
        header = [cells for _, cells in islice(lines, _HEADER_LINES)]
    if len(header) < _HEADER_LINES or header[3][:2] != ["frame#", "time"]:
        raise BonecastError(
            f"{path} has no TRC header; give tab-separated text with Frame# and Time on line 4"
        )
    facts = dict(zip(header[1], header[2], strict=False))
    rate = Row(path, 3, facts, set()).number("datarate")
    unit = UNITS.get(facts.get("units", ""), 1.0)
    kinect, reading = find_markers(labels := header[3][2::3], path)
    columns = {
        f"{labels[at]} {axis}": 2 + 3 * at + n
        for at in reading.used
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
            points, last = np.full((len(labels), 3), np.nan), number
            points[reading.used] = np.reshape([row.number(name) for name in columns], (-1, 3))
            yield marker_scene(number - first, time, reading, points * unit)

    about = About(fps=rate if rate > 0 else None)
    if _OFFLINE in "".join(header[0]):
        about = about.made_offline()
    return Contents(scenes=scenes, about=about, usual_space="world", kinect=kinect)


def _lines(path: Path) -> Generator[tuple[int, list[str]], None, None]:
    """The number and the lower-case cells of each line that is not empty."""
    with text_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter="\t")
        for raw in reader:
            if any(cells := [cell.strip().lower() for cell in raw]):
                yield reader.line_num, cells

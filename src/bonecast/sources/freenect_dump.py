"""A folder written by libfreenect's `fakenect-record`."""

import os
import re
from array import array
from functools import partial
from pathlib import Path

from bonecast.sources.images import read_image
from bonecast.sources.reader import Frames, Reader, Stored, broken
from bonecast.system.files import is_among

DUMP_INDEX = "INDEX.txt"
KINECT1_RATE = 60_000_000  # ticks a second
KINECT1_PERIOD = 2**32 / KINECT1_RATE  # its clock wraps after these 71.6 s
_DEPTH_LINE = re.compile(rb"d-([0-9]{1,12}\.[0-9]{1,9})-([0-9]{1,10})\.pgm")


class DumpReader(Reader):
    """The raw disparity images that `INDEX.txt` lists, timed by the camera's own ticks."""

    kind = "libfreenect dump"
    unit = "disparity"
    nominal = "kinect1"

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets, self._times = array("q"), array("d")
        self._damage = None
        offset, last_wall = 0, 0.0
        with (path / DUMP_INDEX).open("rb") as index:
            for row, line in enumerate(index, start=1):
                if match := _DEPTH_LINE.fullmatch(line.strip()):
                    wall, time = float(match[1]), int(match[2]) / KINECT1_RATE
                    if self._times:  # the host's clock tells how often the camera's has wrapped
                        expected = self._times[-1] + wall - last_wall
                        time += round((expected - time) / KINECT1_PERIOD) * KINECT1_PERIOD
                    self._offsets.append(offset)
                    self._times.append(time)
                    last_wall = wall
                elif line.startswith(b"d"):
                    self._damage = f"line {row} of {DUMP_INDEX} is no frame's name"
                    break
                offset += len(line)
        self.count = len(self._times)

    def frames(self, position: int = 0) -> Frames:
        with (self.path / DUMP_INDEX).open("rb") as index:
            for number in range(position, len(self._times)):
                index.seek(self._offsets[number])
                file = self.path / index.readline().strip().decode()
                load = partial(read_image, file, from_freenect=True)
                yield Stored(number, self._times[number], load)
        if self._damage:
            raise broken(self.path, len(self._times), self._damage)

    def owns(self, path: Path) -> bool:
        target = Path(os.path.realpath(path))
        is_dumped = target.name == DUMP_INDEX or target.suffix in (".pgm", ".ppm", ".dump")
        return is_dumped and is_among(target.parent, [self.path])

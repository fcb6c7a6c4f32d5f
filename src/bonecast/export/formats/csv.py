"""Tracks as CSV, with a row for each joint. Written and read a frame at a time."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import orjson

from bonecast.export.formats.contents import UNUSED, Contents, Hints, naming_of
from bonecast.export.writer import Destination, TextWriter, WriteOptions
from bonecast.scene.body import Body, SavedMotion
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import levelling_of, mounting_of
from bonecast.scene.scene import SPACES, Scene, Space
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.table import FARTHEST, Row, read_rows
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

COLUMNS = ("frame", "time", "person", "joint", "x", "y", "z", "confidence", "seen", "space")
FLOOR_COLUMNS = ("camera_height", "camera_pitch", "camera_roll")
AHEAD_COLUMNS = ("ahead", "vx", "vy", "vz", "ahead_x", "ahead_y", "ahead_z")


class CsvWriter(TextWriter):
    """Streams one row per joint. A frame with nobody in it gives no rows.

    Args:
        ahead: If given, rows also hold velocities, and the positions predicted so many seconds on.
    """

    holds_floor = True

    def __init__(
        self,
        path: Destination | None = None,
        *,
        ahead: float | None = None,
        space: Space = "camera",
    ) -> None:
        columns = COLUMNS + FLOOR_COLUMNS + (() if ahead is None else AHEAD_COLUMNS)
        super().__init__(path, ",".join(columns) + "\n", space, ahead)

    def _add(self, scene: Scene) -> None:
        place = f"{scene.space},{_camera_cells(scene)}"
        frame = f"{scene.index},{scene.time}"
        rows = []
        for body in scene.bodies:
            who, cells = f"{frame},{body.id}", _cells(body.positions, body.confidence)
            joints = zip(JOINTS, cells, body.seen.tolist(), self._predictions(body), strict=True)
            rows += [
                f"{who},{joint},{numbers},{'1' if seen else '0'},{place}{more}\n"
                for joint, numbers, seen, more in joints
            ]
        if rows:
            self._emit("".join(rows))

    def _predictions(self, body: Body) -> list[str]:
        if self.ahead is None:
            return [""] * JOINT_COUNT
        rows = _cells(body.velocities, body.predict(self.ahead))
        return [f",{self.ahead},{row}" for row in rows]


def write_csv(path: Destination | None, options: WriteOptions) -> CsvWriter:
    return CsvWriter(path, ahead=options.about.ahead, space=options.space or "camera")


def _camera_cells(scene: Scene) -> str:
    """For `FLOOR_COLUMNS`. With no floor, a camera that is not upright still has its angles."""
    if floor := scene.floor:
        return f"{floor.height},{floor.pitch},{floor.roll}"
    mounting = mounting_of(scene)
    return f",{mounting.pitch},{mounting.roll}" if mounting else ",,"


def _cells(*columns: np.ndarray) -> list[str]:
    """Each joint's numbers as `repr` gives them, which read back exactly; empty if not finite."""
    table = np.ascontiguousarray(np.column_stack(columns), float)
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode()  # ten times as fast
    rows = text[2:-2].replace("null", "").split("],[")
    if "e" in text or "0.0000" in text:  # it writes exponents in another way
        return [",".join(n and repr(float(n)) for n in row.split(",")) for row in rows]
    return rows


_REQUIRED, _OPTIONAL = COLUMNS[:7], COLUMNS[7:] + FLOOR_COLUMNS + AHEAD_COLUMNS
_OF_FRAME = ("time", "space", "ahead", *FLOOR_COLUMNS)  # the same in all rows of a frame
_FIRST_ROWS = 500  # more than one frame of 20 people has


def open_csv(path: Path, hints: Hints, *, any_order: bool = False) -> Contents:
    """The frames with somebody in them. With `any_order`, reading holds the whole file at once.

    A CSV states no rate, but stills show by their times, which are their indices.
    """
    rows = read_rows(path, _REQUIRED, _OPTIONAL)
    first = list(islice(rows, 1))
    with suppress(BonecastError):  # reading the scenes reports it, after the frames before it
        first.extend(islice(rows, _FIRST_ROWS))
    times = {row.text("frame"): row for row in first}.values()
    are_stills = len(times) > 1 and all(row.number("time") == row.whole("frame") for row in times)
    kinect, joints = naming_of(row.text("joint") for row in first)
    states_space = not first or first[0].texts(["space"]) != [None]
    # Without that column the file may be another program's, and in millimetres.
    farthest = FARTHEST * (1 if states_space else 1000)
    return Contents(
        scenes=lambda: _scenes(path, joints, farthest, any_order),
        about=About(fps=0.0 if are_stills else None, ahead=_ahead(first[0]) if first else None),
        usual_space=None if states_space else "camera",
        kinect=kinect,
    )


def is_csv_in_order(path: Path) -> bool:
    """Whether the rows follow their frames, up to any fault, which reading them then reports."""
    indices = (row.whole("frame") for row in read_rows(path, ["frame"]))
    with suppress(BonecastError):
        return all(earlier <= later for earlier, later in pairwise(indices))
    return True


def _scenes(
    path: Path, joints: Mapping[str, int], farthest: float, any_order: bool
) -> Iterator[Scene]:
    frames: dict[int, _FrameRows] = {}
    kind = None
    for row in read_rows(path, _REQUIRED, _OPTIONAL):
        index = row.whole("frame")
        if index not in frames:
            if frames and not any_order:
                last, rows = frames.popitem()
                if index < last:
                    raise row.error(f"frame {index} follows frame {last}; sort the rows by frame")
                yield rows.scene(last)
            frames[index] = _FrameRows(row)
            kind = kind or (_space(row), _ahead(row))
            if (_space(row), _ahead(row)) != kind:
                raise row.error("space or ahead differs from above; keep one recording in a file")
        if (joint := row.joint(joints)) != UNUSED:
            frames[index].take(row, index, joint, farthest)
    for index in sorted(frames):
        yield frames.pop(index).scene(index)


class _FrameRows:
    def __init__(self, row: Row) -> None:
        self._texts, self._facts = row.texts(_OF_FRAME), _facts(row)
        # By person: x, y, z, confidence, seen, velocity and prediction. NaN until its row comes.
        self._people: dict[int, np.ndarray] = {}

    def take(self, row: Row, index: int, joint: int, farthest: float) -> None:
        if row.texts(_OF_FRAME) != self._texts and _facts(row) != self._facts:
            raise row.error(
                f"frame {index} has another time, space or camera place than above; "
                "keep one recording in a file"
            )
        person = row.whole("person")
        if person not in self._people:
            self._people[person] = np.full((JOINT_COUNT, 11), np.nan)
        values = self._people[person][joint]
        if not math.isnan(values[4]):
            raise row.error(
                f"a second {JOINTS[joint]} for person {person} in frame {index}; delete one"
            )
        values[:5] = *row.point("xyz", farthest), _confidence(row), row.flag("seen")
        if self._facts[3] is not None:
            values[5:] = *row.point(AHEAD_COLUMNS[1:4], 1e5), *row.point(AHEAD_COLUMNS[4:], 1e5)

    def scene(self, index: int) -> Scene:
        time, space, place, ahead, has_height = self._facts
        levelling = levelling_of(place) if space == "camera" else None
        bodies = [
            Body(
                id=person,
                positions=values[:, :3],
                confidence=values[:, 3],
                seen=values[:, 4] == 1,
                motion=SavedMotion(ahead, values[:, 5:8], values[:, 8:]),
                levelling=levelling,
            )
            for person, values in self._people.items()
        ]
        floor = place if has_height else None
        return Scene(index=index, time=time, bodies=bodies, floor=floor, space=space)


def _facts(row: Row) -> tuple[float, Space, Floor | None, float | None, bool]:
    """The time, space, camera's place and `ahead`, and whether that place has a height."""
    time = row.number("time")
    if math.isnan(time):
        raise row.error("the time is missing; give it in seconds")
    height, *angles = place = [row.number(column) for column in FLOOR_COLUMNS]
    has_height = not math.isnan(height)
    try:
        floor = None if all(map(math.isnan, place)) else Floor(height if has_height else 0, *angles)
    except BonecastError as error:
        raise row.error(str(error)) from None
    return time, _space(row), floor, _ahead(row), has_height


def _space(row: Row) -> Space:
    return SPACES[row.choice("space", SPACES)]


def _ahead(row: Row) -> float | None:
    ahead = row.number("ahead")
    if ahead < 0:
        raise row.error(f"ahead is {ahead:g}; give seconds, 0 or more")
    return None if math.isnan(ahead) else ahead


def _confidence(row: Row) -> float:
    confidence = row.number("confidence")
    if confidence < 0 or confidence > 1:
        raise row.error(f"confidence is {confidence:g}; give a number from 0 to 1")
    return confidence

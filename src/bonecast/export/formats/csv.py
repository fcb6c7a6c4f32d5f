"""Tracks as CSV, with a row for each joint. Written and read a frame at a time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from bonecast.export.formats.contents import UNUSED, Contents, Hints, naming_of, scene_of
from bonecast.export.writer import Destination, TextWriter, WriteOptions
from bonecast.geometry import rigid
from bonecast.geometry.rotations import from_matrix, to_matrix, unit
from bonecast.scene.body import Body, SavedMotion
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import levelling_of, mounting_of
from bonecast.scene.scene import SPACES, Scene, Space
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.table import (
    FARTHEST,
    FARTHEST_TRAVELLED,
    Row,
    Rows,
    column_runs,
    read_blocks,
    read_rows,
)
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

COLUMNS = ("frame", "time", "person", "joint", "x", "y", "z", "confidence", "seen", "space")
FLOOR_COLUMNS = ("camera_height", "camera_pitch", "camera_roll")
AHEAD_COLUMNS = ("ahead", "vx", "vy", "vz", "ahead_x", "ahead_y", "ahead_z")
POSE_COLUMNS = ("travel", "start")
"""The last in each row. A cell is `x y z qx qy qz qw`, or empty where the scene has None."""

# Only in files that need them: the first frame if nobody is in it, and `About.is_offline`.
_FIRST_COLUMNS, _OFFLINE = ("first_frame", "first_time"), "offline"


class CsvWriter(TextWriter):
    """Streams one row per joint. A frame with nobody in it gives no rows.

    Args:
        ahead: If given, rows also hold velocities, and the positions predicted so many seconds on.
        offline: The scenes are from `smooth_offline`.
    """

    holds_floor = True

    def __init__(
        self,
        path: Destination | None = None,
        *,
        ahead: float | None = None,
        space: Space = "camera",
        offline: bool = False,
    ) -> None:
        columns = COLUMNS + FLOOR_COLUMNS + (() if ahead is None else AHEAD_COLUMNS)
        self._columns, self._ending = columns + (_OFFLINE,) * offline, ",1" * offline
        super().__init__(path, ",".join(self._columns + POSE_COLUMNS) + "\n", space, ahead)
        self._first: tuple[int, float] | None = None

    def _add(self, scene: Scene) -> None:
        first = self._first = self._first or (scene.index, scene.time)
        if scene.bodies and not self._output.pieces and scene.index != first[0]:
            self._header = ",".join(self._columns + _FIRST_COLUMNS + POSE_COLUMNS) + "\n"
            self._ending += f",{first[0]},{first[1]}"
        place = f"{scene.space},{_camera_cells(scene)}"
        ending = f"{self._ending},{_pose_cell(scene.travel)},{_pose_cell(scene.start)}\n"
        frame = f"{scene.index},{scene.time}"
        rows = []
        for body in scene.bodies:
            who, cells = f"{frame},{body.id}", _cells(body.positions, body.confidence)
            joints = zip(JOINTS, cells, body.seen.tolist(), self._predictions(body), strict=True)
            rows += [
                f"{who},{joint},{numbers},{'1' if seen else '0'},{place}{more}{ending}"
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
    about, space = options.about, options.space or "camera"
    return CsvWriter(path, ahead=about.ahead, space=space, offline=about.is_offline)


def _camera_cells(scene: Scene) -> str:
    """For `FLOOR_COLUMNS`. With no floor, a camera that is not upright still has its angles."""
    if floor := scene.floor:
        return f"{floor.height},{floor.pitch},{floor.roll}"
    mounting = mounting_of(scene)
    return f",{mounting.pitch},{mounting.roll}" if mounting else ",,"


def _pose_cell(pose: np.ndarray | None) -> str:
    if pose is None:
        return ""
    numbers = (*pose[:3, 3], *np.roll(from_matrix(pose[:3, :3]), -1))
    return " ".join(f"{number:z.7f}" for number in numbers)


def _cells(*columns: np.ndarray) -> list[str]:
    """Each joint's numbers as `repr` gives them, which read back exactly; empty if not finite."""
    table = np.ascontiguousarray(np.column_stack(columns), float)
    text = orjson.dumps(table, option=orjson.OPT_SERIALIZE_NUMPY).decode()  # ten times as fast
    rows = text[2:-2].replace("null", "").split("],[")
    return list(map(_as_by_repr, rows)) if "e" in text or "0.0000" in text else rows


def _as_by_repr(row: str) -> str:
    """`orjson` writes exponents in another way."""
    if "e" in row or "0.0000" in row:
        return ",".join(n and repr(float(n)) for n in row.split(","))
    return row


_REQUIRED, _OPTIONAL = COLUMNS[:7], (*COLUMNS[7:], *FLOOR_COLUMNS, *AHEAD_COLUMNS, *POSE_COLUMNS)
_OF_SETTING = ("space", "ahead", *FLOOR_COLUMNS, *POSE_COLUMNS)
_NO_VALUES = np.full((JOINT_COUNT, 11), np.nan)
_FIRST_ROWS = 500  # more than one frame of 20 people has


def open_csv(path: Path, hints: Hints, *, any_order: bool = False) -> Contents:
    """The first frame, and those with somebody in them. With `any_order`, all are held at once.

    A CSV states no rate, but stills show by their times, which are their indices.
    """
    rows = read_rows(path, _REQUIRED, (*_OPTIONAL, *_FIRST_COLUMNS, _OFFLINE))
    first = list(islice(rows, 1))
    with suppress(BonecastError):  # reading the scenes reports it, after the frames before it
        first.extend(islice(rows, _FIRST_ROWS))
    times = {row.text("frame"): row for row in first}.values()
    are_stills = len(times) > 1 and all(row.number("time") == row.whole("frame") for row in times)
    kinect, joints = naming_of(row.text("joint") for row in first)
    states_space = not first or first[0].texts(["space"]) != [None]
    # Without that column the file may be another program's, and in millimetres.
    farthest = FARTHEST * (1 if states_space else 1000)
    about = About(fps=0.0 if are_stills else None, ahead=_ahead(first[0]) if first else None)

    def scenes() -> Iterator[Scene]:
        for position, scene in enumerate(_scenes(path, joints, farthest, any_order)):
            if not position and first[0].number(_FIRST_COLUMNS[1]) < scene.time:
                index, time = first[0].whole(_FIRST_COLUMNS[0]), first[0].number(_FIRST_COLUMNS[1])
                if index < scene.index:
                    yield scene_of(index, time, {}, scene.space).replace(start=scene.start)
            yield scene

    return Contents(
        scenes=scenes,
        about=about.made_offline() if first and first[0].flag(_OFFLINE) else about,
        usual_space=None if states_space else "camera",
        kinect=kinect,
    )


def is_csv_in_order(path: Path) -> bool:
    """Whether the rows follow their frames, up to any fault, which reading them then reports."""
    indices = (row.whole("frame") for row in column_runs(path, "frame"))
    with suppress(BonecastError):
        return all(earlier <= later for earlier, later in pairwise(indices))
    return True


def _scenes(
    path: Path, joints: Mapping[str, int], farthest: float, any_order: bool
) -> Iterator[Scene]:
    frames: dict[int, _FrameRows] = {}
    kind = texts = None
    for block in read_blocks(path, _REQUIRED, _OPTIONAL):
        whole = None
        with suppress(BonecastError):  # its own frame reports it, after the frames before
            whole = _Joints.read(block, joints)
        for run in block.runs(("frame", "time", *_OF_SETTING)):
            row = block[run.start]
            index = row.whole("frame")
            if frames and index not in frames and not any_order:
                last, frame = frames.popitem()
                if index < last:
                    raise row.error(f"frame {index} follows frame {last}; sort the rows by frame")
                yield frame.scene()
            time = _time(row)
            if texts != (texts := row.texts(_OF_SETTING)):
                setting = _setting(row)
            frame = frames.setdefault(index, _FrameRows(index, time, setting))
            if (time, setting) != (frame.time, frame.setting):
                raise row.error(
                    f"frame {index} has another time, space or camera place than above; "
                    "keep one recording in a file"
                )
            if (own := (setting.space, setting.ahead)) != (kind := kind or own):
                raise row.error("space or ahead differs from above; keep one recording in a file")
            taken = whole.part(run) if whole else _Joints.read(block.part(run), joints)
            taken.check_range(FARTHEST_TRAVELLED if any(setting.poses) else farthest)
            frame.take(taken)
    for index in sorted(frames):
        yield frames.pop(index).scene()


class _Setting(NamedTuple):
    """What all rows of a frame share. `place` is the camera's, and a floor if it `has_height`."""

    space: Space
    ahead: float | None
    place: Floor | None
    has_height: bool
    poses: tuple[tuple[float, ...], ...]  # for `POSE_COLUMNS`, seven numbers or none


class _Joints(NamedTuple):
    """What each row has of its own, for those of `rows` from number `first` on.

    Attributes:
        values: `(n, 11)`: x, y, z, confidence, seen, velocity and prediction.
        is_usual: Whether all are known to be in range.
    """

    rows: Rows
    first: int
    people: tuple[int, ...]
    joints: tuple[int, ...]
    values: np.ndarray
    is_usual: bool

    @classmethod
    def read(cls, rows: Rows, names: Mapping[str, int]) -> "_Joints":
        people = rows.each("person", lambda row: row.whole("person"))
        joints = rows.each("joint", lambda row: row.joint(names))
        seen = rows.each("seen", lambda row: row.flag("seen"))
        columns = [*map(rows.numbers, COLUMNS[4:8]), np.array(seen)]
        columns += map(rows.numbers, () if _ahead(rows[0]) is None else AHEAD_COLUMNS[1:])
        values = np.full((len(rows), 11), np.nan)
        values[:, : len(columns)] = np.transpose(columns)
        return cls(rows, 0, people, joints, values, not _out_of_range(values, FARTHEST).any())

    def part(self, run: slice) -> "_Joints":
        own = self.people[run], self.joints[run], self.values[run]
        return _Joints(self.rows, run.start, *own, self.is_usual)

    def row(self, n: int) -> Row:
        return self.rows[self.first + n]

    def check_range(self, farthest: float) -> None:
        """Only a row that may be out of range is read by itself, to name the fault."""
        for n in () if self.is_usual else np.flatnonzero(_out_of_range(self.values, farthest)):
            row = self.row(int(n))
            row.point("xyz", farthest)
            row.point(AHEAD_COLUMNS[1:], max(farthest, 1e5))
            if abs((confidence := self.values[n, 3]) - 0.5) > 0.5:
                raise row.error(f"confidence is {confidence:g}; give a number from 0 to 1")


def _out_of_range(values: np.ndarray, farthest: float) -> np.ndarray:
    return (np.abs(values) > farthest).any(axis=1) | (np.abs(values[:, 3] - 0.5) > 0.5)


@lru_cache(maxsize=64)  # most frames have the same rows as the one before
def _places(
    people: tuple[int, ...], joints: tuple[int, ...]
) -> tuple[frozenset[tuple[int, int]], dict[int, np.ndarray]]:
    """Each person and joint that these rows have and, by person, `(2, n)` joints and their rows."""
    rows = {pair: n for n, pair in enumerate(zip(people, joints, strict=True)) if pair[1] != UNUSED}
    places = defaultdict(list)
    for (person, joint), n in rows.items():
        places[person].append((joint, n))
    return frozenset(rows), {person: np.transpose(own) for person, own in places.items()}


class _FrameRows:
    def __init__(self, index: int, time: float, setting: _Setting) -> None:
        self._index, self.time, self.setting = index, time, setting
        self._people: dict[int, np.ndarray] = {}  # `_Joints.values`, NaN until a joint's row comes
        self._taken: set[tuple[int, int]] = set()

    def take(self, rows: _Joints) -> None:
        pairs, places = _places(rows.people, rows.joints)
        if len(pairs) + rows.joints.count(UNUSED) < len(rows.joints) or self._taken & pairs:
            self._refuse_repeat(rows)
        self._taken |= pairs
        for person, place in places.items():
            if person not in self._people:
                self._people[person] = _NO_VALUES.copy()
            self._people[person][place[0]] = rows.values.take(place[1], axis=0)

    def _refuse_repeat(self, rows: _Joints) -> None:
        for n, (person, joint) in enumerate(zip(rows.people, rows.joints, strict=True)):
            if joint != UNUSED and (person, joint) in self._taken:
                raise rows.row(n).error(
                    f"a second {JOINTS[joint]} for person {person} in frame {self._index}; "
                    "delete one"
                )
            self._taken.add((person, joint))

    def scene(self) -> Scene:
        space, ahead, place, has_height, poses = self.setting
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
        scene = Scene(index=self._index, time=self.time, bodies=bodies, floor=floor, space=space)
        scene.travel, scene.start = (
            rigid.compose(to_matrix(unit(np.roll(pose[3:], 1))), pose[:3]) if pose else None
            for pose in poses
        )
        return scene


def _time(row: Row) -> float:
    if math.isnan(time := row.number("time")):
        raise row.error("the time is missing; give it in seconds")
    return time


def _setting(row: Row) -> _Setting:
    height, *angles = place = [row.number(column) for column in FLOOR_COLUMNS]
    has_height = not math.isnan(height)
    try:
        floor = None if all(map(math.isnan, place)) else Floor(height if has_height else 0, *angles)
    except BonecastError as error:
        raise row.error(str(error)) from None
    poses = _pose(row, "travel"), _pose(row, "start")
    return _Setting(_space(row), _ahead(row), floor, has_height, poses)


def _pose(row: Row, column: str) -> tuple[float, ...]:
    if not (text := row.texts([column])[0]):
        return ()
    with suppress(ValueError):
        numbers = tuple(map(float, text.split()))
        is_whole = len(numbers) == 7 and all(abs(n) < FARTHEST_TRAVELLED for n in numbers)
        if is_whole and abs(math.hypot(*numbers[3:]) - 1) < 0.01:
            return numbers
    raise row.error(f"{column} is {text[:40]!r}; give x y z qx qy qz qw, or leave it empty")


def _space(row: Row) -> Space:
    return SPACES[row.choice("space", SPACES)]


def _ahead(row: Row) -> float | None:
    ahead = row.number("ahead")
    if ahead < 0:
        raise row.error(f"ahead is {ahead:g}; give seconds, 0 or more")
    return None if math.isnan(ahead) else ahead

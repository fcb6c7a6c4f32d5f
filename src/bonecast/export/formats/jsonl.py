"""Tracks as JSON Lines: a header, then a line for each frame."""

import json
import math
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from bonecast.export.formats.contents import Contents, Hints
from bonecast.export.writer import Destination, TextWriter, WriteOptions, measured_positions
from bonecast.geometry.rigid import checked_pose
from bonecast.kinematics.angles import angles_of
from bonecast.scene.body import Body, SavedHandsAndHead, SavedMotion
from bonecast.scene.bone_rotations import relative_to
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import levelling_of, mounting_of
from bonecast.scene.scene import Event, Scene, Space, checked_space
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, PARENTS
from bonecast.scene.table import FARTHEST, FARTHEST_TRAVELLED
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

FORMAT = "bonecast-tracks"
VERSION = 1
"""Rises only when an older reader would misread a file. New keys leave it as it is."""

_LONGEST_LINE = 1 << 22


class JsonlWriter(TextWriter):
    """Streams one line per frame, empty frames too."""

    holds_floor = holds_events = True

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        about, space = options.about, options.space or "camera"
        super().__init__(path, dumps(header_entry(about, space)) + "\n", space, about.ahead)
        self._with_orientations = options.with_orientations

    def _add(self, scene: Scene) -> None:
        self._emit(frame_text(frame_entry(scene, self.ahead, self._with_orientations)) + "\n")


def header_entry(about: About, space: Space) -> dict[str, object]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "bonecast": version("bonecast"),
        "joints": JOINTS,
        "space": space,
        "fps": about.fps,
        "ahead": about.ahead,
        "details": dict(about.details),
    }


def frame_entry(
    scene: Scene, ahead: float | None = None, with_orientations: bool = False
) -> dict[str, object]:
    entry: dict[str, object] = {
        "frame": scene.index,
        "time": scene.time,
        **camera_entry(scene),
        **poses_entry(scene),
        "bodies": [
            _body_entry(body, scene.space, ahead, with_orientations) for body in scene.bodies
        ],
    }
    if scene.has_events:
        entry["events"] = [event.as_dict() for event in scene.events]
    return entry


def camera_entry(scene: Scene) -> dict[str, object]:
    """The floor or, for a camera that has none and is not upright, its mounting."""
    if floor := scene.floor:
        return {"floor": {"height": floor.height, "pitch": floor.pitch, "roll": floor.roll}}
    if mounting := mounting_of(scene):
        return {"floor": None, "mounting": {"pitch": mounting.pitch, "roll": mounting.roll}}
    return {"floor": None}


def camera_in(entry: dict[str, Any]) -> tuple[Floor | None, np.ndarray | None]:
    """The floor in a `camera_entry`, and the `levelling` of bodies in that camera's axes."""
    floor, mounting = _part(entry, "floor", dict), _part(entry, "mounting", dict)
    floor = None if floor is None else Floor(*map(floor.get, ("height", "pitch", "roll")))
    mounting = None if mounting is None else Floor(0, *map(mounting.get, ("pitch", "roll")))
    return floor, levelling_of(floor or mounting)


def poses_entry(scene: Scene) -> dict[str, object]:
    """For a camera that has moved, or whose poses were given."""
    poses = {"travel": scene.travel, "start": scene.start}
    return {key: pose.tolist() for key, pose in poses.items() if pose is not None}


def poses_in(entry: dict[str, Any]) -> dict[str, Any]:
    """A `poses_entry` as arguments for `Scene`."""
    keys = [key for key in ("travel", "start") if entry.get(key) is not None]
    return {key: checked_pose(entry[key], key, math.inf) for key in keys}


def certainty_entry(body: Body) -> dict[str, object]:
    return {"confidence": _plain(body.confidence), "seen": body.seen.tolist()}


def certainty_in(entry: dict[str, Any]) -> dict[str, Any]:
    """A `certainty_entry` as arguments for `Body`."""
    seen = _part(entry, "seen", list)
    if seen is None or len(seen) != JOINT_COUNT or set(map(type, seen)) != {bool}:
        raise _bad(entry, "seen", "20 times true or false")
    return {"confidence": _array(entry, "confidence", (JOINT_COUNT,), 0, 1), "seen": np.array(seen)}


def _body_entry(body: Body, space: Space, ahead: float | None, with_orientations: bool) -> dict:
    entry = {
        "person": int(body.id),
        "positions": _plain(body.positions),
        **certainty_entry(body),
    }
    if body.hands_and_head is not None:
        entry["hands_closed"] = _plain(body.hands_closed)
        entry["head_orientation"] = _plain(body.head_orientation)
    if ahead is not None:
        entry["velocities"] = _plain(body.velocities)
        entry["predicted"] = _plain(body.predict(ahead))
    if with_orientations:
        turns = body.orientations
        entry["orientations"] = _plain(turns.round(6))
        entry["local_orientations"] = _plain(relative_to(turns, np.array(PARENTS)).round(6))
        angles = angles_of(measured_positions(body), space)
        entry["angles"] = {name: float(angle.round(2)) for name, angle in angles.items()}
    return entry


def _plain(numbers: np.ndarray) -> np.ndarray:
    """A copy that `frame_text` takes, and writes with null for what is missing."""
    return np.array(numbers, float, order="C")


def frame_text(entry: Mapping[str, object]) -> str:
    """A frame as ASCII. `orjson` is far quicker on numbers, but does not escape events' text."""
    if events := entry.get("events"):
        entry = {**entry, "events": orjson.Fragment(dumps(events))}
    return orjson.dumps(entry, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def dumps(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def open_jsonl(path: Path, hints: Hints) -> Contents:
    with closing(_objects(path)) as objects:
        about, _ = _header(path, objects)
    return Contents(scenes=lambda: _scenes(path), about=about)


def _scenes(path: Path) -> Iterator[Scene]:
    objects = _objects(path)
    about, space = _header(path, objects)
    last = -1
    for line, entry in objects:
        with _naming(path, line):
            scene = _scene(entry, space, about.ahead)
            if scene.index <= last:
                raise BonecastError(
                    f"frame {scene.index} follows frame {last}; keep one recording in a file"
                )
        last = scene.index
        yield scene


def _objects(path: Path) -> Generator[tuple[int, dict[str, Any]], None, None]:
    with text_errors(path), path.open(encoding="utf-8-sig") as file:
        for line, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), start=1):
            if text.strip():
                with _naming(path, line):
                    entry = _parse(text)
                yield line, entry


def _parse(text: str) -> dict[str, Any]:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        raise BonecastError(
            "this is not one whole JSON object; give JSON Lines from 'bonecast track', "
            "and delete a last line that was cut short"
        )
    return entry


@contextmanager
def _naming(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except BonecastError as error:
        raise BonecastError(f"{path}, line {line}: {error}") from None


def _header(path: Path, objects: Iterator[tuple[int, dict[str, Any]]]) -> tuple[About, Space]:
    line, header = next(objects, (1, {}))
    with _naming(path, line):
        if header.get("format") != FORMAT:
            raise BonecastError(
                f"this is no {FORMAT} header; give the JSON Lines of 'bonecast track'"
            )
        if _whole(header, "version") > VERSION:
            raise BonecastError(
                f"the format's version is {header['version']}, and this Bonecast reads up to "
                f"{VERSION}; upgrade Bonecast"
            )
        if header.get("joints") != list(JOINTS):
            raise _bad(header, "joints", "the names in bonecast.JOINTS, in that order")
        fps, ahead = (_number(header, key, least=0) for key in ("fps", "ahead"))
        details = _part(header, "details", dict) or {}
        return About(fps=fps, ahead=ahead, details=details), checked_space(header.get("space"))


def _scene(entry: dict[str, Any], space: Space, ahead: float | None) -> Scene:
    if "format" in entry:
        raise BonecastError("a second header; keep one recording in a file")
    index, time = _whole(entry, "frame"), _number(entry, "time")
    if time is None:
        raise _bad(entry, "time", "seconds")
    bodies, (floor, levelling) = _part(entry, "bodies", list), camera_in(entry)
    if bodies is None or not all(isinstance(body, dict) for body in bodies):
        raise _bad(entry, "bodies", "a list of objects")
    events = _part(entry, "events", list)
    if not all(isinstance(event, dict) for event in events or ()):
        raise _bad(entry, "events", "a list of objects")
    poses, levelling = poses_in(entry), levelling if space == "camera" else None
    farthest = FARTHEST_TRAVELLED if poses else FARTHEST
    people = [_body(body, ahead, levelling, farthest) for body in bodies]
    if len({body.id for body in people}) < len(people):
        raise BonecastError("two bodies have the same person number; delete one")
    return Scene(
        index=index,
        time=time,
        bodies=people,
        floor=floor,
        space=space,
        events=None if events is None else [_event(event) for event in events],
        **poses,
    )


def _event(event: dict[str, Any]) -> Event:
    for key in ("name", "hand", "zone", "outcome"):
        if not isinstance(event.get(key), str if key == "name" else str | None):
            raise _bad(event, key, "text")
    details = map(event.get, ("hand", "zone", "outcome"))
    return Event(event["name"], _whole(event, "person"), *details)


def _body(
    body: dict[str, Any], ahead: float | None, levelling: np.ndarray | None, farthest: float
) -> Body:
    motion = SavedMotion()
    if "predicted" in body:
        keys = "velocities", "predicted"
        motion = SavedMotion(ahead, *(_array(body, k, (JOINT_COUNT, 3), -1e30, 1e30) for k in keys))
    return Body(
        id=_whole(body, "person"),
        positions=_array(body, "positions", (JOINT_COUNT, 3), -farthest, farthest),
        **certainty_in(body),
        motion=motion,
        hands_and_head=_hands_and_head(body),
        levelling=levelling,
    )


def _hands_and_head(body: dict[str, Any]) -> SavedHandsAndHead | None:
    unknown = {"hands_closed": [None] * 2, "head_orientation": [None] * 4}
    if not (given := {key: body[key] for key in unknown if body.get(key) is not None}):
        return None
    head = _array(unknown | given, "head_orientation", (4,), -1.01, 1.01)
    if not (np.isnan(head).all() or abs(np.linalg.norm(head) - 1) < 0.01):
        raise _bad(body, "head_orientation", "a quaternion of length 1, or null four times")
    return SavedHandsAndHead(_array(unknown | given, "hands_closed", (2,), 0, 1), head)


def _array(
    body: dict[str, Any], key: str, shape: tuple[int, ...], low: float, high: float
) -> np.ndarray:
    try:
        array = np.array(body.get(key), dtype=float)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    if array.shape != shape or ((array < low) | (array > high)).any():
        size = " lists of ".join(map(str, shape))
        raise _bad(body, key, f"{size} numbers from {low:g} to {high:g}, or null")
    return array


def _whole(entry: dict[str, Any], key: str) -> int:
    value = entry.get(key)
    if type(value) is not int or not 0 <= value < 10**18:
        raise _bad(entry, key, "a whole number, 0 or more")
    return value


def _number(entry: dict[str, Any], key: str, least: float = -1e19) -> float | None:
    value = entry.get(key)
    if value is not None and (type(value) not in (int, float) or not least <= value < 1e19):
        raise _bad(entry, key, "a number" if least else "a number, 0 or more")
    return None if value is None else float(value)


def _part(entry: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(entry.get(key), kind | None):
        raise _bad(entry, key, "a list" if kind is list else "an object")
    return entry.get(key)


def _bad(entry: dict[str, Any], key: str, wanted: str) -> BonecastError:
    found = json.dumps(entry[key])[:40] if key in entry else "missing"
    return BonecastError(f"{key} is {found}; give {wanted}")

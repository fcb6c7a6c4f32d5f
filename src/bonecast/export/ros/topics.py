"""What each ROS topic says of a scene: REP-155's, TF, and markers for RViz."""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from bonecast.drawing.palette import PEOPLE, PersonColours
from bonecast.export.ros.links import LINKS, are_known, joint_angles, link_poses
from bonecast.export.writer import camera_of, measured_positions
from bonecast.geometry import rigid
from bonecast.geometry import rotations as q
from bonecast.kinematics.layouts import as_keypoints
from bonecast.scene.anatomy import box_around
from bonecast.scene.body import UNTIMED, Body
from bonecast.scene.frame import Header
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES
from bonecast.scene.track import About
from bonecast.sources.ros.dds import message_types
from bonecast.system.errors import BonecastError

CAMERA_FRAME, FLOOR_FRAME = "bonecast_camera", "bonecast_floor"
TRACKED, MARKERS, EVENTS = "/humans/bodies/tracked", "/bonecast/markers", "/bonecast/events"
SHARED_TOPICS = {
    TRACKED: "hri_msgs/msg/IdsList",
    "/tf": "tf2_msgs/msg/TFMessage",
    MARKERS: "visualization_msgs/msg/MarkerArray",
    EVENTS: "std_msgs/msg/String",
}
BODY_TOPICS = {
    "position": "geometry_msgs/msg/PointStamped",
    "predicted_position": "geometry_msgs/msg/PointStamped",
    "velocity": "geometry_msgs/msg/TwistStamped",
    "joint_states": "sensor_msgs/msg/JointState",
    "skeleton2d": "hri_msgs/msg/Skeleton2D",
    "roi": "hri_msgs/msg/NormalizedRegionOfInterest2D",
    "cropped": "sensor_msgs/msg/Image",
    "gesture": "hri_msgs/msg/Gesture",
}

_AHEAD = 0.3  # seconds, as in our own pictures
_GESTURES = {("raise_hand", "left"): 3, ("raise_hand", "right"): 4, ("wave", "left"): 6}
_GESTURES["wave", "right"] = 6
_Z_UP = np.array([[0.0, 0, -1], [-1, 0, 0], [0, 1, 0]])  # from world space to REP-103's axes
_LINE_LIST, _SPHERE_LIST, _TEXT, _DELETE_ALL = 5, 7, 9, 3
_BONES, _HIPS, _HEAD = np.array(BONES), [8, 16], 3
_FRAME_NAME = re.compile(r"[^\s/][^\s]{0,199}")


class Message(NamedTuple):
    """One message, which is worked out only if `data` is called. That gives None if it is unknown.

    Attributes:
        is_event: Whether a later one on its topic cannot make up for it.
    """

    topic: str
    kind: str
    data: Callable[[], bytes | None]
    is_event: bool = False


def _new(kind: str, *fields: Any) -> Any:
    """A message from its fields in order. `kind` is like "std_msgs/Header"."""
    return message_types().types[kind.replace("/", "/msg/")](*fields)


def _packed(make: Callable[[], Any]) -> bytes | None:
    if (message := make()) is None:
        return None
    return bytes(message_types().serialize_cdr(message, message.__msgtype__, little_endian=True))


def body_name(person: int) -> str:
    """A topic's parts cannot start with a digit."""
    return f"b{person}".replace("-", "_")


class Topics:
    """Turns scenes into messages.

    Args:
        frame: The TF frame of the camera's axes, instead of the one that its images name.

    Raises:
        BonecastError: The ros extra is not installed.
    """

    def __init__(self, about: About, frame: str | None = None) -> None:
        message_types()
        if frame is not None and not _FRAME_NAME.fullmatch(frame := frame.removeprefix("/")):
            raise BonecastError(f"`ros_frame` is {frame!r}; give the name of a TF frame")
        self._about, self._frame, self._colours = about, frame, PersonColours()
        self._ahead = None if about.is_stills else _AHEAD if about.ahead is None else about.ahead

    def header(self, scene: Scene, stamp: int) -> Header:
        """The sensor's own, if the scene still has it. Otherwise one with this stamp."""
        header = scene.frame.header if scene.frame else None
        if header is None or (scene.frame and scene.frame.time != scene.time):  # as in a loop
            header = (header or self._about.ros_header or Header(0, ""))._replace(stamp=stamp)
        return header._replace(frame_id=self._frame or header.frame_id or CAMERA_FRAME)

    def messages(self, scene: Scene, header: Header) -> Iterator[Message]:
        shot = _Shot(scene, header, self._about, self._ahead)
        colours = self._colours.update(scene)
        people = [_Person(body, shot, PEOPLE[colours[body.id]]) for body in scene.bodies]
        makers: dict[str, Callable[[], Any]] = {
            TRACKED: lambda: _new("hri_msgs/IdsList", shot.header, [one.name for one in people]),
            "/tf": partial(_tf, shot, people),
            MARKERS: partial(_markers, shot, people),
        }
        for topic, make in makers.items():
            yield Message(topic, SHARED_TOPICS[topic], partial(_packed, make))
        for person in people:
            for name, kind in BODY_TOPICS.items():
                topic = f"/humans/bodies/{person.name}/{name}"
                yield Message(
                    topic, kind, partial(_packed, getattr(person, name)), name == "gesture"
                )
        for event in scene.events:
            text = json.dumps({**event.as_dict(), "stamp": header.stamp / 1e9})
            make = partial(_new, "std_msgs/String", text)
            yield Message(EVENTS, SHARED_TOPICS[EVENTS], partial(_packed, make), True)


class _Shot:
    """What all messages of one scene share.

    Attributes:
        header: For whatever is in space.
        turn: `(3, 3)`, from the scene's axes to those of that header's frame.
    """

    def __init__(self, scene: Scene, source: Header, about: About, ahead: float | None) -> None:
        self.scene, self.ahead, self.sensor = scene, ahead, source.frame_id
        self.camera = camera_of(scene, about)
        seconds, nanoseconds = divmod(source.stamp, 10**9)
        self.stamp = _new("builtin_interfaces/Time", seconds, nanoseconds)
        self.to_sensor = q.matrix_about(q.Z, -source.rotate).round()
        is_world = scene.space == "world"
        self.turn = _Z_UP if is_world else self.to_sensor
        self.header = self.header_in(FLOOR_FRAME if is_world else self.sensor)

    def header_in(self, frame: str) -> Any:
        return _new("std_msgs/Header", self.stamp, frame)

    def transform(self, parent: str, child: str, place: np.ndarray, turn: np.ndarray) -> Any:
        w, x, y, z = turn.tolist()
        pose = _new(
            "geometry_msgs/Transform", _vector(place), _new("geometry_msgs/Quaternion", x, y, z, w)
        )
        return _new("geometry_msgs/TransformStamped", self.header_in(parent), child, pose)

    @cached_property
    def seen_by_camera(self) -> dict[int, Body]:
        """The bodies in the camera's axes, if its image is known."""
        if self.camera is None:
            return {}
        return {body.id: body for body in self.scene.in_space("camera").bodies}

    def shares(self, pixels: np.ndarray) -> np.ndarray:
        """`(n, 2)` pixels of the upright image, from 0 to 1 across the sensor's own."""
        assert self.camera
        from_middle = (pixels + 0.5) / (self.camera.width, self.camera.height) - 0.5
        return from_middle @ self.to_sensor[:2, :2].T + 0.5


class _Person:
    """One body's messages. Each of `BODY_TOPICS` is a method."""

    def __init__(self, body: Body, shot: _Shot, colour: tuple[int, int, int]) -> None:
        self.name, self._shot, self._given, self._colour = body_name(body.id), shot, body, colour

    @cached_property
    def _body(self) -> Body:
        return self._given.transformed(self._shot.turn, np.zeros(3))

    @cached_property
    def _is_known(self) -> np.ndarray:
        return np.isfinite(measured_positions(self._given)).all(axis=1)

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their places and rotations, and which of them are more than guesses."""
        places, turns = link_poses(self._body.positions, self._body.orientations)
        return places, turns, are_known(self._is_known) & np.isfinite(turns).all(axis=1)

    @cached_property
    def _predicted(self) -> np.ndarray | None:
        ahead, motion = self._shot.ahead, self._given.motion
        if not ahead or motion is None or motion is UNTIMED:
            return None
        return self._body.predict(ahead)

    def position(self) -> Any:
        return self._between_hips(self._body.positions)

    def predicted_position(self) -> Any:
        return None if self._predicted is None else self._between_hips(self._predicted)

    def velocity(self) -> Any:
        if self._shot.ahead is None or self._given.motion in (None, UNTIMED):
            return None
        if not np.isfinite(linear := self._body.velocities[_HIPS].mean(axis=0)).all():
            return None
        twist = _new("geometry_msgs/Twist", _vector(linear), _vector(np.zeros(3)))
        return _new("geometry_msgs/TwistStamped", self._shot.header, twist)

    def joint_states(self) -> Any:
        if not (angles := joint_angles(*self._links[1:])):
            return None
        names, none = [f"{name}_{self.name}" for name in angles], np.zeros(0)
        values = np.array(list(angles.values()))
        return _new("sensor_msgs/JointState", self._shot.header_in(""), names, values, none, none)

    def skeleton2d(self) -> Any:
        if (body := self._shot.seen_by_camera.get(self._given.id)) is None:
            return None
        points = as_keypoints(body, "ros18", self._shot.camera)
        assert points.pixels is not None
        rows = np.c_[self._shot.shares(points.pixels), points.confidence]
        rows[~(np.abs(rows - 0.5) <= 0.5).all(axis=1)] = 0  # outside the image, or missing
        skeleton = [_new("hri_msgs/NormalizedPointOfInterest2D", *row) for row in rows.tolist()]
        return _new("hri_msgs/Skeleton2D", self._shot.header_in(self._shot.sensor), skeleton)

    def roi(self) -> Any:
        if self._box is None:
            return None
        corners = np.sort(self._shot.shares(self._box.reshape(2, 2)), axis=0).ravel().tolist()
        header, score = self._shot.header_in(self._shot.sensor), self._given.score
        return _new(
            "hri_msgs/NormalizedRegionOfInterest2D", header, *corners, score if score >= 0 else 1.0
        )

    def cropped(self) -> Any:
        if self._box is None or (frame := self._shot.scene.frame) is None:
            return None
        left, top, right, bottom = np.round(self._box + 0.5).astype(int)
        depth = np.ascontiguousarray(frame.millimetres[top:bottom, left:right], "<u2")
        (height, width), header = depth.shape, self._shot.header_in(self._shot.sensor)
        data = depth.ravel().view(np.uint8)
        return _new("sensor_msgs/Image", header, height, width, "16UC1", 0, 2 * width, data)

    def gesture(self) -> Any:
        own = (event for event in self._shot.scene.events if event.person == self._given.id)
        codes = {_GESTURES.get((event.name, event.detail), 0) for event in own} - {0}
        code = 5 if codes == {3, 4} else max(codes, default=0)
        return _new("hri_msgs/Gesture", self._shot.header, code) if code else None

    def transforms(self) -> Iterator[Any]:
        """The body's frame, wherever its hips are thought to be, and its measured links in that."""
        places, turns, is_known = self._links
        if not np.isfinite([*places[0], *turns[0]]).all():
            return
        root, back = f"body_{self.name}", q.inverse(turns[0])
        yield self._shot.transform(self._shot.header.frame_id, root, places[0], turns[0])
        places, turns = q.rotate(back, places - places[0]), q.multiply(back, turns)
        for link in np.flatnonzero(is_known[1:]) + 1:
            yield self._shot.transform(
                root, f"{LINKS[link]}_{self.name}", places[link], turns[link]
            )

    def markers(self) -> Iterator[Any]:
        """The skeleton, with its guesses faint, and a ghost of where it is going."""
        joints, is_known = self._body.positions, self._is_known
        is_sure = is_known[_BONES].all(axis=1)
        yield self._marker("bones", _LINE_LIST, 0.025, 1.0, joints[_BONES[is_sure]])
        yield self._marker("joints", _SPHERE_LIST, 0.06, 1.0, joints[is_known, None])
        yield self._marker("guesses", _LINE_LIST, 0.01, 0.4, joints[_BONES[~is_sure]])
        if (predicted := self._predicted) is not None:
            yield self._marker("predicted", _LINE_LIST, 0.015, 0.5, predicted[_BONES[is_sure]])
            paths = np.stack([joints, predicted], axis=1)[is_known]
            yield self._marker("motion", _LINE_LIST, 0.006, 0.7, paths)
        if np.isfinite(above := 2.5 * joints[_HEAD] - 1.5 * joints[_HEAD - 1]).all():
            yield _marker(
                self._shot,
                "names",
                self._given.id,
                _TEXT,
                0.15,
                (1, 1, 1, 1),
                above,
                text=self.name,
            )

    @cached_property
    def _box(self) -> np.ndarray | None:
        if (body := self._shot.seen_by_camera.get(self._given.id)) is None:
            return None
        assert self._shot.camera
        return (
            box if np.isfinite(box := box_around(body.positions, self._shot.camera)).all() else None
        )

    def _between_hips(self, positions: np.ndarray) -> Any:
        if not np.isfinite(place := positions[_HIPS].mean(axis=0)).all():
            return None
        point = _new("geometry_msgs/Point", *place.tolist())
        return _new("geometry_msgs/PointStamped", self._shot.header, point)

    def _marker(self, name: str, kind: int, size: float, alpha: float, groups: np.ndarray) -> Any:
        """Of `(n, k, 3)` points, less the groups with a missing one. None if that leaves none."""
        points = groups[np.isfinite(groups).all(axis=(1, 2))].reshape(-1, 3)
        colour = (*(value / 255 for value in self._colour), alpha)
        return (
            _marker(self._shot, name, self._given.id, kind, size, colour, points=points)
            if len(points)
            else None
        )


def _vector(values: np.ndarray) -> Any:
    return _new("geometry_msgs/Vector3", *values.tolist())


def _tf(shot: _Shot, people: list[_Person]) -> Any:
    transforms = [transform for person in people for transform in person.transforms()]
    if shot.scene.floor:
        on_floor = rigid.compose(_Z_UP, 0) @ shot.scene.camera_to("world")
        pose = rigid.compose(shot.to_sensor, 0) @ rigid.invert(on_floor)
        turn = q.from_matrix(pose[:3, :3])
        transforms.append(shot.transform(shot.sensor, FLOOR_FRAME, pose[:3, 3], turn))
    return _new("tf2_msgs/TFMessage", transforms) if transforms else None


def _markers(shot: _Shot, people: list[_Person]) -> Any:
    """Each array starts afresh, so that nobody stays behind where a message was lost."""
    markers = [_marker(shot, "", 0, 0, 0, (0, 0, 0, 0), action=_DELETE_ALL)]
    markers += (marker for person in people for marker in person.markers() if marker)
    return _new("visualization_msgs/MarkerArray", markers)


def _marker(
    shot: _Shot,
    name: str,
    number: int,
    kind: int,
    size: float,
    colour: tuple[float, ...],
    place: np.ndarray | None = None,
    *,
    points: np.ndarray | None = None,
    text: str = "",
    action: int = 0,
) -> Any:
    point, no_bytes = message_types().types["geometry_msgs/msg/Point"], np.zeros(0, np.uint8)
    origin = point(0, 0, 0) if place is None else point(*place.tolist())
    width = 0 if kind == _LINE_LIST else size  # RViz warns of a size that it has no use for
    return message_types().types["visualization_msgs/msg/Marker"](
        header=shot.header,
        ns=name,
        id=number % 2**31,
        type=kind,
        action=action,
        pose=_new("geometry_msgs/Pose", origin, _new("geometry_msgs/Quaternion", 0, 0, 0, 1)),
        scale=_new("geometry_msgs/Vector3", *((0, 0) if kind == _TEXT else (size, width)), width),
        color=_new("std_msgs/ColorRGBA", *colour),
        lifetime=_new("builtin_interfaces/Duration", 1, 0),
        frame_locked=False,
        points=[] if points is None else [point(*row) for row in points.tolist()],
        colors=[],
        texture_resource="",
        texture=_new("sensor_msgs/CompressedImage", shot.header, "", no_bytes),
        uv_coordinates=[],
        text=text,
        mesh_resource="",
        mesh_file=_new("visualization_msgs/MeshFile", "", no_bytes),
        mesh_use_embedded_materials=False,
    )

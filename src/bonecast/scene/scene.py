"""Something that a person has just done."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, get_args

import numpy as np

from bonecast.geometry import rigid
from bonecast.scene.body import Body, carried
from bonecast.scene.floor import Floor
from bonecast.scene.frame import DepthFrame
from bonecast.scene.registration import at_origin, to_color
from bonecast.system.errors import BonecastError


@dataclass(frozen=True, slots=True)
class Event:
    """One entry of `Scene.events`.

    Attributes:
        name: Such as "enter", "wave" or "zone_leave".
        person: The `Body.id` of who did it. They may be out of view by now.
        hand: "left" or "right", the person's own, for what a hand does.
        zone: The zone's name, for "zone_enter" and "zone_leave".
        outcome: What is about to happen, for "tell".
    """

    name: str
    person: int
    hand: str | None = None
    zone: str | None = None
    outcome: str | None = None

    @property
    def detail(self) -> str:
        """The hand, the zone or the outcome, whichever it has, or else an empty string."""
        return self.hand or self.zone or self.outcome or ""

    def as_dict(self) -> dict[str, str | int]:
        """The attributes that it has, for JSON."""
        values = {key: getattr(self, key) for key in self.__slots__}
        return {key: value for key, value in values.items() if value is not None}


if TYPE_CHECKING:
    from PIL.Image import Image


Space = Literal["camera", "world", "map"]
SPACES: tuple[Space, ...] = get_args(Space)


def checked_space(space: object) -> Space:
    if space not in SPACES:
        raise BonecastError(f"the space is {space!r}; give camera, world or map")
    return SPACES[SPACES.index(space)]


class SceneImages(Protocol):
    """Computes one frame's per-pixel results on demand, for `bodies` in the camera's axes.

    See the attributes of `Scene`.
    """

    def body_index(self, bodies: list[Body]) -> np.ndarray: ...

    def parts(self, bodies: list[Body]) -> np.ndarray: ...

    def part_probabilities(self, bodies: list[Body]) -> np.ndarray: ...

    def proposals(self, bodies: list[Body]) -> dict[str, np.ndarray]: ...

    def draw(self, scene: "Scene", **options: Any) -> "Image": ...


@dataclass(frozen=True, eq=False, slots=True)
class View:
    """One camera of a rig, at one moment.

    Attributes:
        frame: Its latest frame, or None if it has sent none lately.
        pose: `(4, 4)`, from its axes to the rig's, as of now if the camera was bumped.
        time: That frame's time on the rig's clock, as far as people's movement shows it.
        is_moved: Whether it disagrees with the others, as if it had been moved, and is left out.
    """

    frame: DepthFrame | None
    pose: np.ndarray
    time: float
    is_moved: bool = False
    images: SceneImages | None = None


def _with_cameras(bodies: list[Body], frame: DepthFrame) -> list[Body]:
    depth, color = at_origin(frame.camera), frame.color_view
    cameras = (depth, color) if color else (depth,)
    for body in bodies:
        if not body.cameras:  # as from a tracker, for which a copy would be a waste
            object.__setattr__(body, "cameras", cameras)
    return [body if body.cameras == cameras else replace(body, cameras=cameras) for body in bodies]


class Scene:
    """The bodies at one time and, if it comes from a tracker, what each pixel shows.

    Images have the frame's height and width. Each is computed when it is first asked for.

    Args:
        floor: The floor, or a function that gives it, which is called only when it is wanted.
        events: A list, or what computes it when it is wanted. None if they are unknown.
        images: Filled in by the tracker.

    Attributes:
        bodies: The people, nearest first if they come from a tracker.
        time: Seconds, on the device's clock if the source has one.
        index: The frame's number in its recording.
        space: The axes that the bodies are in.
        frame: The frame that was tracked, or None, as for a scene from a file. Of a rig, it
            is the first camera's, if the rig has that camera's axes.
        views: One for each camera of a rig, whose axes are then the "camera" space. Else empty.
        travel: `(4, 4)` from this frame's camera axes to the room's, which are those of the first
            frame. None while the camera has not moved, and for a rig.
        start: `(4, 4)` from the room's axes to the map's, in which poses were given, or None.
    """

    def __init__(
        self,
        *,
        bodies: list[Body],
        time: float,
        index: int,
        floor: Floor | Callable[[], Floor | None] | None = None,
        space: Space = "camera",
        frame: DepthFrame | None = None,
        images: SceneImages | None = None,
        events: list[Event] | Callable[[], list[Event]] | None = None,
        views: tuple[View, ...] = (),
        travel: np.ndarray | None = None,
        start: np.ndarray | None = None,
    ) -> None:
        self.travel, self.start = travel, start
        self.bodies, self.time, self.index = bodies, float(time), int(index)
        self.space, self.frame, self.views = checked_space(space), frame, views
        self._floor, self._images, self._events = floor, images, events
        if bodies and frame is not None and space == "camera":
            self.bodies = _with_cameras(bodies, frame)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has its floor and events worked out, since they need earlier frames."""
        events = self.events if self.has_events else None
        return vars(self) | {"_floor": self.floor, "_events": events}

    def __repr__(self) -> str:
        return f"<Scene at {self.time:g} s, bodies={len(self.bodies)}>"

    @property
    def floor(self) -> Floor | None:
        """The floor as of this frame, if it is known. Asking changes no other result."""
        return self._floor() if callable(self._floor) else self._floor

    @property
    def start_floor(self) -> Floor | None:
        """The same floor in the room's axes: as the camera stood above it at the start."""
        floor = self.floor
        return floor.transformed(self.travel) if floor and self.travel is not None else floor

    @property
    def camera_pose(self) -> np.ndarray:
        """`(4, 4)` from this frame's camera axes to the map's, as given or as estimated.

        Without given poses, the map's axes are those of the first frame.
        """
        travel = np.eye(4) if self.travel is None else self.travel.copy()
        return travel if self.start is None else self.start @ travel

    @property
    def to_room(self) -> np.ndarray | None:
        """`(4, 4)` from the bodies' axes to those of `in_room`, or None if they are the same."""
        if self.space == "map" and self.start is not None:
            return rigid.invert(self.start)
        return self.travel if self.space == "camera" else None

    def in_room(self) -> "Scene":
        """In axes that stay put: the world's if it has those, or else the first frame's."""
        pose, is_level = self.to_room, self.space == "camera"
        if pose is None and self.space != "map":
            return self
        bare = self.replace(bodies=[], frame=None, images=None)  # so that no frame is kept alive
        return Scene(
            bodies=self.bodies if pose is None else carried(self.bodies, pose, is_level=is_level),
            time=self.time,
            index=self.index,
            floor=lambda: bare.start_floor,
            events=self._events,
        )

    def with_start_floor(self, floor: Floor | None) -> "Scene":
        """A copy with another `start_floor`, and the same bodies."""
        if floor and self.travel is not None:
            floor = floor.transformed(rigid.invert(self.travel))
        return self.replace(floor=floor)

    @cached_property
    def events(self) -> list[Event]:
        """What has just happened. Each event is in one scene only, whichever others are asked."""
        return self._events() if callable(self._events) else list(self._events or ())

    @property
    def has_events(self) -> bool:
        """Whether `events` is known, even if empty. It is not for a scene that was made by hand."""
        return self._events is not None

    @property
    def images(self) -> SceneImages | None:
        return self._images

    def replace(self, **changes: Any) -> "Scene":
        """A copy with some of the constructor's arguments changed. It computes nothing."""
        same: dict[str, Any] = {
            "bodies": self.bodies,
            "time": self.time,
            "index": self.index,
            "floor": self._floor,
            "space": self.space,
            "frame": self.frame,
            "images": self._images,
            "events": self._events,
            "views": self.views,
            "travel": self.travel,
            "start": self.start,
        }
        return Scene(**same | changes)

    def without_frame(self) -> "Scene":
        """A copy that is small enough to keep by the thousand, since it lets go of the depth."""
        for body in self.bodies:
            if body.hands_and_head is not None:
                body.hands_and_head.release_frames()
            if body.figure is not None:
                body.figure.release_frames()
        return self.replace(frame=None, images=None, views=())

    def seen_from(self, camera: int) -> "Scene":
        """A rig's scene in the axes of one of its `views`, with that one's frame and images."""
        if camera not in range(len(self.views)):
            raise BonecastError(
                f"there is no camera {camera!r} among this scene's {len(self.views)} views; "
                "count from 0, in a scene from `Tracker(rig=...)`"
            )
        view, scene = self.views[camera], self.in_space("camera")
        back = rigid.invert(view.pose)
        return scene.replace(
            bodies=[body.transformed(back[:3, :3], back[:3, 3]) for body in scene.bodies],
            floor=lambda: (floor := self.floor) and floor.transformed(back),
            frame=view.frame,
            images=view.images,
            views=(),
        )

    def in_space(self, space: Space) -> "Scene":
        """The same scene in other axes, velocities and predictions too."""
        if checked_space(space) == self.space:
            return self
        if not self.bodies:
            return self.replace(space=space)
        if "world" in (space, self.space) and self.floor is None:
            raise BonecastError(
                f"frame {self.index} has no floor to take it from {self.space} to {space} space; "
                "give the camera's height and pitch as `floor`"
            )
        pose = self.camera_to(space) @ rigid.invert(self.camera_to(self.space))
        bodies = carried(self.bodies, pose, is_level=(self.space, space) == ("camera", "map"))
        return self.replace(bodies=bodies, space=space)

    def camera_to(self, space: Space) -> np.ndarray:
        """`(4, 4)` from this frame's camera axes to a space's. The world's needs a floor."""
        if space != "world" or (floor := self.floor) is None:
            return self.camera_pose if space == "map" else np.eye(4)
        if self.travel is None:
            return rigid.compose(floor.rotation, (0, floor.height, 0))
        # Heights are above this frame's floor, and the rest goes by where the camera started.
        at_start = floor.transformed(rigid.compose(self.travel[:3, :3], 0)) or floor
        pose = rigid.compose(at_start.rotation, 0) @ self.travel
        pose[1, 3] = floor.height
        return pose

    def draw(self, **options: Any) -> "Image":
        """The camera's view with skeletons and predictions. See `bonecast.drawing.draw`."""
        images = next((view.images for view in self.views if view.images), None)
        return (images or self._tracked_images()).draw(self, **options)

    @cached_property
    def body_index(self) -> np.ndarray:
        """For each pixel, its person's place in `bodies`, or -1. `int8`."""
        return self._tracked_images().body_index(self.in_space("camera").bodies)

    @property
    def mask(self) -> np.ndarray:
        """Everybody's silhouettes: 255 where `body_index` has a person, else 0. `uint8`."""
        return (self.body_index >= 0) * np.uint8(255)

    @cached_property
    def point_clouds(self) -> list[np.ndarray]:
        """For each of `bodies`, the `(n, 3)` points of its pixels in every camera, in `space`."""
        if self.views:
            cameras = [n for n, view in enumerate(self.views) if view.images and not view.is_moved]
            each = [(self.views[n].pose, self.seen_from(n).point_clouds) for n in cameras]
            clouds = [
                np.vstack([np.empty((0, 3)), *(rigid.apply(pose, own[n]) for pose, own in each)])
                for n in range(len(self.bodies))
            ]
        else:
            rows, columns = (self.body_index >= 0).nonzero()
            assert self.frame is not None
            points = self.frame.camera.rays(np.column_stack([columns, rows]))
            points *= self.frame.millimetres[rows, columns, None] / 1000
            clouds = [points[self.body_index[rows, columns] == n] for n in range(len(self.bodies))]
        floor = self.floor if self.space == "world" else None
        return [floor.to_world(cloud) for cloud in clouds] if floor else clouds

    @cached_property
    def color_body_index(self) -> np.ndarray:
        """`body_index` for the pixels of the colour picture, which it does not decode."""
        index, frame = self.body_index, self.frame
        if frame is None or frame.color_view is None:
            raise BonecastError("this scene has no colour camera; track frames that have colour")
        return to_color(index, frame.millimetres, frame.camera, frame.color_view)

    @property
    def color_mask(self) -> np.ndarray:
        """`mask` for the pixels of the colour picture."""
        return (self.color_body_index >= 0) * np.uint8(255)

    @cached_property
    def parts(self) -> np.ndarray:
        """For each pixel of `bodies`, its likeliest part's index in `PARTS`; 0 elsewhere."""
        return self._tracked_images().parts(self.in_space("camera").bodies)

    @cached_property
    def part_probabilities(self) -> np.ndarray:
        """`(height, width, 32)` in the order of `PARTS`, whether or not anybody was found.

        They are the forest's, but on the pixels of `bodies` their skeletons weigh the parts.
        """
        return self._tracked_images().part_probabilities(self.in_space("camera").bodies)

    @cached_property
    def proposals(self) -> dict[str, np.ndarray]:
        """For each body part, rows of x, y, z and score, best first, for everybody in the frame.

        They are the mean-shift modes of the part's probabilities, moved 4 cm under the skin, and
        always in the camera's axes. A score is the probability-weighted area around the mode, in
        square metres.
        """
        return self._tracked_images().proposals(self.in_space("camera").bodies)

    def _tracked_images(self) -> SceneImages:
        if self._images is None:
            raise BonecastError("this scene has no depth frame; take one from a Tracker")
        return self._images

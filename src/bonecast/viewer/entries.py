"""From scenes to entries: what has to be worked out in order, from the first scene on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bonecast.drawing.palette import PersonColours
from bonecast.forecast.tells.live import Tells
from bonecast.geometry import rigid
from bonecast.scene.body import MAX_TILT, Body
from bonecast.scene.floor import Floor
from bonecast.scene.levelling import mounting_of
from bonecast.scene.scene import Event, Scene, View
from bonecast.tracking.scene_images import ForestImages

NOMINAL_HEIGHT = 1.2
"""Metres above the floor, of a camera whose place is unknown."""


class FrameKey(NamedTuple):
    """What finds one camera's frame again, and shows it as the tracker took it."""

    time: float
    number: int
    roll: int
    is_moved: bool


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One scene, and what the viewer knows around it.

    Attributes:
        position, seconds: Counted from the first scene.
        ground: The scene's floor, or else the last one, or else a guess of which way is up,
            as this scene's camera stands above it.
        is_grounded: Whether that is no guess.
        colours: For each person, an index into `PEOPLE`.
        chances: For each person, each tell's probability.
        keys: For each camera, or None if it has no frame.
    """

    position: int
    seconds: float
    scene: Scene
    ground: Floor
    is_grounded: bool
    colours: dict[int, int]
    chances: dict[int, dict[str, float]]
    keys: tuple[FrameKey | None, ...]

    def body(self, person: int) -> Body | None:
        return next((body for body in self.scene.bodies if body.id == person), None)


class EntryMaker:
    """Takes one source's scenes, in order."""

    _floor: Floor | None  # like the two below, in the room's axes
    _upright: Floor | None
    _mounting: Floor | None
    _colours: PersonColours

    def __init__(self, *, is_stills: bool, tells: Tells | None = None) -> None:
        self._is_stills, self._tells = is_stills, tells
        self._count = 0
        self._origin: float | None = None
        self._forget()

    def __call__(self, scene: Scene) -> Entry:
        if self._is_stills:
            self._forget()
        self._origin = scene.time if self._origin is None else self._origin
        self._floor = scene.start_floor or self._floor
        self._mounting = mounting_of(scene.in_room()) if scene.bodies else self._mounting
        views = views_of(scene)
        if scene.travel is None or self._upright is None:
            self._upright = _upright(views[0])
        ground = scene.floor or under(scene, self._floor or _guess(self._upright, self._mounting))
        scene, chances = self._read_tells(scene)
        self._count += 1
        return Entry(
            position=self._count - 1,
            seconds=scene.time - self._origin,
            scene=scene,
            ground=ground,
            is_grounded=self._floor is not None,
            colours=self._colours.update(scene),
            chances=chances,
            keys=tuple(map(_key, views)),
        )

    def _forget(self) -> None:
        self._floor = self._upright = self._mounting = None
        self._colours = PersonColours()
        if self._tells:
            self._tells.reset()

    def _read_tells(self, scene: Scene) -> tuple[Scene, dict[int, dict[str, float]]]:
        """The scene with an event for each call, and everybody's chances."""
        if (tells := self._tells) is None:
            return scene, {}
        chances = {}
        events = [event for event in scene.events if event.outcome not in tells.outcomes]
        for body in scene.bodies:
            chances[body.id] = tells.observe(scene, body)
            if tells.call is not None:
                events.append(Event("tell", body.id, outcome=tells.call))
        return scene.replace(events=events), chances


def views_of(scene: Scene) -> tuple[View, ...]:
    """A rig's, or the one of a single camera."""
    return scene.views or (View(scene.frame, np.eye(4), scene.time, images=scene.images),)


def has_color(scene: Scene) -> bool:
    """Whether it has frames, and each has a colour camera. No picture is decoded."""
    frames = [view.frame for view in views_of(scene) if view.frame]
    return bool(frames) and all(frame.color_view for frame in frames)


def under(scene: Scene, start_floor: Floor) -> Floor:
    """A floor that is in the room's axes, in the scene's."""
    return scene.with_start_floor(start_floor).floor or start_floor


def to_world(now: Scene, ground: Floor, scenes: Iterable[Scene]) -> np.ndarray:
    """`(n, 4, 4)` from each scene's axes to the world's, which stay put as the camera moves.

    All go by the `ground` under one scene, so that they do not jump as the floor is corrected.
    """
    travels = np.array([np.eye(4) if s.travel is None else s.travel for s in (now, *scenes)])
    return now.replace(floor=ground).camera_to("world") @ rigid.invert(travels[0]) @ travels[1:]


def _roll(view: View) -> int:
    return view.images.roll if isinstance(view.images, ForestImages) else 0


def _key(view: View) -> FrameKey | None:
    if (frame := view.frame) is None:
        return None
    return FrameKey(frame.time, frame.index or 0, _roll(view), view.is_moved)


def _upright(view: View) -> Floor:
    """A guess of the floor, by how the tracker has turned a camera's frame."""
    roll = np.radians(_roll(view))
    return Floor.from_plane(view.pose[:3, :3] @ (-np.sin(roll), -np.cos(roll), 0), NOMINAL_HEIGHT)


def _guess(upright: Floor, mounting: Floor | None) -> Floor:
    """The first, unless the camera's mounting is far from it."""
    if mounting and mounting.degrees_from(upright) > MAX_TILT:
        return replace(mounting, height=NOMINAL_HEIGHT)
    return upright

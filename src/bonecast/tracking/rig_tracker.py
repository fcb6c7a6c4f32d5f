"""From a rig's moments to scenes. `Tracker(rig=...)` is the way in."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bonecast.detection.forest.trees import Forest
from bonecast.detection.people import Lap
from bonecast.events.log import EventLog
from bonecast.floor.log import FloorLog
from bonecast.geometry import rigid
from bonecast.scene.body import UNTIMED, Body
from bonecast.scene.floor import Floor
from bonecast.scene.rig import Moment, checked_moment
from bonecast.scene.scene import Scene, View
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.tracking.hands_and_head import Sighting, SightingLog, Sightings
from bonecast.tracking.rig_view import RigView
from bonecast.tracking.scene_images import ForestImages
from bonecast.tracking.tracklets import Tracklets

_LazyFloor = Callable[[], Floor | None]


class RigTracker:
    """People are tracked in the first camera's axes, since a rig's own may have any way up."""

    def __init__(
        self, view: RigView, poses: np.ndarray, tracklets: Tracklets, forest: Forest
    ) -> None:
        self._view, self._poses, self._tracklets, self._forest = view, poses, tracklets, forest
        self._from_first = rigid.invert(poses) @ poses[0]
        self._has_own_axes = not np.allclose(poses[0], np.eye(4))
        self._upright = np.eye(3) if self._has_own_axes else None  # turned with the bodies
        self._sightings = SightingLog()
        self.reset()

    def reset(self) -> None:
        self._view.reset()
        self._sightings.reset()
        self._events = EventLog()
        self._logs, self._index = [FloorLog() for _ in self._poses], -1
        self._floors: list[_LazyFloor | None] = [None for _ in self._poses]

    def update(self, moment: object, lap: Lap) -> Scene:
        """One moment's path: follow and search in each view, fuse, then associate and smooth."""
        frames = checked_moment(moment, len(self._poses))
        view, tracklets = self._view, self._tracklets
        skeletons = view.skeletons(frames, tracklets.expected, lap)
        levelling = self._upright if view.levelling is None else view.levelling
        bodies = tracklets.update(skeletons, view.clocks.time, levelling)
        view.keep(tracklets.confirmed, tracklets.awaits_newcomer)
        lap("tracking")
        skeletons_by_view = self._in_each_view(bodies)
        self._note_floors(frames, skeletons_by_view)
        self._attach_hands_and_heads(bodies, skeletons_by_view)
        if not all(frame.has_time for frame in frames if frame):
            bodies = [replace(body, motion=UNTIMED) for body in bodies]
        if self._has_own_axes:
            rotation, offset = self._poses[0, :3, :3], self._poses[0, :3, 3]
            bodies = [body.transformed(rotation, offset) for body in bodies]
        views = tuple(map(self._view_of, range(len(frames))))
        self._index = max(self._index + 1, (frames[0] and frames[0].index) or 0)
        floors = zip(self._floors, views, strict=True)
        floor = partial(_first_floor, [(f, v.pose) for f, v in floors if f and not v.is_moved])
        is_first_shown = not (self._has_own_axes or views[0].is_moved)
        return Scene(
            bodies=bodies,
            time=view.clocks.time,
            index=self._index,
            floor=floor,
            events=self._events.add(view.clocks.time, bodies, floor),
            frame=views[0].frame if is_first_shown else None,
            images=views[0].images if is_first_shown else None,
            views=views,
        )

    def _view_of(self, camera: int) -> View:
        frame, roll = self._view.frames[camera], self._view.views[camera].mounting.roll
        return View(
            frame=frame,
            pose=self._poses[camera],
            time=self._view.clocks.times[camera],
            is_moved=not self._view.bumps.trust[camera],
            images=ForestImages(frame, self._forest, roll) if frame else None,
        )

    def _in_each_view(self, bodies: list[Body]) -> np.ndarray:
        """`(cameras, people, 20, 3)`: the joints in each camera's axes."""
        joints = np.array([body.positions for body in bodies]).reshape(-1, 3)
        shape = (len(self._poses), len(bodies), JOINT_COUNT, 3)
        return rigid.apply(self._from_first, joints).reshape(shape)

    def _attach_hands_and_heads(self, bodies: list[Body], skeletons: np.ndarray) -> None:
        people: list[Sightings] = [() for _ in bodies]
        for n, frame in enumerate(self._view.frames):
            if frame is not None and self._view.bumps.trust[n]:
                to_first = self._from_first[n, :3, :3].T
                for place, body in enumerate(bodies):
                    people[place] += (
                        Sighting(frame, skeletons[n, place], body.confidence, to_first),
                    )
        self._sightings.attach(bodies, people, self._view.clocks.time)

    def _note_floors(self, frames: Moment, skeletons: np.ndarray) -> None:
        for n, frame in enumerate(frames):
            if frame is not None:
                down = self._view.views[n].mounting.down
                self._floors[n] = self._logs[n].add(frame, list(skeletons[n]), down)


def _first_floor(floors: list[tuple[_LazyFloor, np.ndarray]]) -> Floor | None:
    """In the rig's axes, from the first camera that shows one."""
    for floor_of, pose in floors:
        if floor := floor_of():
            return floor.transformed(pose)
    return None

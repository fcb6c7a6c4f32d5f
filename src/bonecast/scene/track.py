"""One person over time, and what saved tracks say of themselves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bonecast.scene.anatomy import standing_height, typical_lengths
from bonecast.scene.body import Body, HandsAndHead, SavedMotion, with_head
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.camera import Camera
from bonecast.scene.contacts import FEET, STANDING_HEIGHTS, contacts_over_time, foot_heights
from bonecast.scene.floor import Floor
from bonecast.scene.frame import Header
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINTS
from bonecast.system.errors import BonecastError


@dataclass(frozen=True, kw_only=True)
class About:
    """What holds for a whole run.

    Attributes:
        fps: The recording's frames a second: 0 for unrelated stills, None if unknown.
        ahead: How many seconds on the predicted positions lie, or None if there are none.
        details: The source, camera, model and settings, as plain data for JSON.
    """

    fps: float | None = None
    ahead: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_stills(self) -> bool:
        """Whether the frames are unrelated, rather than a video."""
        return self.fps == 0

    @property
    def is_offline(self) -> bool:
        """Whether `smooth_offline` made the positions, which then draw on later frames."""
        return self._settings.get("offline") is True

    @property
    def camera(self) -> Camera | None:
        """The one in whose axes "camera" space is, if `details` tell."""
        try:
            return None if "rig" in self.details else Camera(**self.details["camera"])
        except (BonecastError, KeyError, TypeError):
            return None

    @property
    def ros_header(self) -> Header | None:
        """That of its images, with no stamp, if they came from ROS."""
        frame_id, rotate = self.details.get("frame_id"), self._settings.get("rotate")
        rotate = rotate if rotate in (90, 180, 270, -90) else 0
        return Header(0, frame_id, int(rotate)) if isinstance(frame_id, str) else None

    def made_offline(self, **settings: Any) -> "About":
        """A copy whose `details` say so, with any other settings that changed."""
        settings = {**self._settings, "offline": True, **settings}
        return replace(self, details={**self.details, "settings": settings})

    @property
    def _settings(self) -> Mapping[str, Any]:
        return settings if isinstance(settings := self.details.get("settings"), dict) else {}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Track:
    """One person over the `n` frames in which they appear. Joints follow `JOINTS`.

    Attributes:
        person: The person's `Body.id`.
        frames: `(n,)` frame indices, rising, with gaps where the person is absent.
        times: `(n,)` in seconds.
        positions: `(n, 20, 3)` in metres; NaN where missing.
        confidence: `(n, 20)` from 0 to 1; NaN where missing.
        seen: `(n, 20)`, true where the camera saw the joint, false where inferred or missing.
        space: The axes of the positions.
        floors: For each frame, the floor or None.
        velocities, predicted: `(n, 20, 3)` each if `about.ahead` is set, or else None.
        about: What holds for the whole run.
        fitted_orientations, fitted_contacts: Those of the bodies, if all of them have some.
        hands_and_heads: For each frame, its body's `hands_and_head`.
        levellings: For each frame, its body's `levelling`.
        travels, starts: For each frame, its scene's `travel` and `start`.
    """

    person: int
    frames: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    space: Space = "camera"
    floors: Sequence[Floor | None] = ()
    velocities: np.ndarray | None = None
    predicted: np.ndarray | None = None
    about: About = field(default_factory=About)
    fitted_orientations: np.ndarray | None = None
    fitted_contacts: np.ndarray | None = None
    hands_and_heads: Sequence[HandsAndHead | None] = ()
    levellings: Sequence[np.ndarray | None] = ()
    travels: Sequence[np.ndarray | None] = ()
    starts: Sequence[np.ndarray | None] = ()

    @property
    def camera_poses(self) -> np.ndarray:
        """`(n, 4, 4)`: `Scene.camera_pose` in each frame."""
        return np.array([scene.camera_pose for scene in self.scenes()])

    def in_room(self) -> "Track":
        """In axes that stay put. See `Scene.in_room`."""
        has_moved = any(travel is not None for travel in self.travels)
        if self.space == "world" or not (has_moved or self.space == "map"):
            return self
        return Track.from_scenes(map(Scene.in_room, self.scenes()), self.about)[self.person]

    @cached_property
    def orientations(self) -> np.ndarray:
        """`(n, 20, 4)`: `Body.orientations` in each frame."""
        fitted, heads = self.fitted_orientations, np.full((len(self), 4), np.nan)
        for n, source in enumerate(self.hands_and_heads):
            heads[n] = source.head_orientation if source else np.nan
        return with_head(orientations(self.positions) if fitted is None else fitted, heads)

    @cached_property
    def hands_closed(self) -> np.ndarray:
        """`(n, 2)`: `Body.hands_closed` in each frame."""
        chances = np.full((len(self), 2), np.nan)
        for n, source in enumerate(self.hands_and_heads):
            chances[n] = source.hands_closed if source else np.nan
        return chances

    @cached_property
    def bone_lengths(self) -> np.ndarray:
        """`(19,)` in metres, in the order of `BONES`: medians, weighted by confidence."""
        return typical_lengths(self.positions, self.confidence)

    @property
    def height(self) -> float:
        """How tall the person is when standing, in metres."""
        return standing_height(self.bone_lengths)

    @cached_property
    def foot_contacts(self) -> np.ndarray:
        """`(n, 2)`, left then right: true where the heel or the toes stay put on the floor."""
        if self.fitted_contacts is not None:
            return self.fitted_contacts
        if (fixed := self.in_room()) is not self:
            return fixed.foot_contacts
        feet = self.positions[:, FEET]
        if self.space == "world":
            heights = feet[..., 1] - STANDING_HEIGHTS
        else:
            heights = foot_heights(self.positions)
            for n, (floor, levelling) in enumerate(zip_longest(self.floors, self.levellings)):
                if floor:
                    heights[n] = floor.to_world(feet[n])[..., 1] - STANDING_HEIGHTS
                elif levelling is not None:
                    heights[n] = foot_heights(self.positions[n] @ levelling.T)
        return contacts_over_time(self.times, feet, heights).max(axis=1)

    @staticmethod
    def from_scenes(scenes: Iterable[Scene], about: About | None = None) -> dict[int, "Track"]:
        """Each person's track, by rising id, in the first scene's space."""
        people: defaultdict[int, list[tuple[Scene, Body]]] = defaultdict(list)
        space = None
        for scene in scenes:
            space = space or scene.space
            scene = scene.in_space(space).without_frame()
            for body in scene.bodies:
                people[body.id].append((scene, body))
        return {person: _track(people[person], about or About()) for person in sorted(people)}

    @staticmethod
    def from_positions(
        times: ArrayLike, positions: ArrayLike, *, person: int = 0, space: Space = "camera"
    ) -> "Track":
        """From `(n,)` seconds and `(n, 20, 3)` metres. Joints that are not NaN count as seen."""
        positions = np.asarray(positions)
        seen = np.isfinite(positions).all(axis=2)
        return Track(
            person=person,
            frames=np.arange(len(positions)),
            times=np.asarray(times),
            positions=positions,
            confidence=np.where(seen, 1.0, np.nan),
            seen=seen,
            space=space,
        )

    def scenes(self) -> Iterator[Scene]:
        """This person alone, a frame at a time, for any writer."""
        turns, contacts = self.fitted_orientations, self.fitted_contacts
        for n, (index, time) in enumerate(zip(self.frames, self.times, strict=True)):
            motion = SavedMotion()
            if self.velocities is not None and self.predicted is not None:
                motion = SavedMotion(self.about.ahead, self.velocities[n], self.predicted[n])
            body = Body(
                id=self.person,
                positions=self.positions[n],
                confidence=self.confidence[n],
                seen=self.seen[n],
                motion=motion,
                settled_lengths=self.bone_lengths,
                fitted_orientations=None if turns is None else turns[n],
                fitted_contacts=None if contacts is None else contacts[n],
                hands_and_head=self.hands_and_heads[n] if self.hands_and_heads else None,
                levelling=self.levellings[n] if self.levellings else None,
            )
            yield Scene(
                bodies=[body],
                time=time,
                index=index,
                floor=self.floors[n] if self.floors else None,
                space=self.space,
                travel=self.travels[n] if self.travels else None,
                start=self.starts[n] if self.starts else None,
            )

    def joint(self, name: str) -> np.ndarray:
        """One joint's positions, `(n, 3)`."""
        if name not in JOINTS:
            raise KeyError(f"no joint is called {name!r}; give one of {', '.join(JOINTS)}")
        return self.positions[:, JOINTS.index(name)]

    def __len__(self) -> int:
        return len(self.frames)

    def __repr__(self) -> str:
        return f"<Track of person {self.person}: {len(self)} frames>"


def _track(sightings: list[tuple[Scene, Body]], about: About) -> Track:
    scenes, bodies = zip(*sightings, strict=True)
    ahead, space = about.ahead, scenes[0].space
    return Track(
        person=bodies[0].id,
        frames=np.array([scene.index for scene in scenes]),
        times=np.array([scene.time for scene in scenes]),
        positions=np.array([body.positions for body in bodies]),
        confidence=np.array([body.confidence for body in bodies]),
        seen=np.array([body.seen for body in bodies]),
        space=space,
        floors=tuple(scene.floor for scene in scenes),
        velocities=None if ahead is None else np.array([body.velocities for body in bodies]),
        predicted=None if ahead is None else np.array([body.predict(ahead) for body in bodies]),
        about=about,
        fitted_orientations=_stacked([body.fitted_orientations for body in bodies]),
        fitted_contacts=_stacked([body.fitted_contacts for body in bodies]),
        hands_and_heads=tuple(body.hands_and_head for body in bodies),
        levellings=tuple(body.levelling for body in bodies),
        travels=tuple(scene.travel for scene in scenes),
        starts=tuple(scene.start for scene in scenes),
    )


def _stacked(rows: list[np.ndarray | None]) -> np.ndarray | None:
    return None if any(row is None for row in rows) else np.array(rows)

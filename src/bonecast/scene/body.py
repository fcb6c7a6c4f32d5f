"""What the depth image shows of a person's hands and head, beyond where they are."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, NoReturn, Protocol, Self

import numpy as np

from bonecast.geometry.rotations import dot, from_matrix, multiply
from bonecast.scene.anatomy import bone_lengths, box_around, standing_height
from bonecast.scene.bone_rotations import orientations
from bonecast.scene.contacts import FEET, contacts_now, foot_heights
from bonecast.scene.motion import SAME_TIME, Forecast, checked_horizon
from bonecast.scene.registration import PlacedCamera, with_rim
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.system.errors import BonecastError

MAX_TILT = 35
"""Degrees between down and a y that will do. Higher restarts less often, and leaves more tilt."""
LEVEL = math.cos(math.radians(MAX_TILT))

_HEAD = JOINTS.index("head")
# Metres: the median error of a certain joint on rendered video, and what even odds add to it.
_LEAST_ERROR, _EVEN_ERROR = 0.014, 0.071


class HandsAndHead(Protocol):
    """Gives the attributes of a `Body` that have these names. It may compute them when asked."""

    @property
    def hands_closed(self) -> np.ndarray: ...

    @property
    def head_orientation(self) -> np.ndarray: ...

    def hand_closed(self, side: int) -> float:
        """One of `hands_closed`, at no cost for the other."""

    def release_frames(self) -> None:
        """Let go of any depth images, without changing the results."""


@dataclass(frozen=True, eq=False)
class SavedHandsAndHead:
    """Values that are already known, as from a file."""

    hands_closed: np.ndarray
    head_orientation: np.ndarray

    def hand_closed(self, side: int) -> float:
        return float(self.hands_closed[side])

    def release_frames(self) -> None:
        """It has none."""


@dataclass(frozen=True, eq=False)
class RotatedHandsAndHead:
    """The same hands and head in axes where a direction `d` becomes `rotation @ d`."""

    source: HandsAndHead
    rotation: np.ndarray

    @property
    def hands_closed(self) -> np.ndarray:
        return self.source.hands_closed

    @property
    def head_orientation(self) -> np.ndarray:
        return _turned(self.rotation, self.source.head_orientation)

    def hand_closed(self, side: int) -> float:
        return self.source.hand_closed(side)

    def release_frames(self) -> None:
        self.source.release_frames()


def _turned(rotation: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Quaternions, followed by a `(3, 3)` rotation."""
    return turns @ _turning(np.asarray(rotation, float).tobytes())


@lru_cache(maxsize=16)  # a camera's rotation seldom changes
def _turning(rotation: bytes) -> np.ndarray:
    return multiply(from_matrix(np.frombuffer(rotation).reshape(3, 3)), np.eye(4))


class Mesh(NamedTuple):
    """A closed surface of triangles.

    Attributes:
        vertices: `(n, 3)` in metres. Each is the same place on the skin, for everybody.
        faces: `(m, 3)` indices of those, anticlockwise from outside.
    """

    vertices: np.ndarray
    faces: np.ndarray


class Figure(Protocol):
    """A person's own build, and how they hold it. It may be worked out when asked for."""

    @property
    def shape(self) -> np.ndarray:
        """The components of the body model."""

    def mesh(self, positions: np.ndarray) -> Mesh:
        """The skin, taken along to wherever its `(20, 3)` joints have been moved."""

    def release_frames(self) -> None:
        """Let go of any depth images, without changing the results."""


def with_head(turns: np.ndarray, head: np.ndarray) -> np.ndarray:
    """A copy of `(..., 20, 4)` rotations with `head`, `(..., 4)`, in its row, unless it is NaN."""
    turns, bone = turns.copy(), turns[..., _HEAD, :]
    signed = np.where(dot(head, bone) < 0, -head, head)
    np.copyto(turns[..., _HEAD, :], signed, where=~np.isnan(head))
    return turns


class MotionEstimate(Protocol):
    """What a `Body` asks of its motion. Arrays are `(20, 3)`, in the body's axes."""

    @property
    def velocities(self) -> np.ndarray: ...

    def predict(self, seconds: float) -> np.ndarray: ...

    def forecast(self, seconds: float) -> Forecast: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Body:
    """One person's skeleton, from a tracker or a file. Rows follow `JOINTS`; NaN is missing.

    Attributes:
        id: The person's number, which they keep from frame to frame.
        positions: `(20, 3)` in metres, in the axes of its scene's `space`.
        confidence: `(20,)`, the chance that each joint lies within 10 cm of the truth.
        seen: `(20,)`, true where the camera sees the joint, false where it is inferred.
        score: The chance that this is a person, or NaN if that is unknown.
        motion: The person's motion up to this frame. Without it, the body stands still.
        settled_lengths, fitted_orientations, fitted_contacts: What other frames have shown of
            `bone_lengths`, `orientations` and `foot_contacts`. If None, this frame alone tells.
        hands_and_head: What gives `hands_closed` and `head_orientation`. If None, they are NaN.
        figure: What gives `mesh` and `centre_of_mass`.
        levelling: `(3, 3)`, to axes whose y is roughly down, if its camera is not upright.
        cameras: The depth camera of its scene's frame and any colour camera, in its own axes.
    """

    id: int
    positions: np.ndarray
    confidence: np.ndarray
    seen: np.ndarray
    score: float = math.nan
    motion: MotionEstimate | None = field(default=None, repr=False)
    settled_lengths: np.ndarray | None = field(default=None, repr=False)
    fitted_orientations: np.ndarray | None = field(default=None, repr=False)
    fitted_contacts: np.ndarray | None = field(default=None, repr=False)
    hands_and_head: HandsAndHead | None = field(default=None, repr=False)
    figure: Figure | None = field(default=None, repr=False)
    levelling: np.ndarray | None = field(default=None, repr=False)
    cameras: tuple[PlacedCamera, ...] = field(default=(), repr=False)

    @property
    def pixels(self) -> np.ndarray:
        """`(20, 2)`: each joint's column and row in the depth image, which it may lie outside."""
        return self._camera("depth").pixels_of(self.positions)

    @property
    def color_pixels(self) -> np.ndarray:
        """The same in the colour picture."""
        return self._camera("colour").pixels_of(self.positions)

    @property
    def box(self) -> np.ndarray:
        """Left, top, right and bottom in the depth image, cut to it. NaN if it is out of view."""
        return self._box(self._camera("depth"))

    @property
    def color_box(self) -> np.ndarray:
        """The same in the colour picture."""
        return self._box(self._camera("colour"))

    def _box(self, view: PlacedCamera) -> np.ndarray:
        return box_around(view.to_own_axes(self.positions), with_rim(view.camera))

    def _camera(self, kind: str) -> PlacedCamera:
        if (place := ("depth", "colour").index(kind)) < len(self.cameras):
            return self.cameras[place]
        raise BonecastError(
            f"this body has no {kind} camera; track frames that have {kind}, "
            "and for a rig take `scene.seen_from(camera)`"
        )

    @property
    def velocities(self) -> np.ndarray:
        """`(20, 3)` in metres a second. NaN for a body from a file that holds none."""
        return np.zeros_like(self.positions) if self.motion is None else self.motion.velocities

    @property
    def orientations(self) -> np.ndarray:
        """`(20, 4)` quaternions w, x, y, z of the bone that ends at each joint.

        The head's row is `head_orientation` instead, wherever that is known.
        """
        return with_head(self.bone_orientations, self.head_orientation)

    @property
    def bone_orientations(self) -> np.ndarray:
        """The same, but the head's row always points from the neck to the head, as a bone does."""
        fitted = self.fitted_orientations
        return orientations(self.positions) if fitted is None else fitted

    @property
    def head_orientation(self) -> np.ndarray:
        """`(4,)`: the head's own rotation from the rest pose, or NaN where the camera cannot tell.

        It is read from the depth image when first asked for.
        """
        source = self.hands_and_head
        return np.full(4, np.nan) if source is None else source.head_orientation

    @property
    def hands_closed(self) -> np.ndarray:
        """`(2,)`, left then right: the chance that the hand is closed rather than open.

        NaN where the camera cannot tell. It is read from the depth image when first asked for.
        """
        source = self.hands_and_head
        return np.full(2, np.nan) if source is None else source.hands_closed

    @property
    def uncertainty(self) -> np.ndarray:
        """`(20,)`: the metres within which each joint lies half of the time, from `confidence`."""
        sure = self.confidence.clip(0.003, 1)
        return _LEAST_ERROR + _EVEN_ERROR * np.cbrt((1 - sure) / sure)

    @cached_property
    def mesh(self) -> Mesh:
        """The person's skin and clothes, as fitted to the depth, in the axes of `positions`."""
        if self.figure is None:
            raise BonecastError("this body has no depth to fit a mesh to; take one from a Tracker")
        return self.figure.mesh(self.positions)

    @property
    def centre_of_mass(self) -> np.ndarray:
        """`(3,)`: the centre of the volume inside `mesh`."""
        vertices, faces = self.mesh
        corners = vertices[faces] - vertices[0]
        return vertices[0] + np.average(corners.sum(axis=1) / 4, 0, np.linalg.det(corners))

    @property
    def bone_lengths(self) -> np.ndarray:
        """`(19,)` in metres, in the order of `BONES`."""
        settled = self.settled_lengths
        return bone_lengths(self.positions) if settled is None else settled

    @property
    def height(self) -> float:
        """How tall the person is when standing, in metres, whatever their pose."""
        return standing_height(self.bone_lengths)

    @property
    def foot_contacts(self) -> np.ndarray:
        """`(2,)`, left then right: true where the heel or the toes rest on the floor.

        Unless the body was fitted, that is a foot which is slow, and not clearly above the other.
        """
        if self.fitted_contacts is not None:
            return self.fitted_contacts
        speeds = np.linalg.norm(self.velocities[FEET], axis=2)
        level = self.positions if self.levelling is None else self.positions @ self.levelling.T
        return contacts_now(speeds, foot_heights(level)).max(axis=0)

    def predict(self, seconds: float) -> np.ndarray:
        """Where the joints will be `seconds` after this frame, from 0 to 5. `(20, 3)`.

        A body from a file gives NaN for any horizon but the one that was saved.
        """
        seconds = checked_horizon(seconds)
        return self.positions.copy() if self.motion is None else self.motion.predict(seconds)

    def forecast(self, seconds: float) -> Forecast:
        """The same with its uncertainty: a covariance for each joint, and samples."""
        if self.motion is None:
            raise BonecastError("this body has no motion to judge from; take one from a Tracker")
        return self.motion.forecast(checked_horizon(seconds))

    def transformed(self, rotation: np.ndarray, offset: np.ndarray) -> Self:
        """The body and its motion in axes where a point `p` becomes `rotation @ p + offset`."""
        motion = self.motion
        if motion is not None and motion is not UNTIMED:
            motion = TransformedMotion(motion, rotation, offset)
        turns, source = self.fitted_orientations, self.hands_and_head
        return replace(
            self,
            positions=self.positions @ rotation.T + offset,
            motion=motion,
            cameras=tuple(view.transformed(rotation, offset) for view in self.cameras),
            fitted_orientations=None if turns is None else _turned(rotation, turns),
            hands_and_head=None if source is None else RotatedHandsAndHead(source, rotation),
            levelling=None if self.levelling is None else self.levelling @ rotation.T,
        )


def carried(bodies: list[Body], pose: np.ndarray, *, is_level: bool = False) -> list[Body]:
    """Bodies in the axes to which a `(4, 4)` pose leads.

    If those that have no `levelling` are known to have y down, they get one where they need it.
    """
    rotation, offset = pose[:3, :3], pose[:3, 3]
    if is_level and rotation[1, 1] < LEVEL:
        bodies = [replace(b, levelling=np.eye(3)) if b.levelling is None else b for b in bodies]
    return [body.transformed(rotation, offset) for body in bodies]


def _missing() -> np.ndarray:
    return np.full((JOINT_COUNT, 3), np.nan)


@dataclass(frozen=True, eq=False)
class SavedMotion:
    """What a file holds of a body's motion: at most velocities, and one horizon's prediction."""

    ahead: float | None = None
    velocities: np.ndarray = field(default_factory=_missing)
    predicted: np.ndarray = field(default_factory=_missing)

    def predict(self, seconds: float) -> np.ndarray:
        is_saved = self.ahead is not None and abs(seconds - self.ahead) <= SAME_TIME
        return self.predicted.copy() if is_saved else _missing()

    def forecast(self, seconds: float) -> NoReturn:
        raise BonecastError("saved tracks hold no uncertainty; give their positions to a Predictor")


class _Untimed:
    @property
    def velocities(self) -> NoReturn:
        self.predict(0)

    def predict(self, seconds: float) -> NoReturn:
        raise BonecastError(
            "frames need times for velocities and predictions; give each DepthFrame its `time` "
            "in seconds"
        )

    def forecast(self, seconds: float) -> NoReturn:
        self.predict(seconds)

    def __reduce__(self) -> str:
        return "UNTIMED"


UNTIMED: MotionEstimate = _Untimed()
"""The motion of a body whose frame has no time. Asking it anything is an error that says so."""


@dataclass(frozen=True, eq=False)
class TransformedMotion:
    """A motion in axes where a point `p` becomes `rotation @ p + offset`."""

    motion: MotionEstimate
    rotation: np.ndarray
    offset: np.ndarray

    @property
    def velocities(self) -> np.ndarray:
        return self.motion.velocities @ self.rotation.T

    def predict(self, seconds: float) -> np.ndarray:
        return self.motion.predict(seconds) @ self.rotation.T + self.offset

    def forecast(self, seconds: float) -> Forecast:
        forecast, rotation = self.motion.forecast(seconds), self.rotation
        return Forecast(
            forecast.positions @ rotation.T + self.offset,
            rotation @ forecast.covariances @ rotation.T,
            rotation @ forecast._coupling,
        )

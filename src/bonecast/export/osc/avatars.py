"""The OSC dialects that drive one avatar: Virtual Motion Capture, and VRChat's trackers."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bonecast.export import fingers
from bonecast.export.animation import Animation, MedianLengths, end_turns, positions_and_turns
from bonecast.export.humanoid import HEAD_ROOT, Humanoid
from bonecast.export.osc.joints import Dialect, Message
from bonecast.export.osc.vrm import AvatarRig
from bonecast.geometry import rotations as q
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS, LEFT, SIDES, both

# Unity's axes are the world's with x reversed, so an avatar at rest has its left hand at -x.
UNITY_POINT, UNITY_TURN = (-1, 1, 1), (1, 1, -1, -1)


class AvatarDialect(Dialect):
    """Follows the first person while they stay, and plants their feet.

    The origin is where the very first one stood, and time counts from the first scene.
    """

    space = "world"
    has_hands_and_head = True  # if not, they are not worth reading

    def __init__(self) -> None:
        self._person: int | None = None
        self._animation, self._lengths = Animation(), MedianLengths()
        self._origin: np.ndarray | None = None
        self._start: float | None = None

    def messages(self, scene: Scene) -> Iterator[Message]:
        self._start = scene.time if self._start is None else self._start
        bodies = [body for body in scene.bodies if np.isfinite(body.positions[0]).all()]
        if not bodies:
            return
        body = next((body for body in bodies if body.id == self._person), bodies[0])
        if body.id != self._person:
            self._person = body.id
            self._animation, self._lengths = Animation(plant_feet=True), MedianLengths()
        if self._origin is None:
            self._origin = body.positions[0] * (1, 0, 1)
        time = float(scene.time - self._start)
        self._lengths.add(body)
        if not self.has_hands_and_head:
            body = replace(body, hands_and_head=None)
        pose = self._animation.update(body, time)
        pose[:, :3] -= self._origin
        yield from self._pose(pose, time)

    @abstractmethod
    def _pose(self, pose: np.ndarray, time: float) -> Iterator[Message]:
        """The messages for an `Animation`'s pose, still in right-handed axes."""


class Vmc(AvatarDialect):
    """Each of Unity's humanoid bones, relative to its parent.

    A message must hold a bone's offset as well as its rotation, and some receivers apply both. So
    the offsets are always those of `rig` at rest, and the person's movement is retargeted to it.
    """

    def __init__(self, rig: AvatarRig) -> None:
        super().__init__()
        self._rig = rig

    def _pose(self, pose: np.ndarray, time: float) -> Iterator[Message]:
        person = Humanoid.around(self._lengths.rest_pose())
        hips, turns = self._rig.humanoid.pose(*positions_and_turns(pose), person)
        offsets, turns = self._rig.local_transforms(hips, fingers.with_ends(turns, end_turns(pose)))
        rows = np.hstack([offsets * UNITY_POINT, np.roll(turns * UNITY_TURN, -1, axis=1)])
        yield "/VMC/Ext/OK", 1
        yield "/VMC/Ext/T", time
        yield "/VMC/Ext/Root/Pos", "root", *[0.0] * 6, 1.0
        for bone, row in zip(self._rig.rows, rows.tolist(), strict=True):
            if bone < fingers.FIRST or self._animation.has_fingers:
                yield "/VMC/Ext/Bone/Pos", fingers.NAMES[bone], *row


# Each tracker rides on the bone that ends at its joint, but the feet's sit at the ankles.
_TRACKERS = [
    ("pelvis", "pelvis"),
    *((f"{side}_ankle", f"{side}_foot") for side in SIDES),
    ("chest", "neck"),
    *((f"{side}_{joint}",) * 2 for joint in ("knee", "elbow") for side in SIDES),
]
_NECK, _HEAD = JOINTS.index("neck"), JOINTS.index("head")
_SHOULDERS, _WRISTS = both("shoulder"), both("wrist")

_HEAD_TIME = 0.5  # seconds over which the head's place is averaged
_HEAD_SLACK = 0.01  # metres by which that may trail. More hides more jitter, and lets feet slip
_HOLD = 1.0  # seconds of keeping still before a heading is sent. Longer is surer, and later
_STILL_METRES, _STILL_TURN = 0.08, math.radians(10)  # more aligns sooner, and less exactly
_LEVEL_ARM = math.cos(math.radians(30))  # a wider angle takes more dancing for a T-pose


class VrChat(AvatarDialect):
    """The hip and feet, or also the chest, knees and elbows, and a head to align them by.

    VRChat shifts all trackers in every frame, so that the head's lies on the root of the avatar's
    head. It takes a lone head rotation as the yaw between the two spaces, and keeps following a
    stream of them. So a stream would turn the body whenever the headset looked another way.
    """

    has_hands_and_head = False

    def __init__(self, trackers: int) -> None:
        super().__init__()
        self._joints = [JOINTS.index(joint) for joint, _ in _TRACKERS[:trackers]]
        self._bones = [JOINTS.index(bone) for _, bone in _TRACKERS[:trackers]]
        self._head, self._time = np.full(3, np.nan), -math.inf
        self._alignment = _Alignment()

    def _pose(self, pose: np.ndarray, time: float) -> Iterator[Message]:
        positions, turns = positions_and_turns(pose)
        points = positions[self._joints] * UNITY_POINT
        # Unity turns about z first, then x, then y, and lists the angles as x, y, z.
        angles = q.euler_angles(turns[self._bones] * UNITY_TURN, "YXZ")[:, (1, 0, 2)]
        for number, (point, turn) in enumerate(zip(points, angles, strict=True), start=1):
            yield f"/tracking/trackers/{number}/position", *point.tolist()
            yield f"/tracking/trackers/{number}/rotation", *turn.tolist()
        head = self._steady_head(positions, time) * UNITY_POINT
        yield "/tracking/trackers/head/position", *head.tolist()
        if (heading := self._alignment.heading(positions, turns, time)) is not None:
            yield "/tracking/trackers/head/rotation", 0.0, -math.degrees(heading), 0.0

    def _steady_head(self, positions: np.ndarray, time: float) -> np.ndarray:
        """The root of the head, whose jitter would shake every tracker."""
        root = positions[_NECK] + HEAD_ROOT * (positions[_HEAD] - positions[_NECK])
        trail = np.nan_to_num(self._head - root) * math.exp(-abs(time - self._time) / _HEAD_TIME)
        trail *= _HEAD_SLACK / max(float(np.linalg.norm(trail)), _HEAD_SLACK)
        self._head, self._time = root + trail, time
        return self._head


class _Alignment:
    """Picks the moments at which the head may be taken to look the way the chest faces.

    Those are the first second of keeping still, and then one in each T-pose that is held as long.
    """

    def __init__(self) -> None:
        self._still: deque[tuple[float, np.ndarray, complex]] = deque(maxlen=1000)
        self._has_sent = self._has_sent_in_this_pose = False

    def heading(self, positions: np.ndarray, turns: np.ndarray, time: float) -> float | None:
        """Radians to the left of +z, if this is such a moment."""
        left = q.rotate(turns[_NECK], LEFT)
        arms = q.unit(positions[_WRISTS] - positions[_SHOULDERS])
        is_t_pose = bool((arms @ left * (1, -1) > _LEVEL_ARM).all())
        self._has_sent_in_this_pose &= is_t_pose
        if self._has_sent and (self._has_sent_in_this_pose or not is_t_pose):
            self._still.clear()
            return None

        still, neck, facing = self._still, positions[_NECK], complex(left[0], -left[2])
        while still and not (
            np.linalg.norm(neck - still[0][1]) < _STILL_METRES
            and abs(facing - still[0][2]) < _STILL_TURN
        ):
            still.popleft()
        still.append((time, neck, facing))
        if time - still[0][0] < _HOLD:
            return None
        mean = sum(facing for *_, facing in still)
        still.clear()
        self._has_sent, self._has_sent_in_this_pose = True, is_t_pose
        return math.atan2(mean.imag, mean.real)

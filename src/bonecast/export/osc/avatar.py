"""What the OSC dialects that drive one avatar have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bonecast.export.animation import Animation, MedianLengths
from bonecast.export.osc.dialect import Dialect, Message
from bonecast.scene.scene import Scene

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

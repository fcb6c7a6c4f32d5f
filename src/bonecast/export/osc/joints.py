"""What every OSC dialect offers, and those that send everybody's joints by name."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from bonecast.scene.body import Body
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINTS, SIDES

Message = tuple[Any, ...]
"""An address, then its values as Python's own numbers and strings."""


class Dialect(ABC):
    """Turns scenes, which are in its `space`, into messages."""

    space: Space = "camera"
    has_events = False
    is_one_bundle = False  # whether a frame's messages must arrive together

    @abstractmethod
    def messages(self, scene: Scene) -> Iterator[Message]: ...


class Slots:
    """Gives each person in view the lowest free number from 1, since patches name fixed numbers."""

    def __init__(self) -> None:
        self._of_person: dict[int, int] = {}

    def update(self, bodies: Sequence[Body]) -> tuple[list[int], list[int]]:
        """The slots that were given up, and those that were taken."""
        gone = self._of_person.keys() - {body.id for body in bodies}
        freed, taken = sorted(self._of_person.pop(person) for person in gone), []
        for body in bodies:
            if body.id not in self._of_person:
                taken.append(next(n for n in count(1) if n not in self._of_person.values()))
                self._of_person[body.id] = taken[-1]
        return freed, taken

    def of_person(self, person: int) -> int:
        """The person's slot, or 0 if they are out of view."""
        return self._of_person.get(person, 0)

    def __getitem__(self, body: Body) -> int:
        return self._of_person[body.id]


_PLAIN_NAME = re.compile("[A-Za-z0-9_ -]{1,60}")
_OSCELETON = {"head": "head", "neck": "neck", "torso": "chest"} | {
    f"{side[0]}_{name}": f"{side}_{name}"
    for side in SIDES
    for name in ("shoulder", "elbow", "hand", "hip", "knee", "ankle", "foot")
}


class NamedJoints(Dialect):
    """One address a joint, for TouchDesigner, Max and the like."""

    has_events = True

    def __init__(self, space: Space | None, with_orientations: bool) -> None:
        self.space = space or "camera"
        self._axes = np.diag((1.0, -1, -1) if space is None else (1.0, 1, 1))
        self._with_orientations = with_orientations
        self._slots = Slots()

    def messages(self, scene: Scene) -> Iterator[Message]:
        freed, taken = self._slots.update(scene.bodies)
        yield "/bonecast/people", len(scene.bodies)
        for slot in freed:
            if slot not in taken:
                yield f"/bonecast/{slot}/present", 0
        for body in scene.bodies:
            start = f"/bonecast/{self._slots[body]}"
            turned = body.transformed(self._axes, np.zeros(3))
            yield f"{start}/present", 1
            yield f"{start}/id", int(body.id)
            rows = zip(JOINTS, turned.positions.tolist(), body.confidence.tolist(), strict=True)
            for joint, point, confidence in rows:
                yield f"{start}/{joint}", *point, confidence if confidence >= 0 else 0.0
            if body.hands_and_head is not None:
                for side, chance in zip(SIDES, body.hands_closed.tolist(), strict=True):
                    yield f"{start}/{side}_hand/closed", chance if chance >= 0 else -1.0
            if self._with_orientations:
                for joint, turn in zip(JOINTS, turned.orientations.tolist(), strict=True):
                    yield f"{start}/{joint}/rotation", *turn
        for event in scene.events:
            if _PLAIN_NAME.fullmatch(event.name):  # one from a file may not fit in an address
                slot = self._slots.of_person(event.person)
                address = f"/bonecast/event/{event.name}".replace(" ", "_")
                yield address, event.person, slot, event.detail


class OsCeleton(Dialect):
    """The messages of OSCeleton, the OpenNI bridge that many older patches listen to."""

    def __init__(self) -> None:
        self._slots = Slots()

    def messages(self, scene: Scene) -> Iterator[Message]:
        freed, taken = self._slots.update(scene.bodies)
        for user in freed:
            yield "/lost_user", user
        for user in taken:
            yield "/new_user", user
            yield "/new_skel", user
        for body in scene.bodies:
            # About 0 to 1 across a view of 2.56 by 1.92 m, as in a mirror, with y down.
            points = (body.positions / (-2.56, 1.92, 1.28) + (0.5, 0.5, 0)).tolist()
            for name, joint in _OSCELETON.items():
                yield "/joint", name, self._slots[body], *points[JOINTS.index(joint)]

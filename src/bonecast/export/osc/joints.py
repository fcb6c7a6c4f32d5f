"""The OSC dialects that send everybody's joints by name."""

import re
from collections.abc import Iterator

import numpy as np

from bonecast.export.osc.dialect import Dialect, Message, Slots
from bonecast.scene.scene import Scene, Space
from bonecast.scene.skeleton import JOINTS, SIDES

_PLAIN_NAME = re.compile("[A-Za-z0-9_]{1,60}")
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
                yield f"/bonecast/event/{event.name}", event.person, slot, event.detail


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

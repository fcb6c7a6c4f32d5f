"""`grab` and `release`, from the last second of `Body.hands_closed`."""

import math
from collections.abc import Iterator, Sequence

from bonecast.scene.body import Body
from bonecast.scene.scene import Event
from bonecast.scene.skeleton import JOINTS, SIDES, both

MEMORY = 1.0
"""Seconds for which a closed hand stays so while the camera cannot tell. Higher drops fewer things,
and keeps more depth frames in memory. It must stay under `MAX_HIDDEN`."""
RUN = 3
"""Frames in a row that must agree. More stops more flicker, and answers later."""
_OPEN, _CLOSED = 0.3, 0.7
"""The chances beyond which a frame counts. A wider gap stops more flicker, and misses more."""
_HANGING = 0.75
"""The share of the arm's length below the shoulder from which a wrist hangs. Higher lets people
grab lower down, and takes more resting hands for fists."""

_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_SHOULDERS, _ELBOWS, _WRISTS = both("shoulder"), both("elbow"), both("wrist")
_Hand = tuple[int, int]  # a person and a side


class Hands:
    """One frame's time and bodies, and what has been asked of each hand so far.

    Attributes:
        closed_at: When its last closed run ended, unless an open one has followed.
    """

    __slots__ = ("bodies", "chances", "closed_at", "time")

    def __init__(self, time: float, bodies: Sequence[Body]) -> None:
        self.time, self.bodies = time, bodies
        self.chances: dict[_Hand, float] = {}
        self.closed_at: dict[_Hand, float] = {}


def grips(frames: Sequence[Hands]) -> Iterator[Event]:
    """The last frame's events. Before the frame before it, give `MEMORY` seconds and `RUN` more."""
    now = len(frames) - 1
    for person in sorted({body.id for frame in frames for body in frame.bodies}):
        for side, name in enumerate(SIDES):
            was_held = now > 0 and _is_held(frames, now - 1, (person, side))
            if was_held != _is_held(frames, now, (person, side)):
                yield Event("release" if was_held else "grab", person, hand=name)


def _is_held(frames: Sequence[Hands], last: int, hand: _Hand) -> bool:
    """Whether the latest run of frames that agree, among those that are remembered, says closed."""
    oldest = frames[last].time - MEMORY
    if hand not in frames[last].closed_at:
        first = last
        while first and frames[first - 1].time >= oldest and hand not in frames[first].closed_at:
            first -= 1
        closed_at = frames[first].closed_at.get(hand, -math.inf)
        for n in range(max(first, RUN - 1), last + 1):
            run = frames[n - RUN + 1 : n + 1]
            if _agree(run, hand, _CLOSED, math.inf):
                closed_at = frames[n].time
            elif closed_at >= oldest and _agree(run, hand, -math.inf, _OPEN):
                closed_at = -math.inf
        frames[last].closed_at[hand] = closed_at
    return frames[last].closed_at[hand] >= oldest


def _agree(run: Sequence[Hands], hand: _Hand, low: float, high: float) -> bool:
    """Whether all chances lie between two values.

    Those that are known come first, and then the latest, so that one reading of an open hand
    spares the next two.
    """
    for frame in run:
        if hand in frame.chances and not low < frame.chances[hand] < high:
            return False
    for frame in reversed(run):
        if hand not in frame.chances:
            frame.chances[hand] = _read(frame.bodies, *hand)
        if not low < frame.chances[hand] < high:
            return False
    return True


def _read(bodies: Sequence[Body], person: int, side: int) -> float:
    """One of `hands_closed`, but 0 for a hand that hangs, since its fingers curl of themselves."""
    body = next((body for body in bodies if body.id == person), None)
    if body is None:
        return math.nan
    joints = body.positions.tolist()
    shoulder, elbow, wrist = (joints[joint[side]] for joint in (_SHOULDERS, _ELBOWS, _WRISTS))
    neck, pelvis = joints[_NECK], joints[_PELVIS]
    drop = sum((wrist[n] - shoulder[n]) * (pelvis[n] - neck[n]) for n in range(3))
    length = math.dist(shoulder, elbow) + math.dist(elbow, wrist)
    if drop > _HANGING * length * math.dist(neck, pelvis):
        return 0.0
    return body.hands_and_head.hand_closed(side) if body.hands_and_head else math.nan

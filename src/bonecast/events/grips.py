"""`grab` and `release`, from the last second of `Body.hands_closed`."""

from collections.abc import Iterator, Sequence

import numpy as np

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

Hands = tuple[float, Sequence[Body], dict[int, list[float]]]
"""One frame: its time, its bodies, and the `hands_closed` of those that have been asked."""


def grips(frames: Sequence[Hands]) -> Iterator[Event]:
    """The last frame's events. Before the frame before it, give `MEMORY` seconds and `RUN` more."""
    now = len(frames) - 1
    for person in sorted({body.id for _, bodies, _ in frames for body in bodies}):
        for side, hand in enumerate(SIDES):
            is_held = _is_held(frames, now, person, side)
            if is_held != (now > 0 and _is_held(frames, now - 1, person, side)):
                yield Event("grab" if is_held else "release", person, hand=hand)


def _is_held(frames: Sequence[Hands], last: int, person: int, side: int) -> bool:
    """Whether the latest run of frames that agree, among those that are remembered, says closed."""
    opened = closed = 0
    for n in range(last, -1, -1):
        if frames[min(n + RUN - 1, last)][0] < frames[last][0] - MEMORY:
            break
        chance = _chances(frames[n], person)[side]
        opened, closed = (opened + 1) * (chance < _OPEN), (closed + 1) * (chance > _CLOSED)
        if RUN in (opened, closed):
            return closed == RUN
    return False


def _chances(frame: Hands, person: int) -> list[float]:
    _, bodies, known = frame
    if person not in known:
        found = (_read(body) for body in bodies if body.id == person)
        known[person] = next(found, [0.5, 0.5])
    return known[person]


def _read(body: Body) -> list[float]:
    """`hands_closed`, but 0 for a hand that hangs, since its fingers curl of themselves."""
    joints = body.positions
    arms, down = joints[_WRISTS] - joints[_SHOULDERS], joints[_PELVIS] - joints[_NECK]
    bones = joints[_ELBOWS] - joints[_SHOULDERS], joints[_WRISTS] - joints[_ELBOWS]
    lengths = np.linalg.norm(bones, axis=2).sum(axis=0)
    hangs = arms @ down > _HANGING * lengths * np.linalg.norm(down)
    return [0.0, 0.0] if hangs.all() else np.where(hangs, 0.0, body.hands_closed).tolist()

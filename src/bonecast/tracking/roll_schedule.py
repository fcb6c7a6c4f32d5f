"""At which rolls to search a camera's frames, so that people are found whichever way they point.

Each search is at the mounting's roll, and at that of anybody who lies or leans. A sweep also probes
the other rolls, one at a time. It runs at the start, while nobody is sure, and when somebody is
lost.
"""

import math
from collections.abc import Sequence

from bonecast.detection.follower import long_axis
from bonecast.detection.overlap import good_joints
from bonecast.scene.body import Body
from bonecast.tracking.mounting import roll_towards

_QUARTER_TURNS, _DIAGONALS = [90, 270, 180], [45, 315, 135, 225]
_PROBE_PAUSE = 0.09
"""Seconds between a sweep's probes. Higher spreads their cost, and finds people later."""
_PATIENCE, _LONG_PATIENCE, _POOR_GOOD_JOINTS = 0.15, 3.0, 10
"""Seconds without anybody sure before a sweep: the second while the same people stay in view, one
with more good joints than the last. Raising the first two saves time, and mends later."""
_MAX_PAUSE = 5.0
"""Seconds between sweeps while the same doubt lasts, or after losses. Higher saves time."""


class RollSchedule:
    """Attributes:
    of_people: The rolls at which the people in view are upright.
    """

    def __init__(self, sure_good_joints: float) -> None:
        self._sure_good_joints = sure_good_joints
        self.of_people: set[int] = set()
        self._sweep: list[int] = []
        self._count, self._patience = 0, _PATIENCE
        self._probed = self._sure = -math.inf

    def probes(self, time: float, is_search: bool, people: Sequence[Body]) -> list[int]:
        """The degrees from the mounting's roll at which this frame is to be probed as well."""
        if is_search:
            if self._probed == -math.inf:  # a still has no later frames
                upright = (body for body in people if not _roll_of(body))
                is_sure = any(good_joints(body) >= self._sure_good_joints for body in upright)
                self._probed = self._sure = time
                self._sweep = _QUARTER_TURNS * is_sure + _DIAGONALS
                return [] if is_sure else _QUARTER_TURNS
            self._plan(time, max(map(good_joints, people), default=0), len(people))
        # A probe waits for a frame that is not searched, if there are such.
        if self._sweep and time - self._probed >= _PROBE_PAUSE * (1 + 0.5 * is_search):
            self._probed = time
            return [self._sweep.pop(0)]
        return []

    def observe(self, people: Sequence[Body]) -> None:
        self.of_people = {roll for roll in map(_roll_of, people) if roll is not None}

    def _plan(self, time: float, best: float, count: int) -> None:
        if best >= self._sure_good_joints:
            self._sure, self._patience = time, _LONG_PATIENCE
        elif not count:
            self._sure, self._patience = time, _PATIENCE
        elif best < _POOR_GOOD_JOINTS or count != self._count:
            self._patience = _PATIENCE
        is_lost, self._count = count < self._count, count
        if self._sweep:
            return
        doubted_for, rested_for = time - self._sure, time - self._probed
        is_in_doubt = doubted_for > self._patience and rested_for > min(doubted_for / 2, _MAX_PAUSE)
        if not count or is_in_doubt or (is_lost and rested_for > _MAX_PAUSE):
            self._sweep = _QUARTER_TURNS + _DIAGONALS


def _roll_of(body: Body) -> int | None:
    return roll_towards(long_axis(body.positions), step=90)

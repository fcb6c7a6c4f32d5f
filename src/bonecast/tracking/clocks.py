"""The clocks of a rig's cameras, kept in step by what people's movement shows."""

import math
from collections.abc import Sequence

import numpy as np

from bonecast.detection.measurements import joint_gap
from bonecast.jit import kernel
from bonecast.scene.frame import DepthFrame
from bonecast.scene.motion import elapsed
from bonecast.scene.skeleton import JOINT_COUNT

_OTHER_CLOCK = 0.25
"""Seconds between a moment's frames beyond which they are taken to have been made at once, by
clocks that differ. Higher believes later frames, and takes more unrelated clocks for one."""
_MEMORY = 10.0
"""Seconds over which evidence fades. Higher is steadier, and follows a jump in latency later."""
_PRIOR = 300.0
"""The evidence of about a second's walking. Higher is steadier, and corrects a clock later."""
_LEAST_STEP = 1e-3  # seconds, when a camera that lags takes over
_RECENT = 0xFF  # a bit for each of the moments by which the fastest camera is told


class Clocks:
    """Puts each camera's frames on the first camera's clock.

    Attributes:
        time: The latest moment's.
        times: That of each camera's latest frame.
    """

    def __init__(self, count: int) -> None:
        self.time, self.times = -math.inf, [-math.inf] * count
        self._stamps, self._arrivals = [-math.inf] * count, [0] * count
        self._offsets, self._evidence = np.zeros(count), np.full(count, _PRIOR)

    def advance(self, frames: Sequence[DepthFrame | None]) -> float:
        """Take the next moment, whose time is that of its fastest camera. Returns the step."""
        if len(frames) == 1 and (only := frames[0]):  # which has no other to keep in step with
            if step := elapsed(self.time, only.time):
                self.time = self.times[0] = only.time
            return step
        stamps = {n: frame.time for n, frame in enumerate(frames) if frame is not None}
        is_later = max(elapsed(self._stamps[n], stamp) for n, stamp in stamps.items()) > 0
        self._arrivals = [
            (bits << 1 | (n in stamps)) & _RECENT for n, bits in enumerate(self._arrivals)
        ]
        leader = max(stamps, key=lambda n: self._arrivals[n].bit_count())
        offsets = self._offsets.tolist()
        time = max(stamps[leader] + offsets[leader], self.time + _LEAST_STEP * is_later)
        for n, stamp in stamps.items():
            if abs(stamp + offsets[n] - time) > _OTHER_CLOCK:
                self._offsets[n] = offsets[n] = time - stamp
            self._stamps[n], self.times[n] = stamp, stamp + offsets[n]
        step, self.time = elapsed(self.time, time), time
        return step

    def correct(self, sums: np.ndarray, seconds: float) -> None:
        """One step of recursive least squares, from the `clock_evidence` of the last `seconds`."""
        self._evidence += sums[1] + (self._evidence - _PRIOR) * math.expm1(-seconds / _MEMORY)
        ahead = sums[0] / self._evidence
        self._offsets += ahead - ahead[0]


@kernel
def clock_evidence(tracks: np.ndarray, sightings: np.ndarray, cameras: np.ndarray) -> np.ndarray:
    """`(2, cameras)` sums whose ratio is the seconds by which each view is ahead of the others.

    Only the swing of limbs about the trunk counts, which a misplaced camera cannot imitate.
    """
    sums, weights = np.zeros((2, len(cameras))), np.empty(len(cameras))
    for row in range(len(tracks)):
        fused, velocity = tracks[row]["positions"], tracks[row]["velocity"]
        for joint in range(JOINT_COUNT if tracks[row]["is_shown"] else 0):
            total = 0.0
            for n in range(len(cameras)):
                sighting = sightings[n, row]
                is_near = joint_gap(sighting["placed"], joint, fused, joint) < 0.1
                counts = sighting["is_held"] and cameras[n]["is_trusted"] and is_near
                weights[n] = sighting["weights"][joint] if counts else 0.0
                total += weights[n]
            for n in range(len(cameras)):
                placed, weight = sightings[n, row]["placed"], weights[n]
                for axis in range(3 if 0 < weight < total else 0):
                    swing = velocity[joint, axis] - velocity[0, axis]
                    ahead = placed[joint, axis] - fused[joint, axis]
                    ahead -= placed[0, axis] - fused[0, axis]
                    sums[0, n] += weight * ahead * swing
                    sums[1, n] += weight * (1 - weight / total) * swing * swing
    return sums

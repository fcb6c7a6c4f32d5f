"""Leave out a camera of a rig that is not where it is thought to be.

Odometry puts a bumped camera right, but cannot see a move before the run, or one without a room in
view. Two cameras are at odds when they keep putting the same people in different places. The one to
blame is at odds with most others, or has just lost its way.
"""

import logging
from collections.abc import Sequence

import numpy as np

from bonecast.detection.calibration import SURE
from bonecast.detection.forest.working_image import (
    FOCAL,
    HOLE,
    WorkingImage,
    depth_at,
)
from bonecast.detection.measurements import trunk_gap
from bonecast.geometry import rigid
from bonecast.jit import kernel
from bonecast.scene.frame import DepthFrame
from bonecast.tracking.view import CameraView

_AT_ODDS, _AGREED = 0.1, 0.07
"""Metres between two cameras' people from which one is left out, and under which it is taken back.
Higher forgives a poor calibration, and blends in larger bumps."""
_FAR_OFF = 0.25
"""Metres at which a gap is capped, and which somebody counts for who is not there at all."""
_CHECKS = 15
"""In the running mean of the gaps, which starts from 4 that agree. More is slower to notice, and
raises fewer false alarms."""
_SUSPECT = 2.0  # seconds after a camera has lost its way, in which one gap is proof
_CLEAR_BEHIND = 0.4  # metres behind a trunk from which a camera has seen through it

_log = logging.getLogger("bonecast")


class Agreement:
    """For so many cameras.

    Attributes:
        trust: For each camera, 1, or 0 while it is left out.
    """

    def __init__(self, count: int) -> None:
        self.trust = np.ones(count)
        self._gaps, self._checks = np.zeros((2, count, count))

    def check(
        self,
        sightings: np.ndarray,
        frames: Sequence[DepthFrame | None],
        views: Sequence[CameraView],
    ) -> None:
        """Weigh the tracks' `sightings` after an update. Call it about ten times a second."""
        gaps, unshared = _compare(sightings)
        for row, camera, other in unshared.tolist():
            if frames[other]:
                back = rigid.invert(views[other].mounting.place)
                if sees_through(views[other].image, back, sightings[camera, row]["placed"]):
                    gaps[camera, other] = gaps[other, camera] = _FAR_OFF
        if gaps.max() < 0:
            return
        is_measured = gaps >= 0
        self._checks += is_measured
        self._gaps += is_measured * (gaps - self._gaps) / np.minimum(self._checks + 4, _CHECKS)
        if gaps.max() > _AT_ODDS or not self.trust.all():
            is_lost = np.array([view.clock - view.mounting.lost_at < _SUSPECT for view in views])
            is_bumped = is_lost & (self.trust > 0)
            is_proof = (gaps > _AT_ODDS) & (is_bumped | is_bumped[:, None])
            self._gaps[is_proof] = np.maximum(gaps, self._gaps)[is_proof]
            has_moved = np.array([view.mounting.has_moved for view in views])
            self._judge(is_lost + 0.5 * has_moved)

    def _judge(self, suspicion: np.ndarray) -> None:
        """Leave out the likeliest culprit, until no two of the rest are at odds."""
        was_out, trust = self.trust == 0, np.ones(len(suspicion))
        at_odds = self._gaps > np.where(was_out | was_out[:, None], _AGREED, _AT_ODDS)
        blame = self._gaps.sum(axis=1) / np.maximum((self._checks > 0).sum(axis=1), 1) / _FAR_OFF
        blame += suspicion + 0.2 * was_out
        blame += 1e-6 * np.arange(len(blame))  # the first camera's axes are the last to go
        while at_odds.any():
            culprit = np.where(at_odds.any(axis=1), blame, -1).argmax()
            trust[culprit] = at_odds[culprit] = at_odds[:, culprit] = 0
        for n in np.flatnonzero(trust != self.trust):
            _log.warning(
                f"Camera {n} agrees with the others again."
                if trust[n]
                else f"Camera {n} disagrees with the others, as if it had been moved, and is left "
                "out. Put it back, or calibrate the rig again."
            )
        self.trust = trust


@kernel
def _compare(sightings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far apart each two cameras put the person whom they agree on best, or -1.

    Also gives rows of a track, a camera that is sure of it, and one that has nobody there.
    """
    cameras, rows = sightings.shape
    gaps, count = np.full((cameras, cameras), -1.0), 0
    unshared = np.empty((rows * cameras * cameras // 4, 3), np.int64)
    for row in range(rows):
        for a in range(cameras):
            one = sightings[a, row]
            for b in range(cameras if one["is_held"] and one["log_odds"] > SURE else 0):
                other = sightings[b, row]
                if not other["is_held"]:
                    unshared[count, 0], unshared[count, 1], unshared[count, 2] = row, a, b
                    count += 1
                elif a != b and other["log_odds"] > SURE:
                    gap = min(trunk_gap(one["placed"], other["placed"]), _FAR_OFF)
                    gaps[a, b] = gap if gaps[a, b] < 0 else min(gap, gaps[a, b])
    return gaps, unshared[:count]


@kernel
def sees_through(image: WorkingImage, to_camera: np.ndarray, positions: np.ndarray) -> bool:
    """Whether an image shows empty space where `(20, 3)` positions have their pelvis and chest."""
    for joint in range(2):
        x = y = z = 0.0
        for along in range(4):
            value = positions[joint, along] if along < 3 else 1.0
            x += to_camera[0, along] * value
            y += to_camera[1, along] * value
            z += to_camera[2, along] * value
        if not z > 0.5:
            return False
        for across, down in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)):
            column = round(image.cx + FOCAL * (x + 0.04 * across) / z)
            row = round(image.cy + FOCAL * (y + 0.04 * down) / z)
            if not (0 <= row < image.height and 0 <= column < image.width):
                return False
            depth = depth_at(image.pixels, image.sources, row * image.width + column)
            if depth == HOLE or depth / 1000 < z + _CLEAR_BEHIND:
                return False
    return True

"""One camera's part in tracking, and what a source of measurements must do."""

import math
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from bonecast.detection.calibration import UNLIKELY
from bonecast.detection.detector import Lap
from bonecast.detection.forest.working_image import WorkingImage, resampler_for, unresampled
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.measurements import MEASUREMENT
from bonecast.jit import inline, kernel
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.tracking.mounting import Mounting

MAX_SOURCES = 4
_JOINTS = (JOINT_COUNT, 3)
_UNTIMED_STEP = 1 / 30

SIGHTING = np.dtype(
    [
        # The pose in the camera's axes: as predicted, until a source measures it.
        ("positions", float, _JOINTS),
        ("confidence", float, JOINT_COUNT),
        ("seen", np.uint8, JOINT_COUNT),
        ("score", float),
        ("good_joints", float),
        ("log_odds", float),  # of the measurement that gave the pose; -inf while there is none
        ("verdicts", float, MAX_SOURCES),  # each source's log-odds, from its latest look
        ("is_live", bool),  # the track was measured lately, so that measurements can match it
        ("is_expected", bool),  # it is confirmed, or the evidence on it is open
        ("was_shown", bool),  # it had a body in the last scene
        ("was_held", bool),  # the camera's frame before this one added to it
        ("is_held", bool),  # this one does; known after the update
        # Notes for the update.
        ("has_jumped", np.uint8, JOINT_COUNT),  # the joint was put right, which is no movement
        ("in_sight", np.uint8, JOINT_COUNT),  # nothing hides the joint, and it stands out
        ("has_turned", bool),  # front and back were put right
        ("pull", float, _JOINTS),  # metres towards the forest's last modes, for the output
        ("usual_good_joints", float),  # the most since the last search
        ("scanned", float, 3),  # where the pelvis was at the dense network's last look, or NaN
        # Left by the update.
        ("placed", float, _JOINTS),  # the positions in the room's axes, at the rig's time
        ("weights", float, JOINT_COUNT),  # of each joint in the fusion
    ],
    align=True,
)
"""What one camera makes of one track."""


class Source(Protocol):
    """Something that measures people in one `CameraView`'s frames.

    Sources take turns, so each finds in the view's `sightings` what those before it have measured.
    A source's verdict on a track counts in every frame until it looks again, so one that runs
    seldom weighs as much as any other.
    """

    def is_due(self) -> bool:
        """Whether it wants to look at the view's frame. This is asked once for each."""

    def measure(self) -> np.ndarray:
        """Whom it sees, as `MEASUREMENT`s in the camera's axes. Cameras may do this side by side.

        `measurements_from` makes them. One that matches no track starts one, if its log-odds are
        positive. One with log-odds of `UNLIKELY` or less gives evidence, but hardly ever a pose.
        """

    def weigh(self, missed: np.ndarray) -> np.ndarray | float:
        """Its log-odds for those `sightings` that none of its measurements matched.

        0 says nothing either way, and NaN leaves its earlier verdict standing.
        """


class CameraView:
    """A camera, its latest frame, and what it makes of each track.

    Attributes:
        sightings: A `SIGHTING` for each row of the table of tracks.
        frame, image: The frame, and the same as kernels read it.
        clock, step: Its time, made up if it has none, and the real seconds since the one before.
        gap: Seconds since the tracks were last updated, by any camera.
        forest_output: At a roll of 0, if a GPU has worked that out beforehand.
        has_newcomer: Whether it sees somebody on whom the evidence is still open.
        has_lost: Whether its frame before this one ceased to show somebody.
        is_in_doubt: Whether a source has asked for a second opinion on this frame.
        is_disputed: Whether a source has since the last search said that somebody faces away.
    """

    frame: DepthFrame
    lap: Lap

    def __init__(self, mounting: Mounting, sightings: np.ndarray) -> None:
        self.mounting, self.sightings = mounting, sightings
        self.looked = [-math.inf] * MAX_SOURCES  # the `clock` when each source last measured
        self.clock, self._time = 0.0, -math.inf
        self._camera: Camera | None = None
        self.has_newcomer = self.has_lost = self.is_in_doubt = self.is_disputed = False

    def take(self, frame: DepthFrame, gap: float, lap: Lap, found: ForestOutput | None) -> None:
        self.frame, self.gap, self.lap, self.forest_output = frame, gap, lap, found
        if frame.camera is not self._camera:
            self._camera = frame.camera
            self._geometry = unresampled(frame.millimetres, resampler_for(frame.camera, 0))[1:]
        self.image = WorkingImage(frame.millimetres.ravel(), *self._geometry)
        self.clock = frame.time if frame.has_time else self.clock + _UNTIMED_STEP
        self.step, self._time, self.is_in_doubt = frame.time - self._time, frame.time, False
        self.mounting.follow(frame, self.clock)

    def measured(self) -> np.ndarray:
        """As `MEASUREMENT`s, whom the sources have found in this frame so far."""
        return _measured(self.sightings)

    def note_verdicts(self, source: int, rows: np.ndarray, verdicts: np.ndarray | float) -> None:
        _note_verdicts(self.sightings, source, rows, verdicts + np.zeros(len(rows)))


def measurements_from(
    positions: ArrayLike, confidence: ArrayLike, seen: ArrayLike, log_odds: ArrayLike
) -> np.ndarray:
    """For a `Source`: from `(people, 20, 3)`, `(people, 20)` twice and `(people,)`."""
    poses = np.reshape(positions, (-1, *_JOINTS))
    people = np.zeros(len(poses), MEASUREMENT)
    people["positions"], people["confidence"], people["seen"] = poses, confidence, seen
    people["log_odds"], people["track"] = log_odds, -1
    people["score"] = 1 / (1 + np.exp(-people["log_odds"]))
    people["good_joints"] = people["confidence"].sum(axis=1)
    return people


@inline
def copy_pose(source: np.void, target: np.void) -> None:
    """Between measurements and sightings."""
    for joint in range(JOINT_COUNT):
        target["confidence"][joint] = source["confidence"][joint]
        target["seen"][joint] = source["seen"][joint]
        for axis in range(3):
            target["positions"][joint, axis] = source["positions"][joint, axis]
    target["good_joints"], target["log_odds"] = source["good_joints"], source["log_odds"]
    target["score"] = source["score"]


@kernel
def _measured(sightings: np.ndarray) -> np.ndarray:
    count = 0
    for sighting in sightings:
        count += sighting["log_odds"] > UNLIKELY
    people, count = np.zeros(count, MEASUREMENT), 0
    for slot in range(len(sightings)):
        if sightings[slot]["log_odds"] > UNLIKELY:
            copy_pose(sightings[slot], people[count])
            people[count]["track"] = slot
            count += 1
    return people


@kernel
def _note_verdicts(
    sightings: np.ndarray, source: int, rows: np.ndarray, verdicts: np.ndarray
) -> None:
    for n in range(len(rows)):
        if not np.isnan(verdicts[n]):
            sightings[rows[n]]["verdicts"][source] = verdicts[n]

"""The table of tracks: all that is known of each person, in the room's axes, and its three steps.

A track's evidence is the log-odds that somebody is there. Each frame that measures it adds its
sources' verdicts. It is confirmed at `SURE` and dropped at `UNLIKELY`. It has a body in those
frames that measure it while it is confirmed, and keeps its id for a while without.
"""

import math
from collections.abc import Sequence

import numpy as np

from bonecast.detection.calibration import SURE, UNLIKELY
from bonecast.detection.measurements import trunk
from bonecast.forecast.predictor import Predictor
from bonecast.jit import inline, kernel
from bonecast.scene.body import UNTIMED, Body, Figure
from bonecast.scene.limits import Limits
from bonecast.scene.motion import MAX_HIDDEN, Motion
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.tracking import association, confidence, fusion, smoothing
from bonecast.tracking.view import SIGHTING, CameraView

MAX_TRACKS = 64
"""People in view or hidden, real or not."""
MAX_STEP = 0.15
"""Seconds for which a pose is worth predicting from. Higher starts from worse predictions."""

_JOINTS = (JOINT_COUNT, 3)
TRACK = np.dtype(
    [
        ("id", np.int64),  # -1 until it is first shown
        ("time", float),  # of the last measurement, in seconds; -inf marks a free row
        ("is_new", bool),  # it has had no update yet
        ("evidence", float),
        ("is_confirmed", bool),
        ("is_inside", bool),  # the last frame measured it, within the zone
        ("is_shown", bool),  # the last scene has its body
        ("positions", float, _JOINTS),  # metres, as last measured
        ("previous", float, _JOINTS),  # and the time before
        ("confidence", float, JOINT_COUNT),
        ("seen", np.uint8, JOINT_COUNT),
        ("velocity", float, _JOINTS),  # metres a second
        *association.FIELDS,
        *confidence.FIELDS,
        *fusion.FIELDS,
        *smoothing.FIELDS,
    ],
    align=True,
)

_LOOK_TIME = 1 / 30
"""Seconds between frames that count as separate evidence. Higher makes up its mind more slowly."""
_TOSS_UP = 0.25
"""The log-odds that somebody needs in a still. Higher shows fewer, real or not."""
_VELOCITY_TIME = 0.008
"""Seconds over which velocity is averaged. Higher predicts more steadily, and later."""
_LEAD, _BRISK = 1.1, 0.6
"""The share of a joint's velocity that is predicted, which halves at that many metres a second.
Higher `_LEAD` keeps up with faster limbs, and overshoots. Higher `_BRISK` lessens jitter."""


class Tracks:
    """`Tracker` describes the arguments.

    Args:
        is_followed: Whether a follower carries poses on, and judges those that disagree.
        eye, nearness: The `(4, 4)` pose from which people are near, and each of its axes' weight.

    Attributes:
        table: `(MAX_TRACKS,)` of `TRACK`.
        sightings: `(cameras, MAX_TRACKS)` of `SIGHTING`.
    """

    def __init__(
        self,
        cameras: int,
        limits: Limits,
        eye: np.ndarray,
        nearness: Sequence[float],
        smoothing: float,
        predictor: Predictor,
        is_followed: bool,
    ) -> None:
        self.table = table = np.zeros(MAX_TRACKS, TRACK)
        self.sightings = np.zeros((cameras, MAX_TRACKS), SIGHTING)
        self._limits, self._smoothing, self._predictor = limits, float(smoothing), predictor
        zone = np.reshape(limits.zone or (-math.inf, math.inf) * 3, (3, 2))
        self._bounds, self._is_followed = np.column_stack([zone, nearness]), is_followed
        self._eye = eye
        names = ("id", "evidence", "output", "tempered", "bone_length")
        self._columns = (*(table[name] for name in names), table["seen"].view(bool))
        self.reset()

    def reset(self) -> None:
        self.table["time"], self._next_id = -math.inf, 0
        self._motions: list[Motion | None] = [None] * MAX_TRACKS

    def predict(self, view: CameraView, time: float, age: float) -> None:
        """Tell a view where each track should be in its frame, which is `age` older than `time`."""
        view.has_newcomer, view.has_lost = _predict(
            self.table, view.sightings, view.mounting.pose, time, age
        )

    def associate(
        self, view: CameraView, camera: int, source: int, measurements: np.ndarray, time: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give measurements their `track`, and their poses and verdicts to the view's sightings.

        Returns the indices of those that disagree with a pose which is there already, for the
        follower to judge, and the live sightings that none of them matched.
        """
        limits, pose = self._limits, view.mounting.pose
        if source or not self._is_followed:
            view.has_newcomer |= association.match(
                self.table, self.sightings, camera, pose, measurements, time
            )
        return association.take(
            view.sightings, measurements, source, self._is_followed, limits.near, limits.far
        )

    def update(self, cameras: np.ndarray, time: float, step: float) -> list[int]:
        """Fuse the sightings into the tracks, `step` seconds after the last update.

        `cameras` has a `fusion.CAMERA` for each. Returns the rows to show, nearest first.
        """
        choice = self._bounds, self._eye, self._limits.max_people
        settings = self._smoothing, self._is_followed, *choice
        return _update(self.table, self.sightings, cameras, time, step, *settings).tolist()

    def bodies(
        self,
        rows: list[int],
        figures: Sequence[Figure],
        time: float,
        levelling: np.ndarray | None,
        has_time: bool,
    ) -> list[Body]:
        """`levelling` `(3, 3)` turns the room's axes into ones whose y is down, unless they are."""
        ids, evidence, output, tempered, lengths, seen = self._columns
        bodies = []
        for place, row in enumerate(rows):
            if ids[row] < 0:
                ids[row], self._motions[row] = self._id_for(row), None
            motion = self._motions[row] = self._predictor.advance(
                self._motions[row], output[row].copy(), time, levelling
            )
            body = Body(
                id=int(ids[row]),
                positions=output[row].copy(),
                confidence=tempered[row].copy(),
                seen=seen[row].copy(),
                score=1 / (1 + math.exp(-evidence[row])),
                motion=motion if has_time else UNTIMED,
                settled_lengths=lengths[row].copy(),
                figure=figures[place],
                levelling=levelling,
            )
            bodies.append(body)
        return bodies

    def _id_for(self, row: int) -> int:
        """That of somebody who has returned, or else a new one."""
        if (returned := association.reidentify(self.table, row)) >= 0:
            return returned
        self._next_id += 1
        return self._next_id - 1


@kernel
def _predict(
    tracks: np.ndarray, sightings: np.ndarray, pose: np.ndarray, time: float, age: float
) -> tuple[bool, bool]:
    has_newcomer = has_lost = False
    ahead = np.empty(3)
    for row in range(len(tracks)):
        track, sighting = tracks[row], sightings[row]
        since, was_held = time - track["time"], sighting["is_held"]
        is_live = sighting["is_live"] = since <= MAX_HIDDEN
        has_lost |= is_live and sighting["was_shown"] and sighting["was_held"] and not was_held
        sighting["was_held"], sighting["was_shown"] = was_held, is_live and track["is_shown"]
        sighting["is_held"], sighting["log_odds"] = False, -np.inf
        is_open = not track["is_confirmed"] and track["evidence"] > 0
        sighting["is_expected"] = is_live and since > 0 and (track["is_confirmed"] or is_open)
        if not is_live:
            continue
        has_newcomer |= was_held and is_open and track["is_inside"]
        sighting["has_turned"], velocity = False, track["velocity"]
        for joint in range(JOINT_COUNT):
            # A joint moves at its own velocity as far as it is trusted, and else with the trunk.
            trust, squared_speed = track["confidence"][joint], 0.0
            for axis in range(3):
                squared_speed += velocity[joint, axis] ** 2
            lead = _LEAD * squared_speed / (squared_speed + _BRISK**2)
            for axis in range(3):
                speed = lead * (trust * velocity[joint, axis] + (1 - trust) * trunk(velocity, axis))
                speed = speed if track["is_shown"] and since <= MAX_STEP else track["course"][axis]
                ahead[axis] = (
                    track["positions"][joint, axis] + speed * (since - age) - pose[axis, 3]
                )
            for axis in range(3):
                place = pose[0, axis] * ahead[0] + pose[1, axis] * ahead[1]
                sighting["positions"][joint, axis] = place + pose[2, axis] * ahead[2]
                sighting["pull"][joint, axis] *= was_held
            sighting["confidence"][joint], sighting["has_jumped"][joint] = trust, 0
    return has_newcomer, has_lost


@kernel
def _update(
    tracks: np.ndarray,
    sightings: np.ndarray,
    cameras: np.ndarray,
    time: float,
    step: float,
    smoothing_time: float,
    is_followed: bool,
    bounds: np.ndarray,
    eye: np.ndarray,
    most: int,
) -> np.ndarray:
    is_alone = not 0 < step <= MAX_HIDDEN  # no other frame can confirm or refute anybody
    members = np.empty(len(cameras), np.int64)
    for row in range(len(tracks)):
        track, since = tracks[row], time - tracks[row]["time"]
        track["is_inside"] = False
        if not since <= MAX_HIDDEN:
            continue
        count, verdict = fusion.gather(sightings, row, cameras, members)
        if not count:
            track["evidence"] = min(track["evidence"], SURE) if track["is_confirmed"] else 0.0
            continue
        if is_alone or track["is_new"]:
            track["evidence"], since = 0.0, 0.0
        else:
            verdict *= min(step / _LOOK_TIME, 1.0)
        evidence = track["evidence"] = min(max(track["evidence"] + verdict, UNLIKELY), 3 * SURE)
        level = UNLIKELY if track["is_confirmed"] else _TOSS_UP if is_alone else SURE
        if evidence > level and not track["is_confirmed"]:
            track["evidence"] = max(evidence, SURE)
        track["is_confirmed"], track["is_inside"] = evidence > level, True

        own = members[:count]
        has_turned = fusion.fuse(track, sightings, row, cameras, own, since, is_followed)
        association.update_course(track, time - track["time"])
        _measure_velocity(track, sightings, row, cameras, own, 0.0 if has_turned else since)
        confidence.temper(
            track, sightings[:, row], own, 0.0 if has_turned else min(since, MAX_STEP)
        )
        smoothing.smooth(track, since, has_turned, smoothing_time)
        track["time"], track["is_new"] = time, False
    return _show(tracks, bounds, eye, most)


@inline
def _measure_velocity(
    track: np.void,
    sightings: np.ndarray,
    row: int,
    cameras: np.ndarray,
    members: np.ndarray,
    step: float,
) -> None:
    """Old frames were moved along it, so it is averaged for as much longer as they are old."""
    age = 0.0
    for camera in members:
        age = max(age, cameras[camera]["age"])
    gain, velocity = -np.expm1(-step / (_VELOCITY_TIME + age)), track["velocity"]
    for joint in range(JOINT_COUNT):
        has_jumped = not 0 < step <= MAX_STEP
        for camera in members:
            has_jumped |= sightings[camera, row]["has_jumped"][joint] > 0
        for axis in range(3):
            if has_jumped:
                velocity[joint, axis] = track["course"][axis]
            else:
                moved = track["positions"][joint, axis] - track["previous"][joint, axis]
                velocity[joint, axis] += gain * (moved / step - velocity[joint, axis])


@kernel
def _show(tracks: np.ndarray, bounds: np.ndarray, eye: np.ndarray, most: int) -> np.ndarray:
    """Choose the `most` nearest of the confirmed tracks that were measured inside the zone.

    `bounds` has a row for each axis: the zone's two ends, and the `eye`'s axis's weight.
    """
    rows, distances, count = np.empty(len(tracks), np.int64), np.empty(len(tracks)), 0
    for row in range(len(tracks)):
        track, distance = tracks[row], 0.0
        track["is_shown"] = False
        for axis in range(3 * track["is_inside"]):
            chest = track["positions"][CHEST, axis]
            track["is_inside"] &= bounds[axis, 0] <= chest <= bounds[axis, 1]
            away = 0.0
            for along in range(3):
                away += eye[along, axis] * (track["positions"][CHEST, along] - eye[along, 3])
            distance += bounds[axis, 2] * away * away
        if track["is_inside"] and track["is_confirmed"]:
            place, count = count, count + 1
            while place and distances[place - 1] > distance:
                rows[place], distances[place] = rows[place - 1], distances[place - 1]
                place -= 1
            rows[place], distances[place] = row, distance
    for row in rows[: min(count, most)]:
        tracks[row]["is_shown"] = True
    return rows[: min(count, most)]

"""Data association: which track each measurement belongs to.

A track's course is a constant-velocity Kalman filter on the middle of the trunk. Within one gate
around it, the Hungarian method pairs measurements and tracks by their places and builds.
"""

import numpy as np

from bonecast.detection.calibration import UNLIKELY
from bonecast.detection.measurements import are_parallel, beats, joint_gap, overlap, trunk
from bonecast.forecast import kalman
from bonecast.forecast.kalman import Covariance
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import BONES, CHEST, JOINT_COUNT, JOINTS
from bonecast.tracking.assignment import best_assignment
from bonecast.tracking.view import MAX_SOURCES, copy_pose

FIELDS = [
    ("place", float, 3),  # of the middle of the trunk, in metres
    ("course", float, 3),  # its velocity, in metres a second
    ("covariance", float, 3),  # of those two: a `Covariance`, the same for each axis
    ("build", float),  # the mean logarithm of the long bones' total length
    ("build_weight", float),
]
"""Of a track."""

GATE, _GATE_GROWTH = 0.35, 1.0
"""Metres between trunks within which a measurement can match, and more for each second hidden. It
is wider for an unsure skeleton. Higher keeps ids through faster moves, and gives more to strangers.
"""
_MAX_ABSENCE = 5.0
"""Seconds within which somebody can return to their id by their build, wherever their course led.
Higher keeps more ids, and hands more to strangers."""
_BUILD_NOISE = 0.05
"""A share of the size. Higher forgives badly measured limbs, and tells builds apart less well."""
_MEASUREMENT_NOISE, _PROCESS_NOISE = 0.04, 0.55
"""Metres, and metres a second of drift in 1 s. Raising the first steadies the course. Raising the
second follows turns sooner, and swaps more ids in crossings."""

_LONG_BONES = np.array([b for b in BONES if not JOINTS[b[1]].endswith(("hand", "foot"))])
_kalman_predict, _kalman_update = inline(kalman.predict), inline(kalman.update)


@kernel
def match(
    tracks: np.ndarray,
    sightings: np.ndarray,
    camera: int,
    pose: np.ndarray,
    measurements: np.ndarray,
    time: float,
) -> bool:
    """Give a `track` to each of one camera's measurements that lacks it, and say if any is new.

    Outside every gate, one goes to a track whose body it lies on. Or else it starts a track, if it
    is likely a person. `pose` leads from the camera's axes to the room's.
    """
    own, has_newcomer = sightings[camera], False
    places, scores = np.empty((len(measurements), 3)), np.zeros((len(measurements), len(tracks)))
    is_free = np.ones(len(tracks), np.bool_)
    for measurement in measurements:  # a source that names a track tells the others from it
        if measurement["track"] >= 0:
            is_free[measurement["track"]] = False
    for n in range(len(measurements)):
        measurement = measurements[n]
        for axis in range(3):
            places[n, axis] = pose[axis, 3]
            for along in range(3):
                places[n, axis] += pose[axis, along] * trunk(measurement["positions"], along)
        for row in range(len(tracks)):
            can_match = own[row]["was_held"] or measurement["log_odds"] > 0  # if they were hidden
            if can_match and is_free[row] and own[row]["is_live"] and measurement["track"] < 0:
                scores[n, row] = _match_score(tracks[row], own[row], measurement, places[n], time)
    rows = best_assignment(scores)
    for n in range(len(measurements)):
        measurements[n]["track"] = max(measurements[n]["track"], rows[n])
    for n in range(len(measurements)):
        measurement, is_double = measurements[n], False
        if measurement["track"] >= 0:
            continue
        for other in measurements:
            if other["track"] >= 0 and is_free[other["track"]]:
                is_double |= overlap(measurement["positions"], other["positions"])
        for row in range(0 if is_double else len(tracks)):
            is_measured = is_free[row] and own[row]["log_odds"] > UNLIKELY
            if is_measured and overlap(measurement["positions"], own[row]["positions"]):
                measurement["track"] = row
        if measurement["track"] < 0 and measurement["log_odds"] > 0 and not is_double:
            row = measurement["track"] = _start(tracks, sightings, measurement, places[n], time)
            has_newcomer |= row >= 0
    return has_newcomer


@kernel
def take(
    sightings: np.ndarray,
    measurements: np.ndarray,
    source: int,
    is_followed: bool,
    near: float,
    far: float,
) -> tuple[np.ndarray, np.ndarray]:
    """See `Tracks.associate`. Nobody is measured whose chest is not between `near` and `far`."""
    disputed, count = np.empty(len(measurements), np.int64), 0
    is_matched = np.zeros(len(sightings), np.bool_)
    for n in range(len(measurements)):
        measurement, row = measurements[n], measurements[n]["track"]
        if row < 0 or is_matched[row] or not near <= measurement["positions"][CHEST, 2] <= far:
            continue
        sighting, is_replaced, is_rival = sightings[row], True, False
        if sighting["log_odds"] > UNLIKELY:
            is_rival = not are_parallel(measurement["positions"], sighting["positions"])
            is_replaced = (is_rival or not is_followed) and beats(measurement, sighting)
        if is_rival and not is_replaced:
            continue
        if is_replaced:
            copy_pose(measurement, sighting)
        elif is_followed:
            disputed[count], count = n, count + 1
        if is_replaced and is_followed and source:  # the follower had another pose, or none
            sighting["verdicts"][0] = 0
            for joint in range(JOINT_COUNT):
                sighting["has_jumped"][joint] = 1
                for axis in range(3):
                    sighting["pull"][joint, axis] = 0
        sighting["verdicts"][source], is_matched[row] = measurement["log_odds"], True
    missed, size = np.empty(len(sightings), np.int64), 0
    for row in range(len(sightings)):
        if sightings[row]["is_live"] and not is_matched[row]:
            missed[size], size = row, size + 1
    return disputed[:count], missed[:size]


@kernel
def update_course(track: np.void, step: float) -> None:
    """The Kalman filter's two steps, and the build's mean, from a track's new `positions`."""
    pose, place, course = track["positions"], track["place"], track["course"]
    squared = 0.0
    for axis in range(3):
        place[axis] = trunk(pose, axis) if track["is_new"] else place[axis] + course[axis] * step
        squared += (trunk(pose, axis) - place[axis]) ** 2
    if not track["is_new"]:
        # A half-hidden person's skeleton can be far off, and must not throw their course with it.
        # So the noise is taken to be enough to keep the innovation within two standard deviations.
        predicted = _predicted_covariance(track, step)
        noise = max(_MEASUREMENT_NOISE**2, squared / 4 - predicted.position)
        place_gain, course_gain, after = _kalman_update(predicted, noise)
        for axis in range(3):
            innovation = trunk(pose, axis) - place[axis]
            place[axis] += place_gain * innovation
            course[axis] += course_gain * innovation
        track["covariance"][0], track["covariance"][1], track["covariance"][2] = after
    sure = 0.0
    for joint in range(JOINT_COUNT):
        sure += track["confidence"][joint] / JOINT_COUNT
    weight = sure**8 + 1e-9  # hidden limbs' lengths are guesses
    track["build_weight"] += weight
    track["build"] += weight / track["build_weight"] * (_build(pose) - track["build"])


@kernel
def reidentify(tracks: np.ndarray, row: int) -> int:
    """The id of a hidden person whom a newly confirmed track fits, or -1. Theirs then ends.

    They must have the same build, and be able to have walked here.
    """
    newcomer, best, least = tracks[row], -1, np.inf
    for other in range(len(tracks)):
        track, absence = tracks[other], newcomer["time"] - tracks[other]["time"]
        if track["id"] >= 0 and not track["is_shown"] and absence <= _MAX_ABSENCE:
            difference = abs(track["build"] - newcomer["build"]) / (1.6 * _BUILD_NOISE)
            walked = _distance(track["place"], newcomer["place"])
            reach = walked / (2 * GATE + 1.5 * _GATE_GROWTH * absence)
            if max(difference, reach) < 1 and difference**2 + reach**2 < least:
                best, least = other, difference**2 + reach**2
    if best < 0:
        return -1
    tracks[best]["time"] = -np.inf
    return tracks[best]["id"]


@inline
def _match_score(
    track: np.void, sighting: np.void, measurement: np.void, place: np.ndarray, time: float
) -> float:
    """A positive score that rises with the pair's Student-t log-likelihood; 0 outside the gate.

    The gate lies around the predicted and the last place, as hidden people may stop. If this
    camera has already measured the track in this frame, it lies around that pose.
    """
    step, sure = time - track["time"], measurement["good_joints"] / JOINT_COUNT
    from_predicted = from_last = from_measured = 0.0  # squared distances
    for axis in range(3):
        moved = place[axis] - track["place"][axis]
        from_predicted += (moved - track["course"][axis] * step) ** 2
        from_last += moved**2
        apart = trunk(measurement["positions"], axis) - trunk(sighting["positions"], axis)
        from_measured += apart**2
    reach = GATE * (2 - sure) + _GATE_GROWTH * step
    if sighting["log_odds"] > UNLIKELY:
        from_predicted, from_last, reach = from_measured, from_measured, GATE
    if not min(from_predicted, from_last) < reach**2:
        return 0.0
    variance = _predicted_covariance(track, step).position + _MEASUREMENT_NOISE**2
    build_error = (_build(measurement["positions"]) - track["build"]) / _BUILD_NOISE
    cost = 4 * np.log1p(from_predicted / variance / 5) + np.log(variance / _MEASUREMENT_NOISE**2)
    cost += 2 * np.log1p(build_error**2 / 3)
    score = max(measurement["good_joints"] - cost, 0) + 1 / (1 + cost)  # the surer choose first
    return score if track["id"] >= 0 else score / 1e4


@inline
def _start(
    tracks: np.ndarray, sightings: np.ndarray, measurement: np.void, place: np.ndarray, time: float
) -> int:
    """A new track, in the row that has been unused for longest; -1 if all are in view."""
    row = 0
    for other in range(len(tracks)):
        row = other if tracks[other]["time"] < tracks[row]["time"] else row
    track = tracks[row]
    if track["time"] == time or (track["is_shown"] and sightings[0, row]["is_live"]):
        return -1
    track["id"], track["time"], track["is_new"], track["is_confirmed"] = -1, time, True, False
    track["evidence"], track["is_shown"] = 0.0, False
    for axis in range(3):
        track["place"][axis], track["course"][axis] = place[axis], 0
    track["covariance"][0], track["covariance"][1] = _MEASUREMENT_NOISE**2, 0
    track["covariance"][2] = _GATE_GROWTH**2
    track["build"], track["build_weight"] = _build(measurement["positions"]), 0
    for camera in range(len(sightings)):
        sighting = sightings[camera, row]
        sighting["is_live"], sighting["log_odds"] = True, -np.inf
        sighting["is_expected"] = sighting["was_shown"] = sighting["was_held"] = False
        sighting["has_turned"], sighting["scanned"][0] = False, np.nan
        for source in range(MAX_SOURCES):
            sighting["verdicts"][source] = 0
    return row


@inline
def _predicted_covariance(track: np.void, step: float) -> Covariance:
    last = track["covariance"]
    return _kalman_predict(Covariance(last[0], last[1], last[2]), step, _PROCESS_NOISE)


@kernel
def _build(pose: np.ndarray) -> float:
    size = 1e-3
    for bone in range(len(_LONG_BONES)):
        size += joint_gap(pose, _LONG_BONES[bone, 0], pose, _LONG_BONES[bone, 1])
    return np.log(size)


@inline
def _distance(one: np.ndarray, other: np.ndarray) -> float:
    x, y, z = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    return np.sqrt(x * x + y * y + z * z)

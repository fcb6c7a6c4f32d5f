"""Data association: which tracklet each of a frame's detections continues.

A tracklet is one person so far: a constant-velocity Kalman filter on the middle of the trunk, and
the body's size. It is tentative until it is confirmed, and only confirmed tracklets get ids.
"""

import numpy as np

from bonecast.forecast import kalman
from bonecast.forecast.kalman import Covariance
from bonecast.jit import inline, kernel
from bonecast.scene.motion import MAX_HIDDEN
from bonecast.scene.skeleton import BONES, JOINTS, TRUNK_JOINTS
from bonecast.tracking.assignment import best_assignment

MAX_TRACKLETS = 48
"""People in view or hidden. A frame may have no more detections than this."""

TRACKLET = np.dtype(
    [
        ("position", float, 3),  # of the middle of the trunk at `time`, in metres
        ("measured", float, 3),  # the same, unfiltered
        ("velocity", float, 3),  # in metres a second
        ("position_variance", float),  # these three are a `Covariance`, the same for each axis
        ("cross_covariance", float),
        ("velocity_variance", float),
        ("log_size", float),  # the running mean of the measurements'
        ("build", float),  # the same, over all of them, each weighted by its confidence
        ("build_weight", float),
        ("time", float),  # of the last measurement, in seconds
        ("hits", np.int64),  # measurements so far; 0 marks a free slot
        ("is_hidden", bool),  # the last frame had no measurement for it
        ("is_confirmed", bool),
    ],
    align=True,
)
MEASUREMENT = np.dtype(
    [
        ("position", float, 3),  # of the middle of the trunk, in metres
        ("log_size", float),  # the logarithm of the long bones' total length in metres
        ("confidence", float),  # the mean over the joints
        ("is_strong", bool),  # it passes both `_STRONG` thresholds
    ],
    align=True,
)
MATCH = np.dtype(
    [
        ("slot", np.int64),  # the index of the detection's tracklet
        ("is_new", bool),  # the tracklet starts with this detection
        ("is_confirmed", bool),
        ("is_on_trial", bool),  # it is tentative, and the next frames will decide
    ],
    align=True,
)

_MIN_ABSENCE, MAX_ABSENCE = 1.0, 5.0
"""Seconds between which somebody can return to their id by their build, wherever their course led.
A wider span keeps more ids, and hands more to strangers."""
_SAME_BUILD = 0.08
"""A share of the size. Higher forgives a bad first view, and admits strangers."""
_WALKING_SPEED = 1.5
"""Metres a second, which bound where they return. Higher admits runners, and more strangers."""
_MEASUREMENT_NOISE = 0.04
"""Metres. Higher steadies the trunk's velocity, and tells close neighbours apart less well."""
_PROCESS_NOISE = 0.55
"""Metres a second of drift in 1 s. Higher follows turns sooner, and swaps ids more in crossings."""
_INITIAL_SPEED_NOISE = 1.0
"""Metres a second. Higher learns a newcomer's velocity sooner, from noisier evidence."""
_SIZE_NOISE = 0.05
"""A share of the size. Higher forgives badly measured limbs, and tells builds apart less well."""
_SIZE_WINDOW = 30
"""Measurements in the size's mean. More is steadier, and slower to mend a bad start."""
_GATE, _GATE_GROWTH = 0.45, 0.9
"""Metres within which a detection can match, and more for each second hidden. Higher keeps ids
through faster moves, and more often gives one to a stranger."""
_CONFIDENCE_WEIGHT = 25.0
"""Log-likelihood per unit of confidence. Higher leaves faint detections unmatched more often, even
where they fit better."""
_MIN_HITS = 3
"""Frames in a row that confirm a tracklet. More hides more false people, and delays real ones."""
_STRONG_PERSON_SCORE, _STRONG_CONFIDENCE = 0.98, 0.6
"""A lone detection above both is confirmed at once. Higher delays more newcomers, real or not."""
_NEIGHBOUR_DISTANCE, _OVERLAP_DISTANCE = 0.7, 0.4
"""Metres between trunks of which one may be a duplicate, or probably is. Higher hides more
duplicates, and delays more people who arrive together."""
_DUPLICATE_RATIO = 0.6
"""A detection with less than this share of a neighbour's confidence stays tentative. Higher hides
more duplicates, and more half-hidden people."""

_LONG_BONES = np.array([b for b in BONES if not JOINTS[b[1]].endswith(("hand", "foot"))])
_kalman_predict, _kalman_update = inline(kalman.predict), inline(kalman.update)


@kernel
def predict_trunks(tracklets: np.ndarray, time: float) -> np.ndarray:
    """`(people, 3)`: where the middle of each confirmed tracklet's trunk should be at `time`."""
    trunks, count = np.empty((len(tracklets), 3)), 0
    for tracklet in tracklets:
        step = time - tracklet["time"]
        if tracklet["hits"] and tracklet["is_confirmed"] and step <= MAX_HIDDEN:
            for axis in range(3):
                trunks[count, axis] = tracklet["position"][axis] + tracklet["velocity"][axis] * step
            count += 1
    return trunks[:count]


@kernel
def associate(
    tracklets: np.ndarray,
    poses: np.ndarray,
    confidences: np.ndarray,
    person_scores: np.ndarray,
    time: float,
    confirm_all: bool,
) -> np.ndarray:
    """Update `tracklets` with one frame's detections, and return a `MATCH` for each detection.

    Args:
        tracklets: `(slots,)` of `TRACKLET`, all zero before the first frame.
        poses: `(detections, joints, 3)` in metres.
        confidences: `(detections, joints)`, from 0 to 1.
        person_scores: `(detections,)`, from 0 to 1.
        confirm_all: Take every detection for a real person.
    """
    count = len(poses)
    for tracklet in tracklets:
        if time - tracklet["time"] > MAX_ABSENCE:
            tracklet["hits"] = 0

    measurements, scores = np.empty(count, MEASUREMENT), np.empty((count, len(tracklets)))
    for n in range(count):
        measurement = measurements[n]
        _measure(poses[n], confidences[n], person_scores[n], measurement)
        # A weak detection must last two frames to take a hidden person's id.
        is_credible = confirm_all or measurement["is_strong"] or _was_there(tracklets, measurement)
        for slot in range(len(tracklets)):
            tracklet = tracklets[slot]
            is_recent = tracklet["hits"] > 0 and time - tracklet["time"] <= MAX_HIDDEN
            can_match = is_recent and (is_credible or not tracklet["is_hidden"])
            scores[n, slot] = _match_score(tracklet, measurement, time) if can_match else 0.0
    slots = best_assignment(scores)

    for tracklet in tracklets:
        tracklet["is_hidden"] = True
    for slot in slots:
        if slot >= 0:
            tracklets[slot]["is_hidden"] = False
    for tracklet in tracklets:
        if tracklet["is_hidden"] and not tracklet["is_confirmed"]:
            tracklet["hits"] = 0

    matches = np.empty(count, MATCH)
    for n in range(count):
        match, measurement = matches[n], measurements[n]
        match["is_new"] = slots[n] < 0
        match["slot"] = _free_slot(tracklets) if match["is_new"] else slots[n]
        tracklet = tracklets[match["slot"]]
        if match["is_new"]:
            _start(tracklet, measurement, time)
        else:
            _update(tracklet, measurement, time)
        rival = _neighbour_confidence(measurements, n)
        is_duplicate = measurement["confidence"] < _DUPLICATE_RATIO * rival
        has_lasted = tracklet["hits"] >= _MIN_HITS and not is_duplicate
        if confirm_all or (measurement["is_strong"] and rival < 0) or has_lasted:
            tracklet["is_confirmed"] = True
        match["is_confirmed"] = tracklet["is_confirmed"]
        match["is_on_trial"] = not tracklet["is_confirmed"] and tracklet["hits"] < _MIN_HITS
    return matches


def reidentify(tracklets: np.ndarray, slot: int) -> int | None:
    """The slot of a long-hidden person whom a newly confirmed tracklet fits, if there is one.

    They must have the same build, and be able to have walked here. Their slot is freed.
    """
    newcomer = tracklets[slot]
    absences = newcomer["time"] - tracklets["time"]
    distances = np.linalg.norm(tracklets["position"] - newcomer["position"], axis=1)
    differences = np.abs(tracklets["build"] - newcomer["build"]) / _SAME_BUILD
    reaches = distances / (_GATE + _WALKING_SPEED * absences)
    fits = (tracklets["hits"] > 0) & tracklets["is_confirmed"] & (absences > _MIN_ABSENCE)
    fits &= (differences < 1) & (reaches < 1)
    if not fits.any():
        return None
    best = int(np.where(fits, differences**2 + reaches**2, np.inf).argmin())
    tracklets["hits"][best] = 0
    return best


@kernel
def _distance(one: np.ndarray, other: np.ndarray) -> float:
    """Between two `(3,)` points."""
    x, y, z = one[0] - other[0], one[1] - other[1], one[2] - other[2]
    return np.sqrt(x * x + y * y + z * z)


@inline
def _measure(
    pose: np.ndarray, confidence: np.ndarray, person_score: float, measurement: np.void
) -> None:
    for axis in range(3):
        middle = 0.0
        for joint in range(TRUNK_JOINTS):
            middle += pose[joint, axis] / TRUNK_JOINTS
        measurement["position"][axis] = middle
    size, mean = 1e-3, 0.0
    for bone in range(len(_LONG_BONES)):
        size += _distance(pose[_LONG_BONES[bone, 0]], pose[_LONG_BONES[bone, 1]])
    for joint in range(len(confidence)):
        mean += confidence[joint] / len(confidence)
    measurement["log_size"], measurement["confidence"] = np.log(size), mean
    measurement["is_strong"] = person_score >= _STRONG_PERSON_SCORE and mean >= _STRONG_CONFIDENCE


@inline
def _predicted_covariance(tracklet: np.void, step: float) -> Covariance:
    last = Covariance(
        tracklet["position_variance"], tracklet["cross_covariance"], tracklet["velocity_variance"]
    )
    return _kalman_predict(last, step, _PROCESS_NOISE)


@inline
def _match_score(tracklet: np.void, measurement: np.void, time: float) -> float:
    """A positive score that rises with the pair's Student-t log-likelihood; 0 outside the gate.

    The gate lies around the predicted and the last measured position, as hidden people may stop.
    """
    step = time - tracklet["time"]
    from_predicted = from_last = 0.0  # squared distances
    for axis in range(3):
        moved = measurement["position"][axis] - tracklet["position"][axis]
        from_predicted += (moved - tracklet["velocity"][axis] * step) ** 2
        from_last += (measurement["position"][axis] - tracklet["measured"][axis]) ** 2
    if not min(from_predicted, from_last) < (_GATE + _GATE_GROWTH * step) ** 2:
        return 0.0
    variance = _predicted_covariance(tracklet, step).position + _MEASUREMENT_NOISE**2
    size_error = (measurement["log_size"] - tracklet["log_size"]) / _SIZE_NOISE
    cost = 4 * np.log1p(from_predicted / variance / 5) + np.log(variance / _MEASUREMENT_NOISE**2)
    cost += 2 * np.log1p(size_error**2 / 3)
    score = max(_CONFIDENCE_WEIGHT * measurement["confidence"] - cost, 0) + 1 / (1 + cost)
    return score if tracklet["is_confirmed"] else score / 1e4  # confirmed tracklets choose first


@inline
def _start(tracklet: np.void, measurement: np.void, time: float) -> None:
    for axis in range(3):
        tracklet["position"][axis] = tracklet["measured"][axis] = measurement["position"][axis]
        tracklet["velocity"][axis] = 0
    tracklet["position_variance"], tracklet["cross_covariance"] = _MEASUREMENT_NOISE**2, 0
    tracklet["velocity_variance"] = _INITIAL_SPEED_NOISE**2
    tracklet["log_size"], tracklet["time"], tracklet["hits"] = measurement["log_size"], time, 1
    tracklet["is_hidden"] = tracklet["is_confirmed"] = False
    tracklet["build"], tracklet["build_weight"] = measurement["log_size"], _weight(measurement)


@inline
def _weight(measurement: np.void) -> float:
    """For the build. Hidden limbs' lengths are guesses, so it falls steeply with confidence."""
    return measurement["confidence"] ** 8 + 1e-9


@inline
def _update(tracklet: np.void, measurement: np.void, time: float) -> None:
    """The Kalman filter's prediction and update, and the size's running mean."""
    position, velocity, step = tracklet["position"], tracklet["velocity"], time - tracklet["time"]
    for axis in range(3):
        position[axis] += velocity[axis] * step
    predicted = _predicted_covariance(tracklet, step)
    # A half-hidden person's skeleton can be far off, and must not throw their velocity with it.
    # So the noise is taken to be enough to keep the innovation within two standard deviations.
    needed = _distance(measurement["position"], position) ** 2 / 4 - predicted.position
    position_gain, velocity_gain, after = _kalman_update(
        predicted, max(_MEASUREMENT_NOISE**2, needed)
    )
    for axis in range(3):
        innovation = measurement["position"][axis] - position[axis]
        position[axis] += position_gain * innovation
        tracklet["measured"][axis] = measurement["position"][axis]
        velocity[axis] += velocity_gain * innovation
    tracklet["position_variance"], tracklet["cross_covariance"] = after.position, after.cross
    tracklet["velocity_variance"], tracklet["time"] = after.velocity, time
    tracklet["hits"] += 1
    size_error = measurement["log_size"] - tracklet["log_size"]
    tracklet["log_size"] += size_error / min(tracklet["hits"], _SIZE_WINDOW)
    tracklet["build_weight"] += _weight(measurement)
    share = _weight(measurement) / tracklet["build_weight"]
    tracklet["build"] += share * (measurement["log_size"] - tracklet["build"])


@inline
def _free_slot(tracklets: np.ndarray) -> int:
    """An empty slot, or else that of whoever has been hidden for longest."""
    oldest, oldest_time = -1, np.inf
    for slot in range(len(tracklets)):
        tracklet = tracklets[slot]
        if not tracklet["hits"]:
            return slot
        if tracklet["is_hidden"] and tracklet["time"] < oldest_time:
            oldest, oldest_time = slot, tracklet["time"]
    return oldest


@inline
def _neighbour_confidence(measurements: np.ndarray, n: int) -> float:
    """The highest confidence among the neighbours of measurement `n`, or -1 if it has none.

    One that overlaps it counts as 1, since two people are seldom in one place.
    """
    highest = -1.0
    for m in range(len(measurements)):
        gap = _distance(measurements[n]["position"], measurements[m]["position"])
        if m != n and gap < _NEIGHBOUR_DISTANCE:
            confidence = 1.0 if gap < _OVERLAP_DISTANCE else measurements[m]["confidence"]
            highest = max(highest, confidence)
    return highest


@inline
def _was_there(tracklets: np.ndarray, measurement: np.void) -> bool:
    """Whether the frame before had a detection near this one."""
    found = False
    for tracklet in tracklets:
        if tracklet["hits"] and not tracklet["is_hidden"]:
            found |= _distance(tracklet["position"], measurement["position"]) < _GATE
    return found

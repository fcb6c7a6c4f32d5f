"""Fusion: from the cameras' sightings of a track to its one pose in the room's axes.

The sightings vote on which side is the front. Each joint is then the weighted mean of those that
agree with its best supported place. One camera's sighting passes through as it is.
"""

import numpy as np

from bonecast.detection.calibration import UNLIKELY
from bonecast.detection.measurements import faces_away, joint_gap
from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR

CAMERA = np.dtype(
    [
        ("pose", float, (4, 4)),  # from its axes to the room's
        ("age", float),  # seconds from its latest frame to the rig's time; infinite without one
        ("is_trusted", bool),
    ],
    align=True,
)
FIELDS = [
    ("sides", float),  # seconds for which its front and back have been borne out
    ("pull", float, (JOINT_COUNT, 3)),  # the mean of its sightings'
]
"""Of a track."""

_SIDE_MEMORY, _UNFOLLOWED_SIDE_MEMORY = 2.5, 0.25
"""The most seconds that a flip of front and back must outweigh, with and without a follower to
judge it. Higher flips less, rightly or not."""
_SAME_PLACE = 0.2
"""Metres at which two views of a joint half agree. Higher blends in more wrong limbs."""
_GUESS_WEIGHT = 0.4
"""Of a joint that its camera does not see, or that faced the wrong way."""
_STALE_AGE = 0.05
"""Seconds at which a view's weight halves. Higher leans more on slow cameras, and lags."""


@kernel
def gather(
    sightings: np.ndarray, row: int, cameras: np.ndarray, members: np.ndarray
) -> tuple[int, float]:
    """Place a track's sightings in the room, and put the cameras that count in `members`.

    Returns how many they are, and the best sum of one's verdicts: a camera with a poor view says
    nothing against one with a good view.
    """
    count, best = 0, -np.inf
    for n in range(len(cameras)):
        camera, sighting, verdict = cameras[n], sightings[n, row], 0.0
        for source in range(len(sighting["verdicts"])):
            verdict += sighting["verdicts"][source]
        is_measured = sighting["log_odds"] > -np.inf and camera["age"] < np.inf
        sighting["is_held"] = is_measured and max(verdict, sighting["log_odds"]) > UNLIKELY
        if not sighting["is_held"]:
            continue
        pose = camera["pose"]
        for joint in range(JOINT_COUNT):
            for axis in range(3):
                place = pose[axis, 3]
                for along in range(3):
                    place += pose[axis, along] * sighting["positions"][joint, along]
                sighting["placed"][joint, axis] = place
        if camera["is_trusted"]:
            members[count], count, best = n, count + 1, max(best, verdict)
    return count, best


@kernel
def fuse(
    track: np.void,
    sightings: np.ndarray,
    row: int,
    cameras: np.ndarray,
    members: np.ndarray,
    step: float,
    is_followed: bool,
) -> bool:
    """Give a track the pose of its gathered sightings, `step` seconds after its last, or else 0.

    Returns whether it now faces the other way.
    """
    has_turned = _face_one_way(track, sightings, row, members, step, is_followed)
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            track["previous"][joint, axis] = track["positions"][joint, axis]
            track["positions"][joint, axis] = track["pull"][joint, axis] = 0
    for n in members:
        sighting, pose, age = sightings[n, row], cameras[n]["pose"], cameras[n]["age"]
        for joint in range(JOINT_COUNT):
            sure = sighting["confidence"][joint]
            precision = -np.log1p(-0.99 * sure) if len(members) > 1 else 1.0  # of a normal error
            weight = sure * precision * (1.0 if sighting["seen"][joint] else _GUESS_WEIGHT)
            sighting["weights"][joint] *= (weight + 1e-6) / (1 + (age / _STALE_AGE) ** 2)
            for axis in range(3):
                if step and not has_turned:
                    sighting["placed"][joint, axis] += age * track["velocity"][joint, axis]
                for along in range(3):
                    pull = pose[axis, along] * sighting["pull"][joint, along]
                    track["pull"][joint, axis] += pull / len(members)
    for joint in range(JOINT_COUNT):
        _fuse_joint(track, sightings, row, members, joint)
    return has_turned


@kernel
def _face_one_way(
    track: np.void,
    sightings: np.ndarray,
    row: int,
    members: np.ndarray,
    step: float,
    is_followed: bool,
) -> bool:
    """Mirror the sightings that lose a vote on front and back, or that the track's past outweighs.

    A follower has weighed that past already. It also starts the sightings' `weights`.
    """
    surest, most, balance = members[0], -1.0, 0.0
    for n in members:
        if _vote(sightings[n, row]) > most:
            surest, most = n, _vote(sightings[n, row])
    front = sightings[surest, row]["placed"]
    is_opposed = np.zeros(len(sightings), np.bool_)
    for n in members:
        is_opposed[n] = n != surest and faces_away(sightings[n, row]["placed"], front)
        balance += _vote(sightings[n, row]) * (-1 if is_opposed[n] else 1)
    is_back = balance < 0
    is_flipped = step > 0 and faces_away(front, track["positions"]) != is_back
    memory = _SIDE_MEMORY if is_followed else _UNFOLLOWED_SIDE_MEMORY
    sides = track["sides"] + (-step if is_flipped else step * len(members))
    has_turned = is_flipped and (is_followed or sides < 0)
    track["sides"] = 0.0 if has_turned or not step else min(sides, memory)
    for n in members:
        sighting = sightings[n, row]
        is_mirrored = (is_opposed[n] != is_back) != (is_flipped and not has_turned)
        if is_mirrored:
            _mirror(sighting)
        for joint in range(JOINT_COUNT):
            sighting["weights"][joint] = _GUESS_WEIGHT if is_mirrored else 1.0
    return has_turned


@kernel
def _vote(sighting: np.void) -> float:
    total = 0.0
    for joint in range(JOINT_COUNT):
        total += sighting["confidence"][joint] ** 2
    return 1e9 if sighting["has_turned"] else total**3


@inline
def _fuse_joint(
    track: np.void, sightings: np.ndarray, row: int, members: np.ndarray, joint: int
) -> None:
    best, most = sightings[members[0], row], 0.0
    if len(members) == 1:
        track["confidence"][joint] = best["confidence"][joint]
        track["seen"][joint] = best["seen"][joint]
        for axis in range(3):
            track["positions"][joint, axis] = best["placed"][joint, axis]
        return
    for n in members:
        support = 0.0
        for m in members:
            other = sightings[m, row]
            support += other["weights"][joint] * _agreement(sightings[n, row], other, joint)
        if support > most:
            best, most = sightings[n, row], support
    surest = dissent = 0.0
    track["seen"][joint] = 0
    for n in members:
        sighting = sightings[n, row]
        agreement, weight = _agreement(best, sighting, joint), sighting["weights"][joint]
        for axis in range(3):
            place = sighting["placed"][joint, axis]
            track["positions"][joint, axis] += weight * agreement / most * place
        dissent += weight * (1 - agreement)
        if agreement > 0.5:
            surest = max(surest, sighting["confidence"][joint])
            track["seen"][joint] |= sighting["seen"][joint]
    track["confidence"][joint] = max(surest, 1 - np.exp(-most)) * most / (most + dissent)


@kernel
def _agreement(one: np.void, other: np.void, joint: int) -> float:
    return 1 / (1 + (joint_gap(one["placed"], joint, other["placed"], joint) / _SAME_PLACE) ** 4)


@kernel
def _mirror(sighting: np.void) -> None:
    """Swap left and right."""
    positions, placed = sighting["positions"], sighting["placed"]
    confidence, seen = sighting["confidence"], sighting["seen"]
    for a in range(JOINT_COUNT):
        b = MIRROR[a]
        if a < b:
            confidence[a], confidence[b] = confidence[b], confidence[a]
            seen[a], seen[b] = seen[b], seen[a]
            for axis in range(3):
                positions[a, axis], positions[b, axis] = positions[b, axis], positions[a, axis]
                placed[a, axis], placed[b, axis] = placed[b, axis], placed[a, axis]

"""Fusion: from several cameras' skeletons at about one instant to one skeleton for each person.

Skeletons are grouped by their trunks, and vote on which side is the front. Each joint is then the
weighted mean of the views that agree with its best supported place.
"""

import numpy as np

from bonecast.jit import inline, kernel
from bonecast.scene.skeleton import JOINT_COUNT, MIRROR, TRUNK_JOINTS
from bonecast.tracking.followed import trunk_gap

SKELETON = np.dtype(
    [
        ("positions", float, (JOINT_COUNT, 3)),  # metres
        ("confidence", float, (JOINT_COUNT,)),
        ("seen", np.uint8, (JOINT_COUNT,)),  # 0 or 1
        ("score", float),
        ("velocity", float, (JOINT_COUNT, 3)),  # metres a second; known only once fused
        ("weights", float, (JOINT_COUNT,)),  # of each joint in the fusion
        ("camera", np.int64),
        ("age", float),  # seconds from its frame to the instant
        ("person", np.int64),  # the index of its fused skeleton
        ("is_flipped", bool),  # its camera took front for back, which has been undone here
    ],
    align=True,
)
"""What one camera sees of one person or, once fused, what they all do."""

_SAME_PERSON, _UNSURE_REACH = 0.3, 0.35
"""Metres between two views of one trunk, and more if one has no confidence. Higher leaves fewer
doubles, and merges more neighbours who hide each other."""
_SAME_PLACE = 0.2
"""Metres at which two views of a joint half agree. Higher blends in more wrong limbs."""
_HIDDEN_WEIGHT = 0.4
"""Of a joint that its camera does not see. Higher trusts guesses more."""
_FLIPPED_WEIGHT = 0.4
"""Of a skeleton that faced the wrong way. Higher trusts its knees and elbows more."""
_STALE_AGE = 0.05
"""Seconds at which a view's weight halves. Higher leans more on slow cameras, and lags."""
_MAX_LEAD = 0.1
"""Seconds by which a view is extrapolated at most. Higher lags less, and overshoots more."""
_VELOCITY_TIME, _MAX_SPEED = 0.04, 5.0
"""Seconds over which velocity is averaged, and metres a second beyond which a move is a jump."""
_MENDED_GAP = 0.06
"""Metres from which a surer fused joint replaces a view's own. Higher leaves views more alone."""


@kernel
def gather(
    positions: np.ndarray,
    confidence: np.ndarray,
    seen: np.ndarray,
    scores: np.ndarray,
    cameras: np.ndarray,
    ages: np.ndarray,
    poses: np.ndarray,
    trust: np.ndarray,
) -> np.ndarray:
    """`SKELETON`s in common axes, not yet grouped.

    Args:
        positions, confidence, seen, scores, cameras: One row for each skeleton.
        ages, poses, trust: One row for each camera. `trust` is 1, or 0 to leave it out.
    """
    skeletons = np.zeros(len(positions), SKELETON)
    for n in range(len(skeletons)):
        skeleton, camera = skeletons[n], cameras[n]
        skeleton["camera"], skeleton["age"], skeleton["score"] = camera, ages[camera], scores[n]
        share = trust[camera] / (1 + (ages[camera] / _STALE_AGE) ** 2)
        for joint in range(JOINT_COUNT):
            sure = confidence[n, joint]
            skeleton["confidence"][joint], skeleton["seen"][joint] = sure, seen[n, joint]
            precision = -np.log1p(-0.99 * sure)  # about that of a normal error with this chance
            weight = sure * precision * (1.0 if seen[n, joint] else _HIDDEN_WEIGHT)
            skeleton["weights"][joint] = share * (weight + 1e-6)
            for axis in range(3):
                place = poses[camera, axis, 3]
                for along in range(3):
                    place += poses[camera, axis, along] * positions[n, joint, along]
                skeleton["positions"][joint, axis] = place
    return skeletons


@kernel
def group(skeletons: np.ndarray) -> int:
    """Set each one's `person`, nearest pairs first, and return the number of people.

    Nobody gets two skeletons from one camera.
    """
    count = len(skeletons)
    pairs, gaps, waiting = np.empty((count * count, 2), np.int64), np.empty(count * count), 0
    cameras_of = np.empty(count, np.int64)  # for each person, a bit for each camera
    for n in range(count):
        one = skeletons[n]
        one["person"], cameras_of[n] = n, 1 << one["camera"]
        for m in range(n):
            other = skeletons[m]
            doubt = 1 - min(_trunk_confidence(one), _trunk_confidence(other))
            gap = trunk_gap(one, other)
            if one["camera"] != other["camera"] and gap < _SAME_PERSON + _UNSURE_REACH * doubt:
                pairs[waiting, 0], pairs[waiting, 1], gaps[waiting] = n, m, gap
                waiting += 1
    for _ in range(waiting):
        nearest = 0
        for pair in range(waiting):
            nearest = pair if gaps[pair] < gaps[nearest] else nearest
        gaps[nearest] = np.inf
        kept, merged = (
            skeletons[pairs[nearest, 0]]["person"],
            skeletons[pairs[nearest, 1]]["person"],
        )
        if not cameras_of[kept] & cameras_of[merged]:
            cameras_of[kept] |= cameras_of[merged]
            cameras_of[merged] = 0
            for skeleton in skeletons:
                if skeleton["person"] == merged:
                    skeleton["person"] = kept
    people = 0
    for old in range(count):
        if cameras_of[old]:
            for skeleton in skeletons:
                if skeleton["person"] == old:
                    skeleton["person"] = people
            people += 1
    return people


@kernel
def fuse(skeletons: np.ndarray, count: int, earlier: np.ndarray, step: float) -> np.ndarray:
    """One `SKELETON` for each of `count` people, with a score of 0 if no view has any weight.

    The grouped `skeletons` are turned to face the same way, and moved to the instant.

    Args:
        earlier: The result of `step` seconds before, which gives velocities.
    """
    people, members = np.zeros(count, SKELETON), np.empty(len(skeletons), np.int64)
    for number in range(count):
        person, size = people[number], 0
        for n in range(len(skeletons)):
            if skeletons[n]["person"] == number and skeletons[n]["weights"][0] > 0:
                members[size] = n
                size += 1
        if not size:
            continue
        own = members[:size]
        surest = _face_one_way(skeletons, own)
        before = _find_earlier(earlier, skeletons[surest])
        if before >= 0:
            for n in own:
                _extrapolate(skeletons[n], earlier[before], min(skeletons[n]["age"], _MAX_LEAD))
        for joint in range(JOINT_COUNT):
            _fuse_joint(skeletons, own, joint, person)
        for n in own:
            person["score"] = max(person["score"], skeletons[n]["score"])
        if before >= 0:
            _measure_velocity(person, earlier[before], step)
    return people


@kernel
def clock_evidence(skeletons: np.ndarray, people: np.ndarray, cameras: int) -> np.ndarray:
    """`(2, cameras)` sums whose ratio is the seconds by which each view is ahead of the others.

    Only the swing of limbs about the trunk counts, which a misplaced camera cannot imitate.
    """
    sums = np.zeros((2, cameras))
    for skeleton in skeletons:
        person, camera = people[skeleton["person"]], skeleton["camera"]
        for joint in range(JOINT_COUNT):
            weight, total = skeleton["weights"][joint], person["weights"][joint]
            if not 0 < weight < total or _joint_gap(skeleton, joint, person, joint) > 0.1:
                continue
            for axis in range(3):
                swing = person["velocity"][joint, axis] - person["velocity"][0, axis]
                ahead = skeleton["positions"][joint, axis] - person["positions"][joint, axis]
                ahead -= skeleton["positions"][0, axis] - person["positions"][0, axis]
                sums[0, camera] += weight * ahead * swing
                sums[1, camera] += weight * (1 - weight / total) * swing * swing
    return sums


@kernel
def feedback(
    skeletons: np.ndarray,
    people: np.ndarray,
    is_real: np.ndarray,
    camera: int,
    age: float,
    pose: np.ndarray,
) -> np.ndarray:
    """`SKELETON`s of the people who are real, in one camera's axes and at the time of its frame.

    First come the camera's own, in order, with the fused joints where those are surer. They keep
    their own front and back, so that the next vote is free. Then come those whom it lacks.
    """
    guides, is_own, count = np.zeros(len(people), SKELETON), np.zeros(len(people), np.bool_), 0
    for skeleton in skeletons:
        number = skeleton["person"]
        if skeleton["camera"] == camera and is_real[number]:
            guide, person = guides[count], people[number]
            for joint in range(JOINT_COUNT):
                is_surer = person["confidence"][joint] > skeleton["confidence"][joint]
                is_mended = is_surer and _joint_gap(skeleton, joint, person, joint) > _MENDED_GAP
                _copy_joint(person if is_mended else skeleton, joint, guide)
                for axis in range(3):
                    guide["velocity"][joint, axis] = person["velocity"][joint, axis]
            if skeleton["is_flipped"]:
                _mirror(guide)
            guide["person"], is_own[number] = number, True
            count += 1
    for number in range(len(people)):
        if is_real[number] and not is_own[number]:
            guides[count] = people[number]
            guides[count]["person"] = number
            count += 1
    for guide in guides[:count]:
        _extrapolate(guide, guide, -min(age, _MAX_LEAD))
        for joint in range(JOINT_COUNT):
            _to_camera(pose, guide["positions"], joint, 1.0)
            _to_camera(pose, guide["velocity"], joint, 0.0)
    return guides[:count]


@kernel
def _face_one_way(skeletons: np.ndarray, own: np.ndarray) -> int:
    """Mirror those who lose a vote on front and back. Returns the surest."""
    votes, surest = np.zeros(len(skeletons)), own[0]
    for n in own:
        for joint in range(JOINT_COUNT):
            votes[n] += skeletons[n]["confidence"][joint] ** 2
        votes[n] **= 3
        surest = n if votes[n] > votes[surest] else surest
    balance = 0.0
    for n in own:
        is_opposed = n != surest and _faces_away(skeletons[n], skeletons[surest])
        skeletons[n]["is_flipped"] = is_opposed
        balance += float(votes[n]) * (-1 if is_opposed else 1)
    for n in own:
        skeleton = skeletons[n]
        skeleton["is_flipped"] = skeleton["is_flipped"] != (balance < 0)
        if skeleton["is_flipped"]:
            _mirror(skeleton)
            for joint in range(JOINT_COUNT):
                skeleton["weights"][joint] *= _FLIPPED_WEIGHT
    return surest


@kernel
def _find_earlier(earlier: np.ndarray, skeleton: np.void) -> int:
    """The index of the same person, facing the same way, or -1."""
    found, least = -1, _SAME_PERSON
    for n in range(len(earlier)):
        gap = trunk_gap(earlier[n], skeleton)
        if earlier[n]["score"] > 0 and gap < least:
            found, least = n, gap
    return -1 if found < 0 or _faces_away(earlier[found], skeleton) else found


@kernel
def _faces_away(one: np.void, other: np.void) -> bool:
    """Whether two skeletons agree better with left and right swapped."""
    straight = crossed = straight_weight = crossed_weight = 1e-9
    for joint in range(TRUNK_JOINTS, JOINT_COUNT):
        twin = MIRROR[joint]
        weight = one["confidence"][joint] * other["confidence"][joint]
        straight += weight * min(_joint_gap(one, joint, other, joint), 0.3)
        straight_weight += weight
        weight = one["confidence"][joint] * other["confidence"][twin]
        crossed += weight * min(_joint_gap(one, joint, other, twin), 0.3)
        crossed_weight += weight
    return crossed / crossed_weight < straight / straight_weight


@inline
def _fuse_joint(skeletons: np.ndarray, own: np.ndarray, joint: int, person: np.void) -> None:
    best, most = own[0], 0.0
    for n in own:
        support = 0.0
        for m in own:
            support += skeletons[m]["weights"][joint] * _agreement(skeletons, n, m, joint)
        if support > most:
            best, most = n, support
    surest = dissent = 0.0
    for n in own:
        skeleton, agreement = skeletons[n], _agreement(skeletons, best, n, joint)
        weight = skeleton["weights"][joint]
        for axis in range(3):
            place = skeleton["positions"][joint, axis]
            person["positions"][joint, axis] += weight * agreement / most * place
        dissent += weight * (1 - agreement)
        if agreement > 0.5:
            surest = max(surest, skeleton["confidence"][joint])
            person["seen"][joint] |= skeleton["seen"][joint]
    person["weights"][joint] = most
    together = (1 - np.exp(-most)) * most / (most + dissent)
    person["confidence"][joint] = max(surest * most / (most + dissent), together)


@inline
def _agreement(skeletons: np.ndarray, n: int, m: int, joint: int) -> float:
    return 1 / (1 + (_joint_gap(skeletons[n], joint, skeletons[m], joint) / _SAME_PLACE) ** 4)


@inline
def _measure_velocity(person: np.void, before: np.void, step: float) -> None:
    """Joints that are unsure, or have jumped, move with the pelvis."""
    gain, velocity = -np.expm1(-step / _VELOCITY_TIME), person["velocity"]
    for joint in range(JOINT_COUNT):
        trust = min(person["confidence"][joint], before["confidence"][joint]) if joint else 1.0
        if _joint_gap(person, joint, before, joint) > _MAX_SPEED * step:
            trust = 0.0
        for axis in range(3):
            own = (person["positions"][joint, axis] - before["positions"][joint, axis]) / step
            newest, last = trust * own + (1 - trust) * velocity[0, axis], before["velocity"]
            velocity[joint, axis] = last[joint, axis] + gain * (newest - last[joint, axis])


@inline
def _extrapolate(skeleton: np.void, moving: np.void, seconds: float) -> None:
    for joint in range(JOINT_COUNT):
        for axis in range(3):
            skeleton["positions"][joint, axis] += seconds * moving["velocity"][joint, axis]


@inline
def _to_camera(pose: np.ndarray, vectors: np.ndarray, joint: int, is_point: float) -> None:
    x = vectors[joint, 0] - is_point * pose[0, 3]
    y = vectors[joint, 1] - is_point * pose[1, 3]
    z = vectors[joint, 2] - is_point * pose[2, 3]
    for axis in range(3):
        vectors[joint, axis] = pose[0, axis] * x + pose[1, axis] * y + pose[2, axis] * z


@kernel
def _mirror(skeleton: np.void) -> None:
    """Swap left and right."""
    positions, velocity = skeleton["positions"], skeleton["velocity"]
    confidence, weights, seen = skeleton["confidence"], skeleton["weights"], skeleton["seen"]
    for a in range(JOINT_COUNT):
        b = MIRROR[a]
        if a < b:
            confidence[a], confidence[b] = confidence[b], confidence[a]
            weights[a], weights[b], seen[a], seen[b] = weights[b], weights[a], seen[b], seen[a]
            for axis in range(3):
                positions[a, axis], positions[b, axis] = positions[b, axis], positions[a, axis]
                velocity[a, axis], velocity[b, axis] = velocity[b, axis], velocity[a, axis]


@kernel
def _copy_joint(source: np.void, joint: int, target: np.void) -> None:
    target["confidence"][joint] = source["confidence"][joint]
    for axis in range(3):
        target["positions"][joint, axis] = source["positions"][joint, axis]


@kernel
def _joint_gap(one: np.void, i: int, other: np.void, j: int) -> float:
    squared = 0.0
    for axis in range(3):
        squared += (one["positions"][i, axis] - other["positions"][j, axis]) ** 2
    return np.sqrt(squared)


@kernel
def _trunk_confidence(skeleton: np.void) -> float:
    total = 0.0
    for joint in range(TRUNK_JOINTS):
        total += skeleton["confidence"][joint]
    return total / TRUNK_JOINTS

"""Trunks and legs in the postures that motion capture has few of. Arms are left in a T."""

import numpy as np

from bonecast.geometry.rotations import X, Y, Z
from bonecast.geometry.rotations import matrix_about as about
from bonecast.geometry.rotations import mirror_matrix as mirrored
from bonecast.kinematics import armature


def _posed(lean: float, curl: float, legs: list[tuple[float, float, float]]) -> np.ndarray:
    """A pose from degrees of forward lean, spine curl, and each leg's lift, spread and knee."""
    pose = np.tile(np.eye(3), (len(armature.SEGMENTS), 1, 1))
    pose[armature.INDEX["pelvis"]] = about(X, lean)
    pose[armature.SPINE] = about(X, curl / 2)
    pose[armature.INDEX["neck"]] = about(X, -0.3 * (lean + curl))
    for side, (lift, spread, knee) in enumerate(legs):
        thigh = about(X, -lean) @ about(Y, spread * lift / 90) @ about(Z, spread * (1 - lift / 90))
        foot = about(X, np.clip(lift - knee, -35, 30)) @ about(Y, 8)
        leg = np.stack([thigh @ about(X, -lift), about(X, knee), foot])
        pose[armature.LEGS[side]] = mirrored(leg) if side else leg
    return pose


def _standing(rng: np.random.Generator) -> np.ndarray:
    spread = rng.exponential(4) - 1
    legs = [(rng.normal(2, 4), spread + rng.normal(0, 2), rng.exponential(6)) for _ in range(2)]
    bow = rng.uniform(10, 55) if rng.random() < 0.12 else 0.0
    return _posed(bow + rng.normal(0, 3), 0.8 * bow + rng.normal(2, 6), legs)


def _sitting(rng: np.random.Generator) -> np.ndarray:
    lift, knee = rng.uniform(62, 95), rng.uniform(55, 110)
    legs = [(rng.normal(lift, 5), rng.uniform(-5, 25), rng.normal(knee, 12)) for _ in range(2)]
    return _posed(rng.uniform(-25, 10), rng.uniform(0, 40), legs)


def _crouching(rng: np.random.Generator) -> np.ndarray:
    depth, spread = rng.uniform(0.3, 1), rng.uniform(0, 35)
    legs = [(rng.normal(108 * depth, 5), spread, rng.normal(142 * depth, 5)) for _ in range(2)]
    if rng.random() < 0.25:  # on one knee or both
        legs[rng.integers(2)] = (rng.uniform(0, 50), spread / 3, rng.uniform(95, 140))
    return _posed(rng.uniform(0, 40) * depth, rng.uniform(0, 60) * depth, legs)


def _lying(rng: np.random.Generator) -> np.ndarray:
    """Stretched out on the back, front or side, curled up on the side, or propped up."""
    kind, lifts = rng.random(), rng.exponential(12, size=2).clip(max=60)
    legs = [(lift, rng.uniform(0, 18), 2 * lift) for lift in lifts]
    curl, tilt, roll = rng.normal(0, 8), -90.0, rng.choice([0, 0, 90, 180, 270]) + rng.normal(0, 9)
    if kind < 0.15:
        hips, knees = rng.uniform(25, 95), rng.uniform(35, 120)
        legs = [(rng.normal(hips, 14), rng.uniform(-4, 6), rng.normal(knees, 14)) for _ in "lr"]
        curl, roll = rng.uniform(5, 45), rng.choice([90, 270]) + rng.normal(0, 12)
    elif kind < 0.27:
        raised, curl, roll = rng.uniform(5, 35), rng.uniform(0, 30), 0.0
        legs, tilt = [(lift + raised, spread, knee) for lift, spread, knee in legs], raised - 90
    pose = _posed(0, curl, legs)
    pose[0] = about(Y, rng.uniform(0, 360)) @ about(X, tilt) @ about(Y, roll)
    return pose


def _sleeping(rng: np.random.Generator) -> np.ndarray:
    """On the back, front or either side, with the head towards -z."""
    roll = rng.choice([0, 0, 90, 180, 270])
    if roll % 180:
        hips, curl = rng.uniform(5, 85), rng.uniform(0, 35)
        lifts = rng.normal(hips, 15, 2).clip(0)
        legs = [(lift, rng.uniform(-7, 2), lift * rng.uniform(0.7, 1.6) + 5) for lift in lifts]
    else:
        lifts = rng.uniform(0, 60, 2) * (rng.random(2) < 0.2 * (roll == 0)) + 3 * (roll == 0)
        legs, curl = [(lift, rng.uniform(-4, 14), 2 * lift) for lift in lifts], rng.normal(0, 4)
    pose = _posed(0, curl, legs)
    pose[armature.INDEX["neck"]] = about(X, rng.uniform(0, 25) * (roll != 180))
    pose[armature.INDEX["head"]] = about(Y, rng.normal(0, 50 if roll == 180 else 20))
    pose[0] = about(X, -90) @ about(Y, roll + rng.normal(0, 14 if roll % 180 else 7))
    return pose


def _kicking(rng: np.random.Generator) -> np.ndarray:
    """One leg raised to the front, side or back, with the trunk leaning away from it."""
    height, bearing = rng.uniform(25, 130), rng.choice([0, 0, 40, 85, 85, 170]) + rng.normal(0, 15)
    if bearing > 130:
        height *= 0.7
    away = height * rng.uniform(0, 0.25 if bearing < 30 else 0.65)
    pose = _posed(0, rng.normal(8, 10), [(0, 0, 0), (0, 0, 0)])
    pose[0] = _swing(bearing, away)
    upright = pose[0].T
    raised, planted = armature.LEGS
    bend = rng.uniform(0, 120) if rng.random() < 0.5 else rng.exponential(10)
    pose[raised[0]] = upright @ _swing(bearing, height) @ about(Y, rng.uniform(-25, 35))
    pose[raised[1]], pose[raised[2]] = about(X, bend), about(X, rng.uniform(-10, 40))
    give = rng.uniform(0, 22)
    pose[planted] = upright @ about(X, -give), about(X, 1.6 * give), about(X, -0.6 * give)
    return mirrored(pose[armature.MIRROR]) if rng.random() < 0.5 else pose


def _swing(bearing: float, degrees: float) -> np.ndarray:
    """Raises a hanging limb by `degrees` towards a bearing: 0 is ahead, and 90 is to the left."""
    return about(Y, bearing) @ about(X, -degrees) @ about(Y, -bearing)


def _lunging(rng: np.random.Generator) -> np.ndarray:
    depth, spread = rng.uniform(0.2, 1), rng.uniform(0, 12)
    if rng.random() < 0.6:
        legs = [
            (80 * depth, spread, rng.uniform(40, 100) * depth),
            (-rng.uniform(10, 35) * depth, spread, rng.uniform(5, 85) * depth),
        ]
    else:  # to the side
        legs = [(70 * depth, 25 + spread, 90 * depth), (rng.normal(5, 6), 12 + 25 * depth, 5)]
    lean = rng.exponential(14)
    return _posed(min(lean, 60), rng.normal(0.6 * lean, 8), legs[:: rng.choice([1, -1])])


def _bending(rng: np.random.Generator) -> np.ndarray:
    """A bow of any depth, or a lean to one side."""
    give = rng.exponential(12)
    legs = [(rng.normal(give + 6, 9), rng.uniform(0, 16), rng.normal(1.5 * give, 4)) for _ in "lr"]
    if rng.random() < 0.75:
        return _posed(rng.uniform(15, 75), rng.uniform(10, 55), legs)
    pose = _posed(rng.normal(0, 8), rng.normal(0, 12), legs)
    pose[armature.SPINE] = pose[armature.SPINE] @ about(Z, rng.choice([-1, 1]) * rng.uniform(8, 24))
    return pose


def _grounded(rng: np.random.Generator) -> np.ndarray:
    """On the floor: sitting with the legs out or crossed, kneeling, or on all fours."""
    kind = rng.random()
    if kind < 0.5:
        lifts = 90 + rng.uniform(0, 50, 2) * (rng.random(2) < 0.7)
        legs = [(lift, rng.uniform(0, 30), 2.2 * (lift - 90)) for lift in lifts]
        pose = _posed(rng.uniform(-45, -5), rng.uniform(5, 55), legs)
        if kind < 0.17:
            left = about(Y, rng.normal(45, 7)) @ about(X, -rng.normal(100, 5)) @ about(Y, 75)
            leg = np.stack([pose[0].T @ left, about(X, rng.normal(135, 5)), about(X, 25)])
            pose[armature.LEGS[0]], pose[armature.LEGS[1]] = leg, mirrored(leg)
        return pose
    lift, lean = rng.uniform(0, 65), rng.normal(5, 8) if kind < 0.8 else rng.uniform(55, 85)
    legs = [(lift, rng.uniform(0, 15), 88 + lift) for _ in range(2)]
    return _posed(lean, rng.uniform(0, 30), legs)


def _falling(rng: np.random.Generator) -> np.ndarray:
    legs = [(rng.uniform(-10, 55), rng.uniform(0, 20), rng.uniform(0, 80)) for _ in range(2)]
    pose = _posed(0, rng.normal(12, 15), legs)
    pose[0] = _swing(rng.uniform(0, 360), rng.uniform(25, 80))
    return pose


MAKERS = {
    "standing": _standing,
    "sitting": _sitting,
    "crouching": _crouching,
    "lying": _lying,
    "sleeping": _sleeping,
    "kicking": _kicking,
    "lunging": _lunging,
    "bending": _bending,
    "on the floor": _grounded,
    "falling": _falling,
}

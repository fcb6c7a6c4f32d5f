"""Movements with known figures, in world space, built without the code under test."""

import numpy as np

from bonecast import Track
from bonecast.kinematics import REST_POSE
from tests.helpers.poses import AT, SPOT, X, Y, Z, matrix, posed

_HANGING = {"left_elbow": matrix(Z, -90), "right_elbow": matrix(Z, 90)}
_THIGH, _SHANK = 0.4, 0.425


def standing(**turns):
    """Facing +z with hanging arms, and with these bones turned as in `posed`."""
    return posed(**_HANGING | turns)


def squat(left, right=None):
    """With each knee bent by so many degrees, the hip by 0.7 of that, and the feet level."""
    turns = {}
    for side, bend in (("left", left), ("right", left if right is None else right)):
        for bone, share in (("knee", -0.7), ("ankle", 1), ("foot", -0.3)):
            turns[f"{side}_{bone}"] = matrix(X, share * bend)
    pose = standing(**turns)
    return pose - pose[AT["left_ankle"]] + REST_POSE[AT["left_ankle"]]


def squats(count, left=90, right=90, fps=30):
    """A second of standing before and after each, and two seconds for each squat."""
    times = np.arange((3 * count + 1) * fps) / fps
    depths = np.sin(np.pi / 2 * (times % 3 - 1).clip(0)) ** 2
    return np.array([squat(left * depth, right * depth) for depth in depths])


def walk(left=0.6, right=0.6, step_time=0.55, seconds=5, fps=30):
    """Along +z, with steps of these lengths. Each foot rests for 60% of the stride."""
    stride, poses = left + right, []
    for time in np.arange(seconds * fps) / fps:
        strides = time / (2 * step_time)
        pose = standing() + np.array([0, -0.09, stride * strides])
        for side, phase, lead in (("left", 0, left), ("right", 0.5, right)):
            done, part = divmod(strides + phase, 1)
            swing = np.sin(np.pi / 2 * max(part - 0.6, 0) / 0.4) ** 2
            hip, ankle = pose[AT[f"{side}_hip"]], REST_POSE[AT[f"{side}_ankle"]].copy()
            ankle[2] = stride * (done + swing - phase + 0.05) + lead / 2
            ankle[1] += 0.3 * swing * (1 - swing)
            slack = np.sqrt(max(((_THIGH + _SHANK) / 2) ** 2 - np.sum((hip - ankle) ** 2) / 4, 0))
            forwards = np.cross(ankle - hip, X) / np.linalg.norm(ankle - hip)
            pose[AT[f"{side}_knee"]] = (hip + ankle) / 2 + slack * forwards
            pose[AT[f"{side}_ankle"]], pose[AT[f"{side}_foot"]] = (
                ankle,
                ankle + np.array([0, -0.05, 0.14]),
            )
        poses.append(pose)
    return np.array(poses)


def eased(count):
    """So many shares that rise from 0 to 1, with a quarter of top speed at 8% and 92% of them."""
    return np.sin(np.pi / 2 * np.arange(count) / count) ** 2


def seated(depth):
    """From standing at 0 to upright on a chair at 1, with a forward lean on the way."""
    thigh = matrix(X, -90 * depth)
    turns = {"chest": matrix(X, 30 * np.sin(np.pi * depth))}
    for side in ("left", "right"):
        turns |= {f"{side}_knee": thigh, f"{side}_ankle": thigh.T}
    pose = standing(**turns)
    pose -= pose[AT["left_ankle"]] - REST_POSE[AT["left_ankle"]]
    return pose


def stand_up(frames=30):
    """The hips rise as `eased` does."""
    return np.array([seated(np.arccos(share) / (np.pi / 2)) for share in eased(frames)])


def held(pose, frames=30):
    return np.repeat([pose], frames, axis=0)


def chair_stands(count, pause=6):
    """A second in the chair at each end. Each takes a second up, one down, and two pauses."""
    one = [stand_up(), held(standing(), pause), stand_up()[::-1], held(seated(1), pause)]
    return np.concatenate([held(seated(1)), *one * count, held(seated(1))])


def up_and_go():
    """A second each to sit, rise, turn, turn again, sit down and sit, and two walks of 3 s."""
    out = walk(seconds=3)
    far = out[-1, AT["pelvis"]] * Z
    about = matrix(Y, 180).T
    turn = np.array([standing() @ matrix(Y, 180 * share).T for share in eased(30)])
    rise = np.concatenate([held(seated(1)), stand_up()])
    return np.concatenate([rise, out, turn + far, out @ about + far, turn @ about, rise[::-1]])


def track_of(poses, heading=0, fps=30, person=0):
    """The poses at `SPOT`, turned to the left by so many degrees."""
    placed = poses @ matrix(Y, heading).T + SPOT
    return Track.from_positions(np.arange(len(poses)) / fps, placed, person=person, space="world")

"""Made-up people and movements with known answers, for the tests of time."""

import numpy as np

from bonecast.scene.skeleton import JOINTS
from bonecast.tracking.view import measurements_from

_SIDE = [
    *((0.19, -0.45, 0), (0.24, -0.18, 0), (0.26, 0.06, -0.05), (0.26, 0.14, -0.07)),
    *((0.1, 0.03, 0), (0.11, 0.45, 0), (0.11, 0.85, 0.02), (0.11, 0.9, -0.11)),
]
STANDING = np.array(
    [(0, 0, 0), (0, -0.28, 0), (0, -0.5, 0), (0, -0.66, 0), *_SIDE, *(_SIDE * np.array([-1, 1, 1]))]
) + np.array([0, 0, 3.0])
"""Facing the camera, 3 m away."""


def joints(*names):
    return [JOINTS.index(name) for name in names]


def exercising(time):
    """Bending from side to side, with both forearms swinging."""
    pose = STANDING.copy()
    for side, phase in (("left", 0.0), ("right", 2.0)):
        elbow, wrist, hand = joints(f"{side}_elbow", f"{side}_wrist", f"{side}_hand")
        angle = 0.9 + 0.8 * np.sin(4 * time + phase)
        direction = np.array([0, np.cos(angle), -np.sin(angle)])
        pose[wrist], pose[hand] = pose[elbow] + 0.25 * direction, pose[elbow] + 0.33 * direction
    pose[:, 0] += 0.12 * np.sin(2.5 * time) * (0.9 - STANDING[:, 1])
    return pose


def detected(positions, *, log_odds=9.0, confidence=0.8):
    """As a source reports a person: an array of one measurement."""
    return measurements_from(positions, confidence, np.arange(20) < 12, log_odds)


def write_tracks(path, people, fps=30):
    """A tracks CSV from `{id: (frames, 20, 3)}`, written without the code under test."""
    lines = ["frame,time,person,joint,x,y,z"]
    for frame in range(max(map(len, people.values()))):
        for person, poses in people.items():
            for name, (x, y, z) in zip(JOINTS, poses[frame], strict=True):
                lines.append(f"{frame},{frame / fps:.6f},{person},{name},{x:.5f},{y:.5f},{z:.5f}")
    path.write_text("\n".join(lines) + "\n")
    return path

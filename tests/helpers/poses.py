"""Poses with known answers, built without the code under test."""

import numpy as np

from bonecast.floor import Floor
from bonecast.kinematics import PARENTS, REST_POSE
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS

AT = {name: index for index, name in enumerate(JOINTS)}
X, Y, Z = np.eye(3)
FLOOR = Floor(1.5, 20, 3)
SPOT = np.array([0.4, 0, -3])


def matrix(axis, degrees):
    """Rodrigues' formula."""
    k, angle = np.cross(np.eye(3), axis / np.linalg.norm(axis)), np.radians(degrees)
    return np.eye(3) + np.sin(angle) * k + (1 - np.cos(angle)) * k @ k


def quaternion_matrix(w, x, y, z):
    size = np.linalg.norm([x, y, z])
    if size < 1e-12:
        return np.eye(3)
    return matrix(np.array([x, y, z]), 2 * np.degrees(np.arctan2(size, w)))


def posed(**turns):
    """The rest pose, with the bone that ends at each named joint turned relative to its parent."""
    positions, world = REST_POSE.copy(), []
    for joint, parent in enumerate(PARENTS):
        world.append((world[parent] if joint else np.eye(3)) @ turns.get(JOINTS[joint], np.eye(3)))
        if joint:
            bone = REST_POSE[joint] - REST_POSE[parent]
            positions[joint] = positions[parent] + world[joint] @ bone
    return positions


def random_pose(seed, degrees=50):
    rng = np.random.default_rng(seed)
    turns = {name: matrix(rng.normal(size=3), rng.uniform(0, degrees)) for name in JOINTS}
    return posed(**turns | {"pelvis": matrix(rng.normal(size=3), rng.uniform(0, 180))})


LEFT_HAND_UP = posed(left_elbow=matrix(Z, 80), right_elbow=matrix(Z, 80))
"""Facing +z, with the left arm raised and the right one hanging."""


def pose(positions, id=0):
    return Body(id=id, positions=positions, confidence=np.full(20, 0.5), seen=np.ones(20, bool))


def filmed(index, people, fps=30, floor=FLOOR):
    """A frame in the camera's axes, of {id: pose} standing at SPOT and facing the camera."""
    poses = [pose(FLOOR.to_camera(positions + SPOT), id) for id, positions in people.items()]
    return Scene(index=index, time=index / fps, bodies=poses, floor=floor)

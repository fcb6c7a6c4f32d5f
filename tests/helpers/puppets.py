"""Small stand-ins for bodies and motion capture."""

from functools import cache

import numpy as np

from bonecast.kinematics import armature
from bonecast.kinematics.armature import JOINT_SEGMENTS
from bonecast.scene.skeleton import PARTS
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.bodies import Bodies
from bonecast.train.synth.meshes import cushion, join

_SEGMENTS = {
    "pelvis": ((0, 0.95, 0), (0, 0.95, 0), (0.34, 0.25, 0.22), "left_belly"),
    "abdomen": ((0, 1.05, 0), (0, 1.12, 0), (0.32, 0.3, 0.22), "right_belly"),
    "chest": ((0, 1.2, 0), (0, 1.32, 0), (0.36, 0.34, 0.24), "left_chest"),
    "neck": ((0, 1.47, 0), (0, 1.5, 0), (0.11, 0.15, 0.11), "neck"),
    "head": ((0, 1.56, 0), (0, 1.65, 0), (0.17, 0.24, 0.2), "left_head_top"),
    "collar": ((0.03, 1.42, 0), (0.12, 1.42, 0), (0.2, 0.1, 0.1), "shoulder"),
    "upper_arm": ((0.18, 1.42, 0), (0.32, 1.42, 0), (0.32, 0.1, 0.1), "upper_arm"),
    "forearm": ((0.46, 1.42, 0), (0.58, 1.42, 0), (0.3, 0.08, 0.08), "forearm"),
    "hand": ((0.71, 1.42, 0), (0.78, 1.42, 0), (0.17, 0.05, 0.09), "hand"),
    "thigh": ((0.09, 0.9, 0), (0.09, 0.7, 0), (0.17, 0.5, 0.17), "thigh"),
    "shin": ((0.09, 0.5, 0), (0.09, 0.3, 0), (0.12, 0.46, 0.12), "shin"),
    "foot": ((0.09, 0.08, 0), (0.09, 0.04, 0.06), (0.09, 0.08, 0.25), "foot"),
}

_BVH_NAMES = {
    **{"pelvis": "Hips", "abdomen": "Spine", "chest": "Spine1", "neck": "Neck", "head": "Head"},
    **{"collar": "Shoulder", "upper_arm": "Arm", "forearm": "ForeArm", "hand": "Hand"},
    **{"thigh": "UpLeg", "shin": "Leg", "foot": "Foot"},
}


def _side_and_kind(segment):
    side, _, kind = segment.partition("_")
    return (side, kind) if side in ("left", "right") else ("", segment)


@cache
def puppet():
    """One body of ellipsoids, in the T pose."""
    heads, meshes, parts = [], [], []
    for side, kind in map(_side_and_kind, armature.SEGMENTS):
        head, middle, size, part = _SEGMENTS[kind]
        flip = np.array([-1 if side == "right" else 1, 1, 1])
        heads.append(head * flip)
        meshes.append(cushion(middle * flip, size, 0.8))
        parts.append(PARTS.index(f"{side}_{part}" if side else part))
    heads, (vertices, faces) = np.array(heads, dtype=float), join(meshes)
    vertices = vertices[None].astype(np.float32)
    return Bodies(
        vertices=vertices,
        draped=vertices,
        normals=np.zeros_like(vertices),
        heads=heads[None],
        straighten=armature.straighten(heads)[None],
        joints=heads[None, JOINT_SEGMENTS],
        faces=faces,
        face_parts=np.repeat(parts, len(meshes[0].faces)).astype(np.uint8),
        weights=np.repeat(np.eye(len(heads), dtype=np.float32), len(meshes[0].vertices), axis=0),
    )


def puppet_assets():
    t_pose = np.tile(np.eye(3, dtype=np.float32), (1, len(armature.SEGMENTS), 1, 1))
    return Assets(puppet(), t_pose, np.ones(1))


def puppet_bvh(degrees):
    """The puppet's BVH, from `(frames, segments, 3)` rotations about z, x and y."""
    heads, order = 100 * puppet().heads[0], []

    def joint(segment):
        order.append(segment)
        side, kind = _side_and_kind(armature.SEGMENTS[segment])
        offset = heads[segment] - (heads[armature.PARENTS[segment]] if segment else 0)
        return (
            f"{'JOINT' if segment else 'ROOT'} {side.title()}{_BVH_NAMES[kind]}\n{{\n"
            f"OFFSET {' '.join(map(str, offset))}\nCHANNELS 3 Zrotation Xrotation Yrotation\n"
            + "".join(map(joint, np.flatnonzero(segment == armature.PARENTS)))
            + "}\n"
        )

    hierarchy = joint(0)
    rows = "\n".join(" ".join(map(str, frame[order].ravel())) for frame in degrees)
    return f"HIERARCHY\n{hierarchy}MOTION\nFrames: {len(degrees)}\nFrame Time: 0.04\n{rows}\n"

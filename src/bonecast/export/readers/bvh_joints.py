"""Read one person's joints from BVH, by forward kinematics."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.export.bvh import NODES
from bonecast.export.readers.axes import Layout, is_leg_length
from bonecast.export.readers.bvh import Bvh, read_bvh
from bonecast.export.readers.bvh_names import match_joints
from bonecast.export.readers.contents import Contents, scene_of
from bonecast.scene.anatomy import leg_length, sample_of
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT, SIDES
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError


def open_bvh(path: Path, layout: Layout | None, unit: float) -> Contents:
    """Holds the whole file. BVH has y up, but Bonecast can also write it in the camera's axes."""
    bvh = read_bvh(path)
    poses = _skeletons(bvh, path) * unit
    if not is_leg_length(leg := leg_length(sample_of(poses))):
        raise BonecastError(
            f"{path}: a leg would be {leg:.3g} m long; "
            "give `bvh_unit`, the metres in the file's unit"
        )

    def scenes() -> Iterator[Scene]:
        for index, pose in enumerate(poses):
            yield scene_of(index, index * bvh.frame_time, {0: pose}, "world")

    return Contents(
        scenes=scenes,
        about=About(fps=float(f"{1 / bvh.frame_time:.5g}")),
        usual_space="world" if layout or _is_ours(bvh) else None,
        sample=sample_of(poses),
        has_times=False,
    )


def _is_ours(bvh: Bvh) -> bool:
    return [name for name in bvh.names if name != "Site"] == [node.name for node in NODES]


def _skeletons(bvh: Bvh, path: Path) -> np.ndarray:
    """`JOINTS` in the file's axes and unit. A BVH's joint sits at the start of its bone."""
    points = _joint_positions(bvh)
    if _is_ours(bvh):
        names = {node.joint: node.name for node in NODES}
        return points[:, [bvh.names.index(names[joint]) for joint in range(JOINT_COUNT)]]
    joints = match_joints(bvh, path)
    if bvh.parents[joints["neck"]] == joints["chest"] and not bvh.offsets[joints["neck"]].any():
        joints["chest"] = bvh.parents[joints["chest"]]  # some rigs end the spine at the neck

    def along(segment: str, share: float = 0.0) -> np.ndarray:
        joint = joints[segment]
        end = bvh.parents.index(joint) if joint in bvh.parents else joint
        return points[:, joint] + share * (points[:, end] - points[:, joint])

    skeleton = [along("pelvis"), along("chest"), along("neck"), along("head", 0.5)]
    for side in SIDES:
        skeleton += [along(f"{side}_{name}") for name in ("upper_arm", "forearm", "hand")]
        skeleton += [along(f"{side}_hand", 0.5)]
        skeleton += [along(f"{side}_{name}") for name in ("thigh", "shin", "foot")]
        skeleton += [along(f"{side}_foot", 1.0)]
    return np.stack(skeleton, axis=1)


def _joint_positions(bvh: Bvh) -> np.ndarray:
    points = np.tile(bvh.offsets, (len(bvh.values), 1, 1))
    for column, (joint, name) in enumerate(bvh.channels):
        if name.endswith("position"):
            points[:, joint, "xyz".index(name[0])] = bvh.values[:, column]
    turns = bvh.global_rotations()
    for joint, parent in enumerate(bvh.parents[1:], start=1):
        points[:, joint] = points[:, parent] + np.einsum(
            "fij,fj->fi", turns[:, parent], points[:, joint]
        )
    return points

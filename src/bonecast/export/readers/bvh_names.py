"""Which joint of a BVH file starts each segment of the body."""

from pathlib import Path

from bonecast.export.readers.bvh import Bvh
from bonecast.scene.skeleton import SIDES
from bonecast.system.errors import BonecastError

# Joint names in the Daz, MotionBuilder (and Mixamo) and Biovision conventions, likeliest first.
_TRUNK_NAMES = {
    "pelvis": ("hip", "hips", "pelvis"),
    "abdomen": ("abdomen", "spine", "lowerback", "chest"),
    "chest": ("spine2", "spine1", "chest2", "chest", "spine"),
    "neck": ("neck",),
    "head": ("head",),
}
_LIMB_NAMES = {
    "collar": ("{s}collar", "{side}collar", "{side}shoulder"),
    "upper_arm": ("{s}shldr", "{side}arm", "{side}uparm", "{side}shoulder"),
    "forearm": ("{s}forearm", "{side}forearm", "{side}lowarm", "{side}elbow"),
    "hand": ("{s}hand", "{side}hand", "{side}wrist"),
    "thigh": ("{s}thigh", "{side}upleg", "{side}hip"),
    "shin": ("{s}shin", "{side}leg", "{side}lowleg", "{side}knee"),
    "foot": ("{s}foot", "{side}foot", "{side}ankle"),
}
_NAMES = _TRUNK_NAMES | {
    f"{side}_{segment}": tuple(name.format(s=side[0], side=side) for name in names)
    for side in SIDES
    for segment, names in _LIMB_NAMES.items()
}


def match_joints(bvh: Bvh, path: Path) -> dict[str, int]:
    """For each segment, such as `left_forearm`, its joint's index in `bvh.names`."""
    plain = [name.rpartition(":")[2].lower().replace("_", "") for name in bvh.names]
    joints = {}
    for segment, names in _NAMES.items():
        found = [plain.index(name) for name in names if name in plain]
        if not found:
            raise BonecastError(
                f"{path}: no joint for the {segment.replace('_', ' ')}; "
                f"name it one of {', '.join(names)}"
            )
        joints[segment] = found[0]
    return joints

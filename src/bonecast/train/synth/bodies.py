"""Body shapes, sampled from the Anny model and kept as plain arrays."""

from dataclasses import dataclass

import numpy as np

from bonecast.geometry.rotations import unit
from bonecast.kinematics import armature
from bonecast.scene.skeleton import JOINTS, PARTS, SIDES
from bonecast.system.errors import BonecastError

# Anny's bones in each segment. The segment starts where the first one does.
_TRUNK_BONES = {
    "pelvis": ("Hips", "LHipJoint", "RHipJoint"),
    "abdomen": ("LowerBack",),
    "chest": ("Spine", "Spine1"),
    "neck": ("Neck", "Neck1"),
    "head": ("Head",),
}
_LIMB_BONES = {
    "collar": ("{side}Shoulder",),
    "upper_arm": ("{side}Arm",),
    "forearm": ("{side}ForeArm",),
    "hand": ("{side}Hand", "{s}Thumb", "{side}FingerBase", "{side}HandFinger1"),
    "thigh": ("{side}UpLeg",),
    "shin": ("{side}Leg",),
    "foot": ("{side}Foot", "{side}ToeBase"),
}
_BONES = _TRUNK_BONES | {
    f"{side}_{segment}": tuple(b.format(side=side.title(), s=side[0].upper()) for b in bones)
    for side in SIDES
    for segment, bones in _LIMB_BONES.items()
}

# Along each limb segment: up to what fraction of its length each part reaches.
_LIMB_PARTS = {
    "upper_arm": ("forearm", {"shoulder": 0.25, "upper_arm": 0.78, "elbow": np.inf}),
    "forearm": ("hand", {"elbow": 0.25, "forearm": 0.75, "wrist": np.inf}),
    "thigh": ("shin", {"belly": 0.1, "thigh": 0.8, "knee": np.inf}),
    "shin": ("foot", {"knee": 0.2, "shin": 0.75, "ankle": np.inf}),
}


@dataclass(frozen=True)
class Bodies:
    """Meshes of one topology in their own rest pose. The first axis of a field is the body."""

    vertices: np.ndarray  # (bodies, vertices, 3)
    draped: np.ndarray  # the same with hollows filled in, as by loose cloth
    normals: np.ndarray
    heads: np.ndarray  # (bodies, segments, 3): where each segment starts
    straighten: np.ndarray  # (bodies, segments, 3, 3): from the rest pose into the T
    joints: np.ndarray  # (bodies, joints, 3)
    faces: np.ndarray  # (faces, 3), shared by all bodies, as are the rest
    face_parts: np.ndarray  # (faces,)
    weights: np.ndarray  # (vertices, segments)


def sample_bodies(count: int, seed: int) -> Bodies:
    """Bodies from child to elder. Anny's first use on a machine takes a few minutes."""
    try:
        import anny
        import torch
    except ImportError:
        raise BonecastError(
            'making bodies needs the train extra; in the Bonecast folder, pip install ".[train]"'
        ) from None
    rng = np.random.default_rng(seed)
    child = rng.random(count) < 0.12
    gender = rng.beta(0.3, 0.3, count)
    phenotype = {
        "gender": gender,
        "age": np.where(child, rng.uniform(0.2, 0.5, count), rng.uniform(0.55, 1, count)),
        "muscle": rng.beta(2, 2, count),
        "weight": rng.beta(2, 1.5, count),
        "height": rng.normal(np.where(child, 0.5, 0.4), 0.08).clip(0, 1),
        "proportions": rng.random(count),
    }
    model = anny.Anny(rig="cmu_mb", topology="notoes_collapse10pc", skinning_method="lbs")
    with torch.no_grad():
        rest = model(phenotype_kwargs={name: torch.tensor(v) for name, v in phenotype.items()})
    y_up = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])
    vertices = rest["rest_vertices"].numpy() @ y_up
    bones = dict(
        zip(model.bone_labels, (rest["rest_bone_heads"].numpy() @ y_up).swapaxes(0, 1), strict=True)
    )
    segment_of = {
        bone: armature.INDEX[segment] for segment, names in _BONES.items() for bone in names
    }
    segments = np.array([segment_of[bone] for bone in model.bone_labels])
    one_hot = np.eye(len(armature.SEGMENTS))[segments[model.vertex_bone_indices.numpy()]]
    weights = (one_hot * model.vertex_bone_weights.numpy()[..., None]).sum(axis=1)
    faces = model.faces.numpy().astype(np.int32)
    heads = np.stack([bones[_BONES[segment][0]] for segment in armature.SEGMENTS], axis=1)
    joints = _place_joints(vertices, weights, heads, bones)
    normals = np.stack([_vertex_normals(body, faces) for body in vertices])
    return Bodies(
        vertices=vertices.astype(np.float32),
        draped=_drape(vertices, normals, faces).astype(np.float32),
        normals=normals.astype(np.float32),
        heads=heads,
        straighten=np.stack([armature.straighten(body) for body in heads]),
        joints=joints,
        faces=faces,
        face_parts=_label_faces(vertices.mean(0), faces, weights, heads.mean(0), joints.mean(0)),
        weights=weights.astype(np.float32),
    )


def _place_joints(
    vertices: np.ndarray, weights: np.ndarray, heads: np.ndarray, bones: dict[str, np.ndarray]
) -> np.ndarray:
    joints = dict(zip(JOINTS, heads[:, armature.JOINT_SEGMENTS].swapaxes(0, 1), strict=True))
    skull = vertices[:, weights[:, armature.INDEX["head"]] > 0.5]
    joints["head"] = (skull.min(axis=1) + skull.max(axis=1)) / 2
    # The trunk's joints lie about where Kinect puts them, which is what users know.
    seat, spine = joints["pelvis"], joints["neck"] - joints["pelvis"]
    forward = np.linalg.norm(spine, axis=1, keepdims=True) * (0, 0, 1)
    joints["pelvis"] = seat + 0.16 * spine + 0.02 * forward
    joints["chest"] = seat + 0.47 * spine + 0.02 * forward
    joints["neck"] = seat + 0.93 * spine + 0.02 * forward
    for side in SIDES:
        joints[f"{side}_hip"] = joints[f"{side}_hip"] + 0.05 * spine + 0.04 * forward
        joints[f"{side}_hand"] = 0.3 * joints[f"{side}_wrist"]
        joints[f"{side}_hand"] += 0.7 * bones[f"{side.title()}HandFinger1"]
        joints[f"{side}_foot"] = bones[f"{side.title()}ToeBase"]
    return np.stack([joints[name] for name in JOINTS], axis=1)


def _vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, np.cross(b - a, c - a)[:, None])
    return unit(normals)


def _drape(vertices: np.ndarray, normals: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Move vertices towards their neighbours' mean, but only ever outwards."""
    neighbours = np.zeros((vertices.shape[1],) * 2)
    neighbours[faces, np.roll(faces, 1, axis=1)] = 1
    neighbours /= neighbours.sum(axis=1, keepdims=True)
    draped = vertices.copy()
    for _ in range(8):
        hollow = ((neighbours @ draped - draped) * normals).sum(axis=2, keepdims=True)
        draped += normals * hollow.clip(0, 0.004)
    return draped


def _label_faces(
    vertices: np.ndarray,
    faces: np.ndarray,
    weights: np.ndarray,
    heads: np.ndarray,
    joints: np.ndarray,
) -> np.ndarray:
    at = dict(zip(JOINTS, joints, strict=True))
    labels = []
    for face in faces:
        centre, segment = vertices[face].mean(axis=0), int(weights[face].sum(axis=0).argmax())
        side = SIDES[int(centre[0] < 0)]
        name = armature.SEGMENTS[segment].removeprefix("left_").removeprefix("right_")
        if name in _LIMB_PARTS:
            child, reaches = _LIMB_PARTS[name]
            bone = heads[armature.INDEX[f"{side}_{child}"]] - heads[segment]
            along = (centre - heads[segment]) @ bone / (bone @ bone)
            part = next(part for part, end in reaches.items() if along < end)
        elif name == "head":
            part = "head_top" if centre[1] > at["head"][1] else "head_bottom"
        elif name in ("hand", "foot", "neck"):
            part = name
        elif np.linalg.norm(centre - at[f"{side}_shoulder"]) < 0.085:
            part = "shoulder"
        else:
            part = "chest" if centre[1] > at["chest"][1] + 0.02 else "belly"
        labels.append(PARTS.index(part if part == "neck" else f"{side}_{part}"))
    return np.array(labels, dtype=np.uint8)

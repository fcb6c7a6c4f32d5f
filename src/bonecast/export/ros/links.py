"""REP-155's model of a body: the axes of its links, and the angles of its joints.

At rest the arms hang, and every link has x forward, y to the left and z up.
"""

import numpy as np

from bonecast.geometry import rotations as q
from bonecast.geometry.rotations import X, Y, Z
from bonecast.scene.skeleton import FORWARD, JOINTS, LEFT, SIDES, UP, both

_SIGNS = {"left": 1, "right": -1}
_LIMBS = ("shoulder", "elbow", "wrist", "hand"), ("hip", "knee", "ankle", "foot")

# Each link's name, the joints that it lies between, the bone that turns it, and its z in a T-pose.
_LINKS = [
    ("body", both("hip"), "pelvis", UP),
    ("waist", both("hip"), "neck", UP),
    ("torso", both("shoulder"), "neck", UP),
    ("head", [JOINTS.index("head")] * 2, "head", UP),
    *(
        (f"{side[0]}_{joint}", [JOINTS.index(f"{side}_{joint}")] * 2, f"{side}_{end}", up)
        for side in SIDES
        for limb, up in zip(_LIMBS, (-_SIGNS[side] * LEFT, UP), strict=True)
        for joint, end in zip(limb[:3], (*limb[1:3], limb[2]), strict=True)
    ),
]
LINKS = tuple(name for name, *_ in _LINKS)
_ENDS = np.array([ends for _, ends, _, _ in _LINKS])
_BONES = [JOINTS.index(bone) for _, _, bone, _ in _LINKS]
_AXES = q.from_matrix(
    np.array([np.stack([FORWARD, q.cross(z, FORWARD), z], 1) for *_, z in _LINKS])
)


def link_poses(positions: np.ndarray, orientations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place `(16, 3)` and rotation `(16, 4)` of each of `LINKS`, in a body's own axes."""
    return positions[_ENDS].mean(axis=1), q.multiply(orientations[_BONES], _AXES)


def are_known(is_known: np.ndarray) -> np.ndarray:
    """Which links have a known place and direction, from the same of our 20 joints."""
    return is_known[_ENDS].all(axis=1) & is_known[_BONES]


def joint_angles(turns: np.ndarray, is_known: np.ndarray) -> dict[str, float]:
    """Radians by the names and axes of the `human_description` package, of the known links.

    That model's waist only bends forwards. The head and arms are measured from its torso, so that
    they point where the person's do.
    """
    body = q.to_matrix(turns[0])
    links = dict(zip(LINKS, body.T @ q.to_matrix(turns), strict=True))
    known = {name for name, is_it in zip(LINKS, is_known, strict=True) if is_it}
    if "body" not in known:
        links = {name: links["torso"].T @ link for name, link in links.items()}
    waist = np.arctan2(links["torso"][X, Z], links["torso"][Z, Z])
    torso = q.matrix_about(Y, np.degrees(waist))
    angles = {}

    def add(needs: set[str], values: dict[str, float]) -> None:
        angles.update(values if needs <= known else {})

    add({"body", "torso"}, {"waist": waist})
    roll, yaw, pitch = _euler(torso.T @ links["head"], "XZY")
    add({"torso", "head"}, {"r_head": roll, "y_head": yaw, "p_head": -pitch})
    for side, sign in _SIGNS.items():
        s = side[0]
        arm, forearm, thigh, shank = (
            links[f"{s}_{n}"] for n in ("shoulder", "elbow", "hip", "knee")
        )
        swing, lift, twist = _zxz(torso.T @ arm, sign)
        shoulder = {"y": -sign * swing, "p": sign * lift, "r": sign * twist}
        add({"torso", f"{s}_shoulder"}, {f"{s}_{k}_shoulder": v for k, v in shoulder.items()})
        add({f"{s}_shoulder", f"{s}_elbow"}, {f"{s}_elbow": _hinge(arm.T @ forearm)})
        twist, spread, raised = _euler(thigh, "ZXY")
        hip = {"y": -twist, "p": sign * spread, "r": -raised}
        add({"body", f"{s}_hip"}, {f"{s}_{k}_hip": v for k, v in hip.items()})
        add({f"{s}_hip", f"{s}_knee"}, {f"{s}_knee": _hinge(thigh.T @ shank)})
    return {name: float(angle) for name, angle in angles.items()}


def _euler(matrix: np.ndarray, order: str) -> np.ndarray:
    return np.radians(q.euler_angles(q.from_matrix(matrix), order))


def _zxz(matrix: np.ndarray, sign: int) -> tuple[float, float, float]:
    """The angles of Rz Rx Rz, where the second has this sign."""
    first = np.arctan2(sign * matrix[X, Z], -sign * matrix[Y, Z])
    rest = q.matrix_about(Z, -np.degrees(first)) @ matrix
    return first, np.arctan2(-rest[Y, Z], rest[Z, Z]), np.arctan2(-rest[X, Y], rest[X, X])


def _hinge(matrix: np.ndarray) -> float:
    """The angle about -y by which a link swings forwards."""
    return np.arctan2(-matrix[X, Z], matrix[Z, Z])

"""Draw poses: motion capture, widened with postures and gestures that it lacks."""

import numpy as np

from bonecast.geometry.rotations import X, Y, Z, unit
from bonecast.geometry.rotations import matrix_about as about
from bonecast.geometry.rotations import matrix_from_vectors as from_vectors
from bonecast.geometry.rotations import mirror_matrix as mirrored
from bonecast.kinematics import armature
from bonecast.train.synth import postures

POSTURES = {
    "captured": 0.625,
    "standing": 0.19,
    "sitting": 0.10,
    "crouching": 0.07,
    "lying": 0.015,
}

EVERYDAY_POSTURES = {"captured": 0.5, "standing": 0.36, "sitting": 0.05, "crouching": 0.09}

_UPPER_ARM, _FOREARM, _HALF_SPAN = 0.27, 0.25, 0.17  # the last is from the spine to a shoulder
# For a left arm: its share, the wrist relative to the shoulder, the wrist's spread, and the
# way that the elbow points. A wrist of None goes anywhere within reach.
_GESTURES = {
    "hanging": (0.19, (0.07, -0.51, 0.04), 0.035, (0.3, 0.0, -1.0)),
    "in pocket": (0.05, (0.01, -0.46, 0.07), 0.02, (0.6, 0.0, -1.0)),
    "on hip": (0.04, (0.03, -0.36, 0.02), 0.025, (1.0, 0.0, -0.3)),
    "crossed": (0.05, (-0.23, -0.2, 0.18), 0.03, (0.4, -1.0, 0.5)),
    "behind back": (0.03, (-0.11, -0.42, -0.15), 0.025, (1.0, 0.0, -0.5)),
    "holding": (0.10, (-0.06, -0.24, 0.29), 0.07, (0.5, -1.0, -0.3)),
    "at face": (0.04, (-0.09, 0.04, 0.18), 0.04, (0.3, -1.0, 0.4)),
    "on head": (0.03, (-0.03, 0.26, 0.02), 0.04, (1.0, 0.0, 0.3)),
    "overhead": (0.06, (0.12, 0.48, 0.08), 0.1, (1.0, 0.0, 0.0)),
    "waving": (0.08, (0.27, 0.2, 0.12), 0.09, (0.5, -1.0, 0.0)),
    "outstretched": (0.05, (0.52, -0.1, 0.08), 0.15, (0.0, -0.5, -1.0)),
    "anywhere": (0.28, None, 0.0, (0.6, -0.7, -0.4)),
}
_JITTER = np.radians(
    [
        {"head": 10, "hand": 14, "neck": 6, "foot": 7}.get(s.split("_")[-1], 3)
        for s in armature.SEGMENTS
    ]
)[:, None]


def pick(rng: np.random.Generator, shares: dict[str, float]) -> str:
    """One of the keys, in proportion to its value."""
    totals = np.cumsum(list(shares.values()))
    return list(shares)[int(np.searchsorted(totals, rng.random() * totals[-1]))]


class PoseSampler:
    """Draws rotations `(segments, 3, 3)` relative to parents, for a body that faces +z."""

    def __init__(self, poses: np.ndarray, shares: np.ndarray) -> None:
        self._poses = poses
        self._totals = np.cumsum(shares)

    def draw(self, rng: np.random.Generator, posture: str, idle: float = 0.0) -> np.ndarray:
        """`idle` is each arm's extra chance of resting against the body."""
        pose = self._captured(rng) if posture == "captured" else postures.MAKERS[posture](rng)
        arms = rng.random()
        if arms < (0.2 if posture == "captured" else 0.7):
            _gesture(rng, pose, keep_one=posture == "captured" and rng.random() < 0.4)
        elif arms < 0.35 or posture != "captured":
            both = armature.ARMS[0] + armature.ARMS[1]
            pose[both] = self._captured(rng)[both]
        for side in range(2 if idle else 0):
            if rng.random() < idle:
                wrist = rng.normal((0.055, -0.515, 0.03), (0.022, 0.012, 0.035))
                place_arm(rng, pose, side, wrist, rng.normal((0.15, 0, -1), 0.15))
        pose = pose @ from_vectors(rng.normal(size=(len(pose), 3)) * _JITTER)
        return shrug(pose)

    def draw_lively(self, rng: np.random.Generator, posture: str) -> np.ndarray:
        """Like `draw`, but the trunk may twist, and the hands may meet or hang straight down."""
        pose = self.draw(rng, posture, idle=0.15 * (posture == "standing"))
        if posture != "captured" and rng.random() < 0.5:
            turns = rng.normal(size=3) * np.radians((4, 13, 5))
            pose[armature.SPINE] = pose[armature.SPINE] @ from_vectors(turns[None])
        arms = rng.random()
        if arms < 0.09:  # on a bat, a ball or a box
            middle = unit(rng.normal((0, -0.1, 0.8), (0.6, 0.7, 0.2))) * rng.uniform(0.25, 0.52)
            middle[2], apart = max(middle[2], 0.17), 0.02 + rng.exponential(0.05)
            for side, outward in enumerate((1, -1)):
                wrist = middle * (outward, 1, 1) + rng.normal((apart - _HALF_SPAN, 0, 0), 0.025)
                place_arm(rng, pose, side, wrist, rng.normal((0.6, -0.8, -0.1), 0.3))
            return shrug(pose)
        if arms < 0.5 and posture in ("bending", "on the floor", "crouching", "lunging"):
            down = -armature.to_global(pose)[armature.INDEX["chest"], 1]
            for side in np.flatnonzero(rng.random(2) < 0.75).tolist():
                wrist = rng.normal(0.49 * down * (1 - 2 * side, 1, 1) + (0.07, 0, 0.07), 0.07)
                place_arm(rng, pose, side, wrist, rng.normal((0.5, -0.4, -0.7), 0.25))
        return pose

    def _captured(self, rng: np.random.Generator) -> np.ndarray:
        index = np.searchsorted(self._totals, rng.random() * self._totals[-1])
        pose = self._poses[index].astype(float)
        return mirrored(pose[armature.MIRROR]) if rng.random() < 0.5 else pose


def shrug(pose: np.ndarray) -> np.ndarray:
    """Lift each collar as its arm rises, leaving the arm's direction as it is."""
    pose = pose.copy()
    for outward, (collar, upper_arm, *_) in zip((1, -1), armature.ARMS, strict=True):
        rise = outward * pose[upper_arm, 1, 0]  # the sine of the arm's elevation
        lift = about(Z, outward * 20 * max(rise + 0.45, -0.15))
        pose[collar] = pose[collar] @ lift
        pose[upper_arm] = lift.T @ pose[upper_arm]
    return pose


def reach(wrist: np.ndarray, elbow_hint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotations of a left upper arm and forearm that put the wrist as near as it can go."""
    length = np.clip(np.linalg.norm(wrist), 0.16, _UPPER_ARM + _FOREARM - 0.002)
    along = unit(wrist)
    out = unit(elbow_hint - along * (elbow_hint @ along))
    part = (length**2 + _UPPER_ARM**2 - _FOREARM**2) / (2 * length)
    elbow = along * part + out * np.sqrt(_UPPER_ARM**2 - part**2)
    upper, lower = unit(elbow), unit(along * length - elbow)
    bend = unit(lower - upper * (lower @ upper))
    flexion = np.degrees(np.arccos(np.clip(lower @ upper, -1, 1)))
    return np.stack([upper, np.cross(bend, upper), bend], axis=1), about(Y, -flexion)


def _gesture(rng: np.random.Generator, pose: np.ndarray, keep_one: bool) -> None:
    shares = {name: gesture[0] for name, gesture in _GESTURES.items()}
    name = pick(rng, shares)
    for side in rng.permutation(2)[: 1 if keep_one else 2]:
        _, wrist, spread, elbow_hint = _GESTURES[name]
        if wrist is None:
            target = unit(rng.normal((0.45, -0.1, 0.7), 0.7)) * rng.uniform(0.27, 0.58)
            if target[0] < 0.05:  # in front of the trunk, not through it
                target[2] = max(abs(target[2]), 0.2)
        else:
            target = rng.normal(wrist, spread)
        place_arm(rng, pose, side, target, rng.normal(elbow_hint, 0.45 if wrist is None else 0.2))
        if rng.random() < 0.4:
            name = pick(rng, shares)


def place_arm(
    rng: np.random.Generator, pose: np.ndarray, side: int, wrist: np.ndarray, elbow_hint: np.ndarray
) -> None:
    """`wrist` is relative to the shoulder, and like `elbow_hint` is given as for a left arm."""
    arm = np.stack([np.eye(3), *reach(wrist, elbow_hint), about(X, rng.uniform(-90, 30))])
    pose[armature.ARMS[side]] = mirrored(arm) if side else arm

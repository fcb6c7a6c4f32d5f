"""Made-up gestures in world space, acted by somebody who stands at the origin and faces +z."""

import numpy as np

from bonecast.events import with_events
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS, REST_POSE, mirror_order

DOWN, ARM = (-0.1, -1.05, 0.1), 0.5
_ARM = [JOINTS.index(f"right_{name}") for name in ("shoulder", "elbow", "wrist", "hand")]


def mirrored(poses):
    return poses[..., mirror_order(JOINTS), :] * (-1, 1, 1)


def reaching(palm):
    """The pose with the right palm at (left, up, forward) arms from its shoulder."""
    pose, target = REST_POSE.copy(), ARM * np.array(palm)
    reach = min(np.linalg.norm(target), 0.539)
    along = target / np.linalg.norm(target)
    aside = np.array([-0.3, -1, -0.4])  # where the elbow points
    aside -= along * (aside @ along)
    near = (0.26**2 - 0.28**2 + reach**2) / (2 * reach)
    elbow = near * along + np.sqrt(0.26**2 - near**2) * aside / np.linalg.norm(aside)
    forearm = (reach * along - elbow) / 0.28
    pose[_ARM[1:]] = pose[_ARM[0]] + elbow + np.outer([0, 0.24, 0.32], forearm)
    return pose


def with_left_arm(poses, others):
    """The poses, with the left arm doing what the right one does in `others`."""
    poses = np.array(poses)
    poses[..., 5:8, :] = mirrored(others)[..., 5:8, :]
    return poses


STANDING = with_left_arm(reaching(DOWN), reaching(DOWN))


def acted(*moves, fps=30):
    """From hanging, the right palm eases to each (seconds, palm) in turn. None keeps it still."""
    times, palms = [0.0], [DOWN]
    for seconds, palm in [(0.5, None), *moves, (0.4, DOWN), (1.0, None)]:
        times.append(times[-1] + seconds)
        palms.append(palm or palms[-1])
    place = np.interp(np.arange(0, times[-1] - 1e-6, 1 / fps), times, np.arange(len(times)))
    move = place.astype(int)
    share = (1 - np.cos(np.pi * (place - move)))[:, None] / 2
    path = (1 - share) * np.take(palms, move, 0) + share * np.take(palms, move + 1, 0)
    return with_left_arm([reaching(palm) for palm in path], reaching(DOWN))


RIGHT, LEFT, CHEST = (-0.6, 0.1, 0.65), (0.6, 0.1, 0.7), (0.05, 0, 0.45)
WAVE = [(0.4, (-0.45, 0.35, 0.5)), *[(0.25, (0, 0.4, 0.5)), (0.25, (-0.45, 0.35, 0.5))] * 3]
MOVES = {
    "wave": WAVE,
    "swipe_left": [(0.4, RIGHT), (0.4, LEFT)],
    "swipe_right": [(0.4, LEFT), (0.2, None), (0.4, RIGHT), (0.2, None)],
    "push": [(0.4, CHEST), (0.35, (0.05, 0.05, 1.05)), (0.3, None)],
    "raise_hand": [(0.4, (0, 0, 0.95)), (0.3, (0, 1.0, 0.2)), (3.0, None)],
}


def jumping(height=0.25, fps=30):
    """In free flight from 1.5 s on."""
    time = np.arange(0, 3, 1 / fps) - 1.5
    rise = np.sqrt(2 * 9.81 * height) * time - 9.81 / 2 * time**2
    return STANDING + rise.clip(0)[:, None, None] * (0, 1, 0)


def toppling(seconds, fps=30):
    """Stiffly forwards about the toes, gathering speed, from 1.5 s on."""
    share = ((np.arange(0, seconds + 5, 1 / fps) - 1.5) / seconds).clip(0, 1)
    cos, sin = np.cos(1.5 * share**2)[:, None], np.sin(1.5 * share**2)[:, None]
    x, y, z = (STANDING - (0, 0, 0.14)).T
    return np.stack([x + 0 * cos, y * cos - z * sin, y * sin + z * cos], axis=2)


def body_of(positions, person=0, confidence=0.9):
    confidence = np.broadcast_to(confidence, 20)
    return Body(id=person, positions=positions, confidence=confidence, seen=np.ones(20, bool))


def scenes_of(poses, fps=30, space="world", confidence=0.9, **options):
    """With the built-in events. A pose of None is a frame with nobody in it."""
    scenes = (
        Scene(
            bodies=[] if pose is None else [body_of(pose, 0, confidence)],
            time=n / fps,
            index=n,
            space=space,
            **options,
        )
        for n, pose in enumerate(poses)
    )
    return list(with_events(scenes))


def gestures_in(poses, **options):
    """Each event but the first, which is "enter", as its name and its detail."""
    events = [event for scene in scenes_of(poses, **options) for event in scene.events]
    assert events[0].name == "enter"
    return [f"{event.name} {event.detail}".strip() for event in events[1:]]

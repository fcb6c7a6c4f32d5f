"""How two cameras stand to each other in space and time, as far as their skeletons tell.

Short stretches of one person's movement in the first camera are fitted to every stretch in the
second, either way round. The best fits are then tried on everybody at all times.
"""

from typing import NamedTuple

import numpy as np

from bonecast.calibration.sightings import Poses, Sightings
from bonecast.geometry import rigid
from bonecast.scene.skeleton import MIRROR

LEAST_SCORE = 2.5
"""Joints that must agree. Higher refuses more wrong links, and more views of half a person."""
_SCALE = 0.07
"""Metres at which two views of a joint agree by 0.6. Higher forgives noise, and wrong matches."""
_FLIPPED = 0.85
"""The worth of a match in which one camera took front for back. Higher believes that sooner."""
_STRETCH = (-0.7, 0.0, 0.7)  # seconds
_ANCHORS, _STEP = 16, 0.099  # stretches of the first camera, and seconds between the second's
_SAMPLES = 80  # frames on which a fit is tried
_FINALISTS = 4
_ENOUGH_MOTION = 4.0
"""Squared speeds of shared joints about the body's middle, times seconds, that tell the time: about
a second's walking. Higher needs more movement, and takes fewer chance likenesses for a match."""
_LIKELY = 1.2
"""The advantage of the offset that was expected. Higher keeps to it through more repetitions."""


class Link(NamedTuple):
    """From one camera to another."""

    pose: np.ndarray  # (4, 4) from the first's axes to the second's
    offset: float  # seconds from the first's clock to the second's
    score: float = 0.0  # about how many joints agree, over all frames


class Matches(NamedTuple):
    """The skeletons that two cameras share, as `(matches,)` `Poses` in each one's own axes."""

    own: Poses
    other: Poses  # with left and right as in `own`
    weights: np.ndarray  # (matches, 20), which are small where they disagree
    score: float
    seconds: float  # of video that each frame in the sample stands for


def match(one: Sightings, other: Sightings, link: Link, scale: float = _SCALE) -> Matches:
    """Pair each skeleton in a sample of frames with the other camera's nearest."""
    shared = other.frames_at(one.times + link.offset)[1] & (one.ids[:, 0] >= 0)
    frames = spread(np.flatnonzero(shared), _SAMPLES)
    own = Poses(*(field[frames] for field in one.poses))
    theirs = _both_ways(other.at(one.times[frames] + link.offset))
    apart = rigid.apply(link.pose, own.positions)[:, :, None] - theirs.positions[:, None]
    weights = own.weights[:, :, None] * theirs.weights[:, None]
    weights *= np.exp(np.vecdot(apart, apart) / (-2 * scale**2))
    scores = weights.sum(axis=3) * np.repeat((1, _FLIPPED), other.ids.shape[1])
    frame, place = np.nonzero(scores.max(axis=2) > 1)
    best = scores[frame, place].argmax(axis=1)
    stride = np.count_nonzero(shared) / max(len(frames), 1)
    return Matches(
        Poses(*(field[frame, place] for field in own)),
        Poses(*(field[frame, best] for field in theirs)),
        weights[frame, place, best],
        float(scores[frame, place, best].sum() * stride),
        stride * (one.times[-1] - one.times[0]) / len(one.times),
    )


def find_links(one: Sightings, other: Sightings) -> list[Link]:
    """The likeliest ways in which two cameras are related, best first."""
    guesses = _distinct(_guesses(one, other, None))
    guesses.sort(key=lambda link: -match(one, other, link, 2 * _SCALE).score)
    links = [_polished(one, other, link, is_placed=False) for link in guesses[:_FINALISTS]]
    return sorted((link for link in links if link.score), key=lambda link: -link.score)


def find_offset(one: Sightings, other: Sightings, pose: np.ndarray, likely: float) -> float | None:
    """Seconds from one video's clock to another's, or None if they share too little movement.

    `pose` leads from the first's axes to the second's. Where a movement repeats, so that several
    offsets fit, one near `likely` is preferred.
    """

    def motion(link: Link) -> float:
        evidence = _time_step(link, matches := match(one, other, link, 1.5 * _SCALE))[1]
        return evidence * matches.seconds * (_LIKELY if abs(link.offset - likely) < 0.2 else 1)

    links = sorted(_distinct([Link(pose, likely), *_guesses(one, other, pose)]), key=motion)
    best = max((_polished(one, other, k, is_placed=True) for k in links[-_FINALISTS:]), key=motion)
    return best.offset if motion(best) > _ENOUGH_MOTION else None


def is_alike(one: Link, other: Link) -> bool:
    is_near = np.linalg.norm(one.pose[:3, 3] - other.pose[:3, 3]) < 0.6
    is_parallel = rigid.degrees_between(one.pose, other.pose) < 12
    return bool(is_near and is_parallel and abs(one.offset - other.offset) < 0.2)


def spread(items: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of them, evenly spaced."""
    count = min(count, len(items))
    return items[((np.arange(count) + 0.5) * len(items) / max(count, 1)).astype(int)]


def _guesses(one: Sightings, other: Sightings, pose: np.ndarray | None) -> list[Link]:
    """For each of some stretches in `one`, the best straight and the best flipped fit."""
    good_joints = one.poses.weights.sum(axis=2)
    anchors = spread(np.argwhere(good_joints > 0.6 * good_joints.max()), _ANCHORS)
    is_new_step = np.diff(np.floor(other.times / _STEP), prepend=-np.inf) > 0
    frames, places = np.nonzero((other.ids >= 0) & is_new_step[:, None])
    own, theirs = _stretches(one, *anchors.T), _stretches(other, frames, places)
    found = []
    for time, points, weights in zip(one.times[anchors[:, 0]], *own[:2], strict=True):
        offsets = other.times[frames] - time
        rivals = np.flatnonzero((offsets == 0) | one.is_video)
        for order in (slice(None), MIRROR) if len(rivals) else ():
            source, targets = points[:, order].reshape(-1, 3), theirs.positions[rivals]
            targets = targets.reshape(len(rivals), -1, 3)
            both = (weights[:, order] * theirs.weights[rivals]).reshape(len(rivals), -1)
            poses = rigid.fit(source, targets, both) if pose is None else pose[None]
            apart = rigid.apply(poses, source) - targets
            scores = np.vecdot(both, np.exp(np.vecdot(apart, apart) / (-2 * (1.5 * _SCALE) ** 2)))
            best = scores.argmax()
            fitted = poses[best] if pose is None else pose
            found.append(Link(fitted, float(offsets[rivals[best]]), scores[best]))
    return sorted(found, key=lambda link: -link.score)


def _stretches(sightings: Sightings, frames: np.ndarray, places: np.ndarray) -> Poses:
    """`(skeletons, times)`: each of those people at the times of `_STRETCH`."""
    times = _STRETCH if sightings.is_video else (0.0,)
    poses = [sightings.later(frames, places, seconds) for seconds in times]
    return Poses(*(np.stack(field, axis=1) for field in zip(*poses, strict=True)))


def _both_ways(poses: Poses) -> Poses:
    """`(times, 2 * people)`: everybody, and then everybody with left and right swapped."""
    return Poses(*(np.concatenate([field, field[:, :, MIRROR]], axis=1) for field in poses))


def _distinct(links: list[Link]) -> list[Link]:
    kept: list[Link] = []
    for link in links:
        if not any(is_alike(link, known) for known in kept):
            kept.append(link)
    return kept


def _polished(one: Sightings, other: Sightings, link: Link, is_placed: bool) -> Link:
    """The link refitted to its own matches a few times, and scored."""
    for scale in (2 * _SCALE, 1.5 * _SCALE, _SCALE, _SCALE, _SCALE):
        matches = match(one, other, link, scale)
        if not matches.score:
            return link._replace(score=0.0)
        step, pose = _time_step(link, matches)[0], link.pose
        if not is_placed:
            points = matches.own.positions.reshape(-1, 3)
            targets = matches.other.positions + step * matches.other.velocities
            pose = rigid.fit(points, targets.reshape(-1, 3), matches.weights.ravel())
        link = Link(pose, link.offset + step, matches.score)
    return link


def _time_step(link: Link, matches: Matches) -> tuple[float, float]:
    """Seconds to add to the offset, by least squares on limbs' swing, and the evidence for it.

    The evidence is the product of the two cameras' velocities, in which their noise cancels.
    """
    weights = matches.weights[..., None]

    def centred(vectors: np.ndarray) -> np.ndarray:
        total = weights.sum(axis=1, keepdims=True)
        return vectors - (weights * vectors).sum(axis=1, keepdims=True) / total

    ahead = centred(rigid.apply(link.pose, matches.own.positions) - matches.other.positions)
    own = centred(matches.own.velocities @ link.pose[:3, :3].T)
    theirs = centred(matches.other.velocities)
    evidence = max(float((weights * own * theirs).sum()), 0)
    step = float((weights * ahead * (own + theirs) / 2).sum()) / (evidence + 5)
    return min(max(step, -0.1), 0.1), evidence

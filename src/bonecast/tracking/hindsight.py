"""Carry people backwards in time, from the frame in which they were found."""

from collections import deque
from collections.abc import Iterable, Iterator

from bonecast.detection.calibration import SURE
from bonecast.detection.detector import Detector
from bonecast.detection.forest.working_image import resampler_for, unresampled
from bonecast.detection.measurements import overlap
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import CHEST
from bonecast.tracking.tracks import MAX_STEP
from bonecast.tracking.view import measurements_from

REACH = 45
"""Frames by which somebody is carried back. Higher holds more depth images in memory."""


def carried_back(scenes: Iterable[Scene], detector: Detector) -> Iterator[Scene]:
    """The same scenes, `REACH` frames late. If `scenes` fails, those already read still come."""
    held: deque[Scene] = deque()
    try:
        for scene in scenes:
            for body in scene.bodies:
                _carry(body, scene.time, held, detector)
            held.append(scene)
            if len(held) > REACH:
                yield held.popleft()
    except (Exception, KeyboardInterrupt):
        yield from held
        raise
    yield from held


def _carry(body: Body, time: float, held: deque[Scene], detector: Detector) -> None:
    """Add a body to the scenes before its own, for as long as the follower is sure of it."""
    limits = detector.limits
    for n in reversed(range(len(held))):
        scene, frame = held[n], held[n].frame
        has_room = len(scene.bodies) < limits.max_people and body.id not in (
            b.id for b in scene.bodies
        )
        if frame is None or not has_room or not 0 < time - scene.time <= MAX_STEP:
            return
        poses = measurements_from(body.positions, body.confidence, body.seen, [0.0])
        image = unresampled(frame.millimetres, resampler_for(frame.camera, 0))
        detector.follow(image, poses, is_thorough=True)
        positions, confidence, seen = (poses[f][0] for f in ("positions", "confidence", "seen"))
        is_taken = any(overlap(positions, other.positions) for other in scene.bodies)
        if is_taken or poses["log_odds"][0] < SURE / 2 or not limits.admits(positions[CHEST]):
            return
        body = Body(
            id=body.id,
            positions=positions.copy(),
            confidence=confidence.copy(),
            seen=seen.astype(bool),
            score=body.score,
            figure=body.figure,
            levelling=body.levelling,
        )
        bodies = sorted([*scene.bodies, body], key=lambda one: one.positions[CHEST, 2])
        held[n], time = scene.replace(bodies=bodies), scene.time

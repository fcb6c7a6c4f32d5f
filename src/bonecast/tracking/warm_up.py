"""Compile, or load from the cache, every kernel that tracking and reading can reach.

This calls them: most by tracking the demo clip, and directly those that only some input needs. A
test finds any that is left out. The plan, by which they compile on all cores, is a record of it.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np

from bonecast.detection.calibration import upright
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import resampler_for
from bonecast.detection.forest_output import run_forest
from bonecast.detection.hands_and_head.network import forward, load_networks
from bonecast.detection.hands_and_head.patches import HEAD, cut_patch
from bonecast.detection.measurements import NOBODY, faces_away, merged, overlap
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.refinement import polish
from bonecast.events.taught.matching import Limbs, Template, Templates
from bonecast.forecast.predictor import Predictor
from bonecast.jit import IS_STOCK
from bonecast.kinematics.body_fit import loose_end
from bonecast.kinematics.twist import TwistFilter
from bonecast.scene.frame import DepthFrame
from bonecast.scene.scene import Scene
from bonecast.sources import open_depth
from bonecast.sources.oni import decode_depth
from bonecast.sources.ros.rvl import decode_rvl
from bonecast.tracking.assignment import best_assignment
from bonecast.tracking.offline import smooth_offline

_DEMO = SHIPPED.with_name("demo")
_FRAMES = 8  # enough for a second search and a fit


@cache
def for_everything(tracker: Callable[..., Any]) -> None:
    """Once in a process. `tracker` is the class."""
    if not IS_STOCK:
        from bonecast.jit.workers import compile_everything

        compile_everything()
    for _ in steps(tracker):
        pass


def steps(tracker: Callable[..., Any]) -> Iterator[None]:
    """Yields after each use. A program that lacks one kernel of a step gets the others with it."""
    frames, video = _frames(), tracker()
    scenes = [video.update(frames[0])]
    _polish(frames[0], scenes[0].bodies[0].positions)
    yield
    scenes += map(video.update, frames[1:])
    scene = scenes[-1]
    _compare_rivals(scene.bodies[0].positions)
    yield
    _ = scene.floor, scene.events
    _read_hands_and_head(frames[-1], scene)
    yield
    _ = scene.bodies[0].predict(0.2)
    _remember(scene.bodies[0].positions)
    yield
    _ = scene.parts, scene.body_index, scene.proposals, scene.draw()
    yield
    thorough = tracker(preset="accurate")
    for frame in frames[:2]:
        thorough.update(frame)
    _ = scene.bodies[0].mesh
    loose_end(np.zeros((1, 3)), np.zeros(1, np.float32))  # as for an arm that is lost
    yield
    _match_a_gesture(scene.bodies[0].positions)
    yield
    list(smooth_offline(scenes))
    twist = TwistFilter()
    for time in (0.0, 0.03):
        twist.update(scene.bodies[0], time)
    yield
    fused = tracker(rig=SimpleNamespace(poses=np.array([np.eye(4)] * 3)))
    for frame in frames:
        covered = DepthFrame(0 * frame.millimetres, frame.camera, frame.time)
        fused.update([frame, frame, covered])
    shifted = DepthFrame(frames[0].millimetres + 200, frames[0].camera, 0.03)
    tracker().update_batch([frames[0], shifted])  # as from a camera that has moved
    yield
    decode_depth(b"16zP", bytes(2), 1)
    decode_rvl(np.array([1, 1, 0x1000_0000], "<u4").tobytes(), "one hole")
    yield


def _frames() -> list[DepthFrame]:
    with open_depth(_DEMO) as recording:
        return list(islice(recording, _FRAMES))


def _read_hands_and_head(frame: DepthFrame, scene: Scene) -> None:
    """Directly, since the networks do not run on people as coarse as the demo's may be."""
    patch = cut_patch(frame.millimetres, frame.camera, scene.bodies[0].positions, HEAD)
    forward(patch.depth, patch.context, load_networks()["head"])


def _match_a_gesture(pose: np.ndarray) -> None:
    cues = Limbs().cues(np.array([pose]))
    Templates([Template(cues, np.ones((1, 4, 2)), np.ones(1), 1.0)]).least(cues)


def _remember(pose: np.ndarray) -> None:
    """Forecast after long enough for there to be earlier moments to compare."""
    predictor = Predictor()
    for time in (0.0, 1.0, 2.0):
        predictor.update(pose, time)
    predictor.forecast(0.2)


def _polish(frame: DepthFrame, pose: np.ndarray) -> None:
    """Most real first frames need this, but the demo's people may be too sure."""
    model = Model.load(SHIPPED)
    image = resampler_for(frame.camera)(frame.millimetres)
    found = run_forest(Forest.of(model.trees), image, (0.0, 0.0), far=0.0)
    polish(model.refiner.weights, 1, found, NOBODY, np.zeros((2, 0), int))
    upright(pose)


def _compare_rivals(pose: np.ndarray) -> None:
    """Which the demo may never have."""
    best_assignment(np.zeros((1, 1)))
    merged(NOBODY, NOBODY)
    overlap(pose, pose)
    faces_away(pose, pose)

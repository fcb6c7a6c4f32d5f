"""The bundled clip, and what the shipped model makes of it."""

from functools import cache
from pathlib import Path

import bonecast
from bonecast.detection.forest import trees
from bonecast.sources import read_joint_labels

DEMO = Path(bonecast.__file__).parent / "data" / "demo"


@cache
def demo_frame(index=0):
    """A frame of the bundled clip and its true joints, nearest person first."""
    frame = next(frame for frame in bonecast.open_depth(DEMO) if frame.index == index)
    return frame, read_joint_labels(DEMO)[index]


@cache
def demo_forest_output():
    """What the shipped forest makes of the bundled clip's first frame."""
    from bonecast.detection.forest.working_image import Resampler
    from bonecast.detection.forest_output import run_forest

    frame, _ = demo_frame()
    resampler = Resampler(frame.camera)
    centre = (resampler.working.cx, resampler.working.cy)
    return run_forest(trees.Forest.of(shipped().trees), resampler(frame.millimetres), centre, 5.5)


def demo_image():
    from bonecast.detection.forest.working_image import resampled

    found = demo_forest_output()
    return resampled(found.image, found.centre)


def demo_estimate(refiner, candidate, stages, min_score=0.0, modes=None):
    """The score, joints and confidence that a refiner gives one of those candidates."""
    from bonecast.detection.forest_output import candidate_modes
    from bonecast.detection.refiner import refine

    found = demo_forest_output()
    chests, _, _, summaries = found.candidates
    modes = candidate_modes(found, candidate) if modes is None else modes
    inputs = (demo_image(), chests[candidate], summaries[candidate], modes)
    return refine(refiner.weights, stages, min_score, *inputs)


@cache
def shipped():
    from bonecast.detection.model import SHIPPED, Model

    return Model.load(SHIPPED)

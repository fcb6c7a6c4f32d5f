"""Examples for the follower: working images, and where people are and are not in them."""

from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import FOCAL, with_rim
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.refinement import TRIAL, refine_candidates
from bonecast.detection.refiner import Refiner
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.train.refiner.examples import match_candidates, search
from bonecast.train.synth.all_views import AllViews
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.mountings import AnyMounting, Setup
from bonecast.train.synth.raster import OBJECT
from bonecast.train.synth.scenes import SceneMaker, Shot

# Square metres that show of an adult who should be let go, and of one who should be followed.
_HIDDEN, _IN_VIEW = 0.02, 0.07
_NEAREST_CHEST = 0.35
_CLEARANCE = 0.4  # metres from a chest that is nobody's to anybody's joints
_GHOST_SCORE = 0.08  # a little under what a search needs
_FILLED = 0.35  # the share of images whose holes are filled, as those of a search are


class Examples(NamedTuple):
    """The people of some scenes. All but `pixels` have a row for each."""

    pixels: np.ndarray  # the scenes' working images in a row, viewed as int16 for PyTorch's sake
    starts: np.ndarray  # int64: where in `pixels` each one's image starts
    cameras: np.ndarray  # (examples, 4) float32: that image's width, height, cx and cy
    joints: np.ndarray  # (examples, joints, 3) float32, in metres in the camera's axes
    scores: np.ndarray  # float32: 1 for a person, 0 for none, and between for one barely in view
    detected: np.ndarray  # (examples, joints, 4) float16: a search's errors and confidence, or NaN


class _Example(NamedTuple):
    joints: np.ndarray
    score: float
    detected: np.ndarray = np.full((JOINT_COUNT, 4), np.nan)


def make_examples(
    assets: Assets,
    seed: tuple[int, ...],
    scenes: int,
    forest: Forest,
    refiner: Refiner,
    setup: Setup | None = None,
) -> Examples:
    """Render a shard. The last number of its `seed` chooses the kind of scene."""
    maker, rng = _scene_maker(assets, seed, setup), np.random.default_rng((*seed, 1))
    pixels, rows, start = [], [], 0
    pose = None
    for _ in range(scenes):
        shot = maker.shot()
        found = search(rng, forest, shot)
        examples = _people_and_ghosts(shot, found, refiner)
        if pose is not None and rng.random() < (0.1 if len(shot.joints) else 0.7):
            examples += _on_furniture(rng, shot, pose)
        pose = shot.joints[-1] if len(shot.joints) else pose
        image = found.image if rng.random() < _FILLED else with_rim(shot.depth, fill=False)
        camera = (*image.shape[::-1], *found.centre)
        if kept := [(start, camera, *e) for e in examples if e.joints[CHEST, 2] > _NEAREST_CHEST]:
            rows += kept
            pixels.append(image.ravel())
            start += image.size
    starts, cameras, joints, scores, detected = zip(*rows, strict=True)
    return Examples(
        np.concatenate(pixels).view(np.int16),
        np.array(starts, np.int64),
        np.array(cameras, np.float32),
        np.array(joints, np.float32),
        np.array(scores, np.float32),
        np.array(detected, np.float16),
    )


def _people_and_ghosts(shot: Shot, found: ForestOutput, refiner: Refiner) -> list[_Example]:
    """Everybody, with what the refiner makes of them, and whatever else it takes for somebody."""
    scores = np.interp(shot.adult_areas(), (_HIDDEN, _IN_VIEW), (0, 1))
    examples = list(map(_Example, shot.joints, scores))
    matches, stages = match_candidates(shot, found), refiner.config.stages
    owners = {candidate: person for candidate, (person, is_best) in matches.items() if is_best}
    others = set(range(len(found.candidates.chests))) - matches.keys()
    trials = [(n, 0.0, 0.0) for n in owners] + [(n, _GHOST_SCORE, _GHOST_SCORE) for n in others]
    skeletons = refine_candidates(refiner.weights, stages, True, found, np.array(trials, TRIAL))
    for skeleton in skeletons[skeletons["score"] > 0]:
        pose, confidence = skeleton["positions"], skeleton["confidence"][:, None]
        if (person := owners.get(skeleton["candidate"])) is not None:
            detected = np.hstack([pose - shot.joints[person], confidence])
            examples[person] = examples[person]._replace(detected=detected)
        elif _is_clear(shot, pose[CHEST]):
            examples.append(_Example(pose, 0.0, np.hstack([0 * pose, confidence])))
    return examples


def _is_clear(shot: Shot, chest: np.ndarray) -> bool:
    return bool((np.linalg.norm(shot.joints - chest, axis=2) > _CLEARANCE).all())


def _scene_maker(assets: Assets, seed: tuple[int, ...], setup: Setup | None) -> SceneMaker:
    """Of every ten shards, four have any mounting, three are staged, one loose, two all views."""
    kind = seed[-1] % 10
    if kind % 2 == 0 and kind < 8:
        return AnyMounting(assets, seed, absence=0.04, setup=setup)
    return AllViews(assets, seed) if kind >= 8 else SceneMaker(assets, seed, staged=kind != 3)


def _on_furniture(rng: np.random.Generator, shot: Shot, pose: np.ndarray) -> list[_Example]:
    """The `pose` with its chest just behind some object's surface, if one is clear of people."""
    pixels = np.argwhere((shot.tags == OBJECT) & (shot.depth > 0))
    if not len(pixels):
        return []
    row, column = pixels[rng.integers(len(pixels))]
    ray = np.array([(column - shot.camera.cx) / FOCAL, (row - shot.camera.cy) / FOCAL, 1])
    chest = ray * (shot.depth[row, column] / 1000 + 0.1)
    return [_Example(pose - pose[CHEST] + chest, 0.0)] if _is_clear(shot, chest) else []

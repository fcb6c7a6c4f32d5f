"""Examples for the refiner: what the forest makes of scenes that it has never seen."""

from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import resampled, with_rim
from bonecast.detection.forest_output import ForestOutput, candidate_modes, run_forest
from bonecast.detection.glimpses import read_codes
from bonecast.detection.presets import PRESETS
from bonecast.detection.view import to_view, view_of
from bonecast.scene.limits import MAX_FAR
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.train.synth.raster import tag_people
from bonecast.train.synth.scenes import SceneMaker, Shot

# A stored crop stands in for the working image, so that an example can be read at any point.
ROWS, COLUMNS, PIXEL = 108, 100, 0.025  # metres at the chest
LEFT, TOP = -COLUMNS / 2 * PIXEL, -1.25
PLACES = (
    np.stack(
        np.meshgrid(
            LEFT + (np.arange(COLUMNS) + 0.5) * PIXEL, TOP + (np.arange(ROWS) + 0.5) * PIXEL
        )
    )
    .reshape(2, -1)
    .astype(np.float32)
)
"""The point of each of a crop's pixels, for `glimpses.read_codes`."""


# Square metres that show of a person who should not be reported, and of one who should.
_BARELY_SEEN, _WELL_SEEN = 0.06, 0.11
_FARTHEST_MATCH, _FARTHEST_TWIN = 0.55, 0.45
_HARD_SUPPORT = 0.04  # ghosts with less are plentiful and easy, so only some are kept


class Examples(NamedTuple):
    """The refiner's inputs and labels, with a row for each candidate."""

    summary: np.ndarray  # (SUMMARY_SIZE,) each; see `Candidates`
    modes: np.ndarray  # (20, MODES, 4) each; see `joint_modes`
    crop: np.ndarray  # (ROWS, COLUMNS) codes each, at `PLACES`
    joints: np.ndarray  # (20, 3) metres each, in the candidate's view; zeros where there is nobody
    score: np.ndarray  # 1 for a person, 0 for none, and between for one barely in view
    is_best: np.ndarray  # whether this is the best of its person's candidates
    weight: np.ndarray  # how many like it this stands for


def make_examples(
    maker: SceneMaker, seed: tuple[int, ...], scenes: int, forest: Forest
) -> Examples:
    rng = np.random.default_rng((*seed, 1))
    rows = []
    for _ in range(scenes):
        shot = maker.shot()
        found = search(rng, forest, shot)
        matches, areas = match_candidates(shot, found), shot.adult_areas()
        for candidate, chest in enumerate(found.candidates.chests):
            joints, score, is_best, chance = np.zeros((JOINT_COUNT, 3)), 0.0, False, 1.0
            if candidate in matches:
                person, is_best = matches[candidate]
                joints = to_view(shot.joints[person].astype(np.float32), chest)
                score = float(np.interp(areas[person], (_BARELY_SEEN, _WELL_SEEN), (0, 1)))
            if not is_best:
                chance = float(
                    np.clip((found.candidates.supports[candidate] / _HARD_SUPPORT) ** 1.5, 0.15, 1)
                )
            if rng.random() < chance:
                codes = read_codes(resampled(found.image, found.centre), *view_of(chest), PLACES)
                crop = codes.reshape(ROWS, -1)
                shown = (
                    found.candidates.summaries[candidate],
                    candidate_modes(found, candidate),
                    crop,
                )
                rows.append((*shown, joints, score, is_best, 1 / chance))
    columns = (np.array(column) for column in zip(*rows, strict=True))
    return Examples(*(c if c.dtype == np.uint8 else c.astype(np.float16) for c in columns))


def search(rng: np.random.Generator, forest: Forest, shot: Shot) -> ForestOutput:
    """Half the time as the default preset samples, and else more thinly, up to the fast one."""
    image, centre = with_rim(shot.depth), (shot.camera.cx + 1, shot.camera.cy + 1)
    default, fast = (np.array(PRESETS[name].spacings) for name in ("default", "fast"))
    spacings = default + round(max(rng.uniform(-1, 1), 0), 1) * (fast - default)
    return run_forest(forest, image, centre, MAX_FAR, Sampling.every(*spacings.tolist()))


def match_candidates(shot: Shot, found: ForestOutput) -> dict[int, tuple[int, bool]]:
    """For each candidate that stands for somebody: the person, and whether it is their best.

    The best is the nearest that owns a fair share of their pixels. Others that are near and own
    mostly their pixels count too, so that the refiner need not tell two good ones apart.
    """
    chests, supports, owners, _ = found.candidates
    columns, rows = found.samples.pixels.T - 1
    people = tag_people(shot.tags[rows, columns])
    pairs, twins = [], {}
    for candidate, chest in enumerate(chests):
        owned = people[owners == candidate]
        for person, joints in enumerate(shot.joints):
            gap = np.linalg.norm(joints[CHEST] - chest)
            share = (owned == person).sum() / max(len(owned), 1)
            if gap < _FARTHEST_MATCH and share > 0.25:
                pairs.append((gap / supports[candidate] ** 0.25, candidate, person))
            if gap < _FARTHEST_TWIN and share > 0.5:
                twins[candidate] = (person, False)
    best: dict[int, tuple[int, bool]] = {}
    for _, candidate, person in sorted(pairs):
        if candidate not in best and (person, True) not in best.values():
            best[candidate] = (person, True)
    return twins | best

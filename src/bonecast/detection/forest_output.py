"""Everything that the forest says about one frame."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bonecast.detection.candidates import MAX_CANDIDATES, Candidates, find_candidates
from bonecast.detection.forest import search
from bonecast.detection.forest.search import Known, Samples, Sampling, unexplained
from bonecast.detection.forest.trees import MAX_DEPTH, Forest
from bonecast.detection.joint_votes import MODES, joint_modes
from bonecast.jit import kernel
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.system.concurrency import ThreadPool

_BEHIND_CHEST = 0.3  # metres
_MIN_SHARE = 700  # pixels that are worth waking a thread for
_ALONE = ThreadPool()
_NO_MODES = np.full((1, JOINT_COUNT, MODES, 4), np.nan, np.float32)


class ForestOutput(NamedTuple):
    """The samples and candidates in one working image."""

    forest: Forest
    image: np.ndarray  # (height, width) uint16 millimetres; see `forest.resample`
    centre: tuple[float, float]  # its principal point, as column and row
    samples: Samples
    candidates: Candidates
    area: float  # square metres that each sample stands for
    ready_modes: np.ndarray  # (candidates, 20, MODES, 4): NaN until `candidate_modes` finds them


@kernel
def candidate_modes(found: ForestOutput, candidate: int) -> np.ndarray:
    """`(20, MODES, 4)`: where a candidate's pixels put each joint. See `joint_modes`."""
    modes = found.ready_modes[candidate]
    if np.isnan(modes[0, 0, 0]):
        owners = found.candidates.owners
        own, count = np.empty(len(owners) + 1, np.int32), np.uint64(0)
        for sample in range(len(owners)):
            own[count] = sample
            count += np.uint64(owners[sample] == candidate)
        chest = found.candidates.chests[candidate]
        joint_modes(found.forest.leaves, found.samples, own[:count], chest, found.area, modes)
    return modes


def farthest_depth(far: float) -> int:
    """How far the coarse pass looks, in millimetres, for chests up to `far` metres."""
    return min(int(1000 * (far + _BEHIND_CHEST)), MAX_DEPTH)


def run_forest(
    forest: Forest,
    image: np.ndarray,
    centre: tuple[float, float],
    far: float,
    sampling: Sampling = search.DENSE,
    pool: ThreadPool = _ALONE,
    lap: Callable[[str], None] = lambda _: None,
    most_candidates: int = MAX_CANDIDATES,
    known: Known | None = None,
) -> ForestOutput:
    """Search a working image, whose principal point is `centre`, for chests up to `far` metres.

    For profiling, `lap` is called with each stage's name as it ends. What is `known` is skipped.
    """
    coarse = search.coarse_pixels(image, farthest_depth(far), sampling.coarse)
    if known is not None:
        coarse = unexplained(coarse, image, centre, known)
    hits = search.classify(forest, image, centre, search.COARSE_GATES, coarse)[0]
    fine = search.fine_pixels(image, hits, sampling.fine)
    lap("coarse forest")
    count = min(pool.size, len(fine) // _MIN_SHARE)
    classify = partial(search.classify, forest, image, centre, search.FINE_GATES)
    if count < 2:
        samples = Samples(*classify(fine))
    else:
        shares = [fine[len(fine) * n // count : len(fine) * (n + 1) // count] for n in range(count)]
        samples = Samples(*map(np.concatenate, zip(*pool.map(classify, shares), strict=True)))
    lap("fine forest")
    candidates = Candidates(
        *find_candidates(forest.leaves, samples, sampling.area, most_candidates)
    )
    modes = _NO_MODES.repeat(len(candidates.chests), 0)
    lap("candidates")
    return ForestOutput(forest, image, centre, samples, candidates, sampling.area, modes)

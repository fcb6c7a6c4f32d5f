"""Polishing: the follower passes over a search's unsure skeletons, as if the video stood still.

Each pass sees the body head up and afresh, so it mends most for somebody who lies or kicks. A
search has time for only so many, and fewer the more candidates it has refined.
"""

import math
from collections.abc import Sequence

import numpy as np

from bonecast.detection.acceptance import UPRIGHT_COSINE
from bonecast.detection.follower import follow, total_confidence
from bonecast.detection.forest.working_image import resampled
from bonecast.detection.forest_output import ForestOutput
from bonecast.detection.refinement import complete
from bonecast.detection.refiner import Weights
from bonecast.jit import kernel

_PASSES, _PASSES_A_CANDIDATE = 10, 2
"""For a search's upright people together, and what each refined candidate takes off that. More
mend more limbs, and cost time."""
_MOST_PASSES = 3
"""For one person. More mend a little more, and cost time."""
POLISHED_GOOD_JOINTS, _MIN_GAIN = 19.97, 0.1
"""Somebody is left once they have so many good joints, or a pass gains fewer than the second.
Raising the first or lowering the second mends more limbs, and costs time."""


def passes_for(uprights: Sequence[float], refined: int) -> list[int]:
    """The most for each of some people, from their trunks' cosines and the candidates `refined`."""
    spare, passes = max(_PASSES - _PASSES_A_CANDIDATE * refined, 0), []
    waiting = sum(upright >= UPRIGHT_COSINE for upright in uprights)
    for upright in uprights:
        share = _MOST_PASSES
        if upright >= UPRIGHT_COSINE:
            share = min(math.ceil(spare / waiting), share)
            spare, waiting = spare - share, waiting - 1
        passes.append(share)
    return passes


@kernel
def polish(
    weights: Weights, stages: int, found: ForestOutput, skeletons: np.ndarray, plan: np.ndarray
) -> None:
    """In place, on `SKELETON`s. `plan` `(2, count)` has rows, and the most passes for each."""
    image = resampled(found.image, found.centre)
    for turn in range(plan.shape[1]):
        n, before = plan[0, turn], -np.inf
        for _ in range(plan[1, turn]):
            now = total_confidence(skeletons[n])
            if now >= POLISHED_GOOD_JOINTS or now < before + _MIN_GAIN:
                break
            follow(weights, stages, image, skeletons[n : n + 1])
            before = now
        if before > -np.inf:
            complete(skeletons[n], found, image, True)

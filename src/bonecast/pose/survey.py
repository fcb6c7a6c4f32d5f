"""Everything that the forest says about one frame."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bonecast.forest import search
from bonecast.forest.features import MAX_DEPTH
from bonecast.forest.search import Samples
from bonecast.forest.trees import Forest
from bonecast.pose import evidence
from bonecast.pose.candidates import Candidates, find_candidates
from bonecast.pose.crew import Crew

_BEHIND_CHEST = 0.3  # metres
_LEAST_SHARE = 700  # pixels that are worth waking a thread for
_ALONE = Crew()


class Evidence(NamedTuple):
    """One candidate, as the assembler takes it. See `evidence`."""

    summary: np.ndarray
    modes: np.ndarray
    crop: np.ndarray
    grid: np.ndarray


class Survey(NamedTuple):
    forest: Forest
    image: np.ndarray
    centre: tuple[float, float]
    samples: Samples
    candidates: Candidates
    crops: np.ndarray  # one for each candidate
    modes: np.ndarray | None = None  # likewise, where a GPU has found them already

    def evidence(self, candidate: int) -> Evidence:
        leaves, (_, points, reached, foreground) = self.forest.leaves, self.samples
        chests, owners, summaries = self.candidates
        chest = chests[candidate]
        if self.modes is None:
            own = (owners == candidate).nonzero()[0]
            modes = evidence.joint_modes(leaves, points, reached, foreground, own, chest)
        else:
            modes = self.modes[candidate]
        return Evidence(
            summaries[candidate],
            modes,
            self.crops[candidate],
            evidence.part_grid(leaves, points, reached, owners, candidate, chest),
        )


def farthest_depth(far: float) -> int:
    """How far the coarse pass looks, in millimetres, for chests up to `far` metres."""
    return min(int(1000 * (far + _BEHIND_CHEST)), MAX_DEPTH)


def survey(
    forest: Forest,
    image: np.ndarray,
    centre: tuple[float, float],
    far: float,
    crew: Crew = _ALONE,
    lap: Callable[[str], None] = lambda _: None,
) -> Survey:
    """Search a working image, whose principal point is `centre`, for chests up to `far`."""
    sift = partial(search.sift, *forest, image, centre)
    coarse = search.coarse_pixels(image, farthest_depth(far))
    fine = search.fine_pixels(image, sift(coarse, search.COARSE_GATES)[0])
    lap("coarse forest")
    count = min(crew.size, len(fine) // _LEAST_SHARE)
    if count < 2:
        samples = Samples(*sift(fine, search.FINE_GATES))
    else:
        shares = [fine[len(fine) * n // count : len(fine) * (n + 1) // count] for n in range(count)]
        sifted = crew.map(lambda share: sift(share, search.FINE_GATES), shares)
        samples = Samples(*map(np.concatenate, zip(*sifted, strict=True)))
    lap("fine forest")
    candidates = Candidates(*find_candidates(forest.leaves, *samples[1:]))
    crops = evidence.depth_crops(image, centre, candidates.chests)
    lap("candidates")
    return Survey(forest, image, centre, samples, candidates, crops)

"""A search of one whole frame for people: run the forest, refine, accept and drop duplicates."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress

import numpy as np

from bonecast.detection import acceptance
from bonecast.detection.candidates import MAX_CANDIDATES, SPARE_CANDIDATES
from bonecast.detection.forest.search import Known, Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import levelling_for, resampler_for
from bonecast.detection.forest_output import ForestOutput, run_forest
from bonecast.detection.overlap import Detection, is_duplicate
from bonecast.detection.polishing import POLISHED_GOOD_JOINTS, passes_for, polish
from bonecast.detection.presets import PRESETS, Preset
from bonecast.detection.refinement import SKELETON, TRIAL, refine_candidates
from bonecast.detection.refiner import Refiner
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import MAX_PEOPLE, Limits
from bonecast.scene.skeleton import CHEST, TRUNK_JOINTS
from bonecast.system.concurrency import ThreadPool

NOBODY = np.zeros((0, 3))
_EVIDENCE = ("candidate", "score", "upright", "good_joints")


@dataclass(frozen=True)
class PeopleFinder:
    """The networks and settings that turn candidates into people.

    Attributes:
        follower: Polishes the refiner's unsure skeletons, and judges the doubtful ones.
        refine: If false, each joint is the forest's strongest mode.
    """

    refiner: Refiner
    follower: Refiner | None
    preset: Preset
    refine: bool = True
    pool: ThreadPool = field(default_factory=ThreadPool)

    def find(
        self,
        found: ForestOutput,
        limits: Limits,
        expected: np.ndarray = NOBODY,
        skipped: Collection[int] = (),
        followed: Collection[int] = (),
    ) -> dict[int, Body]:
        """By their candidates, the people in range, each with a `score` and an id of -1.

        Args:
            expected: `(people, 3)` metres, where earlier frames put the middle of each trunk. Where
                one is not found, the candidates around it are tried again with lower thresholds.
            skipped: Candidates that are not tried.
            followed: Those that are not polished, since the follower has seen to them.
        """
        chests, supports = found.candidates.chests.tolist(), found.candidates.supports.tolist()
        near, far = limits.near - acceptance.RANGE_MARGIN, limits.far + acceptance.RANGE_MARGIN
        left = [n for n, (_, _, z) in enumerate(chests) if near <= z <= far and n not in skipped]
        people: dict[int, Body] = {}

        def add(candidates: list[int], is_expected: bool) -> None:
            trials = []
            for n in candidates:
                least = acceptance.early_exit_score(self.preset, supports[n], is_expected)
                trials.append((n, least * (not is_expected), least))
            skeletons = self._skeletons(found, np.array(trials, TRIAL))
            for n, body in self._people(found, skeletons, followed, is_expected).items():
                left.remove(n)
                if not any(is_duplicate(body, other) for other in people.values()):
                    people[n] = body

        if left:
            add(left, is_expected=False)
        if missing := _missing(expected, list(people.values())):
            add([n for n in left if is_near(chests[n], missing, acceptance.SEARCH_RADIUS)], True)
        return people

    def _skeletons(self, found: ForestOutput, trials: np.ndarray) -> np.ndarray:
        stages = self.refiner.config.stages_for(self.preset)
        run = partial(refine_candidates, self.refiner.weights, stages, bool(self.refine), found)
        if self.pool.size < 2 or len(trials) < 2:
            return run(trials)
        return np.concatenate(self.pool.map(run, np.split(trials, len(trials))), dtype=SKELETON)

    def _people(
        self,
        found: ForestOutput,
        skeletons: np.ndarray,
        followed: Collection[int],
        is_expected: bool,
    ) -> dict[int, Detection]:
        """By their candidates, those `skeletons` that are people, polished and the surest first."""
        candidates, scores, uprights, good_joints = (skeletons[n].tolist() for n in _EVIDENCE)
        least = acceptance.min_last_score(self.preset, is_expected)
        supports, rows, doubtful = found.candidates.supports.tolist(), [], []
        for row, (n, score) in enumerate(zip(candidates, scores, strict=True)):
            evidence = (score, uprights[row], good_joints[row])
            if score > least and acceptance.is_person(*evidence, supports[n], is_expected):
                rows.append(row)
            elif acceptance.is_doubtful(*evidence):
                doubtful.append(row)
        rows.sort(key=lambda row: -scores[row] * good_joints[row])
        fresh = [row for row in rows + doubtful if candidates[row] not in followed]
        unsure = [row for row in fresh if good_joints[row] < POLISHED_GOOD_JOINTS]
        for row in self._polish(found, skeletons, sorted(unsure, key=good_joints.__getitem__)):
            verdict = (skeletons["score"][row], skeletons["good_joints"][row])
            if row in doubtful and acceptance.is_confirmed(*verdict):
                rows.append(row)
        poses, confidences = skeletons["positions"], skeletons["confidence"]
        seen = skeletons["seen"].view(bool)
        return {
            candidates[row]: Detection(
                id=-1,
                positions=poses[row],
                confidence=confidences[row],
                seen=seen[row],
                score=scores[row],
                good_joints=good_joints[row],
            )
            for row in rows
        }

    def _polish(self, found: ForestOutput, skeletons: np.ndarray, rows: list[int]) -> list[int]:
        """Those `rows`, in place and in order. Returns the ones that settings and time allow."""
        if not rows or self.follower is None or not self.refine or self.preset.stops_early:
            return []
        passes = passes_for(skeletons["upright"][rows].tolist(), len(skeletons))
        if any(passes):
            network = (self.follower.weights, self.follower.config.stages)
            polish(*network, found, skeletons, np.array([rows, passes]))
        return list(compress(rows, passes))


def nearest_first(people: Iterable[Body], limits: Limits) -> list[Body]:
    """Those within `limits`, up to its `max_people`."""
    admitted = []
    for n, body in enumerate(people):
        if limits.admits(chest := body.positions[CHEST].tolist()):
            admitted.append((chest[2], n, body))
    return [body for _, _, body in sorted(admitted)[: limits.max_people]]


def _missing(expected: np.ndarray, people: Sequence[Body]) -> list[list[float]]:
    """The `expected` places at which none of `people` has their trunk."""
    if not len(expected):
        return []
    trunks = list(map(trunk_of, people))
    return [at for at in expected.tolist() if not is_near(at, trunks, acceptance.FOUND_RADIUS)]


def trunk_of(body: Body) -> list[float]:
    """The x, y and z of the middle of the trunk."""
    return [sum(axis) / len(axis) for axis in body.positions[:TRUNK_JOINTS].T.tolist()]


def is_near(point: list[float], others: list[list[float]], radius: float) -> bool:
    return any(math.dist(point, other) < radius for other in others)


Lap = Callable[[str], None]
"""For profiling: it is called with each stage's name as that ends."""


@dataclass(frozen=True)
class Detector:
    """The forest and the refiner know upright people, so a search is of the frame at some `roll`.

    That is the degrees by which the camera's right side is taken to dip. `Tracker` describes the
    other settings.

    Attributes:
        accelerated: Gives the forest output of a full search at a roll of 0, in place of the CPU.
    """

    forest: Forest
    finder: PeopleFinder
    limits: Limits
    accelerated: Callable[[DepthFrame], ForestOutput] | None = None

    def run_forest(
        self, frame: DepthFrame, roll: int, lap: Lap, known: Known | None = None
    ) -> ForestOutput:
        """Results are in the levelled camera's axes, as `known` is.

        With that, it skips what is known, and samples as the fast preset does.
        """
        if self.accelerated is not None and not roll and known is None:
            found = self.accelerated(frame)
            lap("forest")
            return found
        resampler = resampler_for(frame.camera, roll)
        image, centre = resampler(frame.millimetres), (resampler.working.cx, resampler.working.cy)
        lap("resample")
        sampling = Sampling.every(
            *(self.finder.preset if known is None else PRESETS["fast"]).spacings
        )
        far, most = self.limits.far, max(MAX_CANDIDATES, self.limits.max_people + SPARE_CANDIDATES)
        return run_forest(
            self.forest, image, centre, far, sampling, self.finder.pool, lap, most, known
        )

    def people(
        self,
        found: ForestOutput,
        roll: int,
        expected: np.ndarray = NOBODY,
        skipped: Collection[int] = (),
        followed: Collection[int] = (),
    ) -> list[Body]:
        """`PeopleFinder.find` in the forest's output at `roll`, all in the camera's own axes.

        The zone and `max_people` are left to the caller, who has the people of every roll.
        """
        levelling = levelling_for(roll)
        places = expected @ levelling.T if roll else expected
        everybody = self.finder.find(found, self._range, places, skipped, followed)
        people = nearest_first(everybody.values(), self._range)
        return [body.transformed(levelling.T, np.zeros(3)) for body in people] if roll else people

    @cached_property
    def _range(self) -> Limits:
        return Limits(self.limits.near, self.limits.far, max_people=MAX_PEOPLE)

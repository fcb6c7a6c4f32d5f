"""Finding people in one frame: a search of all of it, or the follower from a given pose."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import cast

import numpy as np

from bonecast.detection.calibration import (
    SURE,
    UNLIKELY,
    Calibration,
    calibrate,
    shipped_calibration,
    upright,
)
from bonecast.detection.candidates import MAX_CANDIDATES, SPARE_CANDIDATES
from bonecast.detection.config import USUAL_STAGES
from bonecast.detection.dense import DenseModel
from bonecast.detection.follower import follow
from bonecast.detection.forest.search import Known, Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import (
    RESAMPLED,
    WorkingImage,
    levelling_for,
    resampler_for,
)
from bonecast.detection.forest_output import ForestOutput, run_forest
from bonecast.detection.measurements import MEASUREMENT, NOBODY, ONE_PLACE, is_duplicate
from bonecast.detection.model import Model
from bonecast.detection.presets import PRESETS, Preset
from bonecast.detection.refinement import POLISHED_GOOD_JOINTS, TRIAL, polish, refine_candidates
from bonecast.detection.refiner import Refiner
from bonecast.jit import kernel
from bonecast.jit.pinned import Pinned
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import Limits
from bonecast.scene.skeleton import JOINT_COUNT, TRUNK_JOINTS
from bonecast.system.concurrency import ThreadPool

Lap = Callable[[str], None]
"""For profiling: it is called with each stage's name as that ends."""
Places = Sequence[Sequence[float]]

CHEST_ERROR = 0.4
"""Metres by which a candidate may miss its person's chest. Higher refines more of them."""
_EXIT_SCORE, _FAST_EXIT_SCORE, _FIRM_SUPPORT = 0.1, 0.3, 0.015
"""What a candidate needs from the prefilter and from each stage. It needs more with less support
than the last, in square metres, and less with ample. Higher saves time, and loses hard poses."""
LEAST_SCORE = 0.02
"""The same for a candidate near somebody who is missing."""
_OPINION = 1 / 3
"""The follower's share in the log-odds of a doubtful skeleton: about what a regression gives it."""
_UPRIGHT = 0.6
"""The cosine of the trunk's tilt under which somebody gets every pass of polishing."""
_PASSES, _PASSES_A_CANDIDATE, _MOST_PASSES = 10, 2, 3
"""Of polishing: for a search's upright people together, what each refined candidate takes off
that, and the most for one person. More mend more limbs, and cost time."""
_follow = Pinned(follow)


@dataclass(frozen=True)
class Detector:
    """A model with its settings, which `Tracker` describes. It gives arrays of `MEASUREMENT`.

    The forest and the refiner know upright people, so a search is of the frame at some `roll`: the
    degrees by which the camera's right side is taken to dip.

    Attributes:
        accelerated: Gives the forest output of a full search at a roll of 0, in place of the CPU.
    """

    model: Model
    preset: Preset
    limits: Limits = field(default_factory=Limits)
    refine: bool = True
    pool: ThreadPool = field(default_factory=ThreadPool)
    accelerated: Callable[[DepthFrame], ForestOutput] | None = None
    own_dense: DenseModel | None = None

    @cached_property
    def dense(self) -> DenseModel:
        """The shipped one is loaded when it is first needed, which takes a tenth of a second."""
        return self.own_dense or DenseModel.load()

    @cached_property
    def forest(self) -> Forest:
        return Forest.of(self.model.trees)

    @cached_property
    def weights(self) -> Calibration:
        """The rows of the model's calibration that suit the preset."""
        calibration = self.model.calibration or shipped_calibration()
        return Calibration(*(rows[int(self.preset.stops_early)] for rows in calibration))

    def follow(self, image: WorkingImage, poses: np.ndarray, is_thorough: bool = False) -> None:
        """Move measurements, in place, from their positions and confidence onto an image."""
        follower = cast(Refiner, self.model.follower)
        # The later stages add little where the next frame goes on mending. They also raise a pose's
        # confidence, so of two rivals they would favour whichever had got them.
        stages = min(follower.config.stages_for(self.preset), USUAL_STAGES)
        _follow(follower.weights, follower.config.stages if is_thorough else stages, image, poses)
        _count_and_calibrate(self.weights.follower, poses)

    def run_forest(
        self, frame: DepthFrame, roll: int, lap: Lap = lambda _: None, known: Known | None = None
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
        sampling = Sampling.every(*(self.preset if known is None else PRESETS["fast"]).spacings)
        far, most = self.limits.far, max(MAX_CANDIDATES, self.limits.max_people + SPARE_CANDIDATES)
        return run_forest(self.forest, image, centre, far, sampling, self.pool, lap, most, known)

    def people(
        self,
        found: ForestOutput,
        roll: int = 0,
        expected: Places = (),
        skipped: Collection[int] = (),
        followed: Collection[int] = (),
        is_only_chance: bool = False,
    ) -> np.ndarray:
        """Those candidates that are likely people, surest first and in the camera's own axes.

        Args:
            expected: Where earlier frames put trunks, in the axes of `found`. Around one that is
                not found, whatever is not `UNLIKELY` counts too.
            skipped: Candidates that are not tried.
            followed: Those that are not polished, since the follower has seen to them.
            is_only_chance: As in a still. If nobody is found, the prefilter is asked for less.
        """
        chests, supports = found.candidates.chests.tolist(), found.candidates.supports.tolist()
        near, far = self.limits.near - CHEST_ERROR, self.limits.far + CHEST_ERROR
        left = [n for n, (_, _, z) in enumerate(chests) if near <= z <= far and n not in skipped]
        usual = _FAST_EXIT_SCORE if self.preset.stops_early else _EXIT_SCORE
        shares = [_FIRM_SUPPORT / supports[n] for n in left]
        exits = [usual * (4 if share > 1 else min(2 * share, 1)) for share in shares]
        people = self._found(found, list(zip(left, exits, exits, strict=True)), 0, followed)
        if expected:
            taken, trunks = people["candidate"].tolist(), trunks_of(people)
            missing = [at for at in expected if not is_near(at, trunks, ONE_PLACE)]
            again = [n for n in left if is_near(chests[n], missing, 2 * CHEST_ERROR)]
            if trials := [(n, 0.0, LEAST_SCORE) for n in again if n not in taken]:
                faint = self._found(found, trials, UNLIKELY, followed)
                people = np.concatenate([people, faint], dtype=MEASUREMENT)
        elif is_only_chance and not len(people):
            people = self._found(found, [(n, LEAST_SCORE, 0.5) for n in left], 0, ())
        if len(people) > 1:
            people = _distinct(people)
        if roll:
            people["positions"] = people["positions"] @ levelling_for(roll)
        return people

    def refined(self, found: ForestOutput, trials: list[tuple[int, float, float]]) -> np.ndarray:
        """What the refiner makes of those `TRIAL`s that pass its prefilter."""
        refiner, batch = self.model.refiner, np.array(trials, TRIAL)
        stages = refiner.config.stages_for(self.preset)
        run = partial(refine_candidates, refiner.weights, stages, bool(self.refine), found)
        if self.pool.size < 2 or len(batch) < 2:
            return run(batch)
        return np.concatenate(self.pool.map(run, np.split(batch, len(batch))), dtype=MEASUREMENT)

    def _found(
        self,
        found: ForestOutput,
        trials: list[tuple[int, float, float]],
        least: float,
        followed: Collection[int],
    ) -> np.ndarray:
        """The polished skeletons whose log-odds are over `least`, surest first."""
        if not trials:
            return NOBODY
        skeletons = self.refined(found, trials)
        calibrate(self.weights.search, skeletons)
        if self.model.follower is not None and self.refine and not self.preset.stops_early:
            self._polish(found, skeletons, least, followed)
        log_odds = skeletons["log_odds"].tolist()
        doubtful = [n for n, odds in enumerate(log_odds) if least - 1 < odds < SURE / 2]
        if doubtful := [n for n in doubtful if skeletons[n]["candidate"] not in followed]:
            for n, opinion in zip(
                doubtful, self._opinions(found, skeletons, doubtful), strict=True
            ):
                log_odds[n] = skeletons[n]["log_odds"] = log_odds[n] + _OPINION * (
                    opinion - log_odds[n]
                )
        rows = [n for n, odds in enumerate(log_odds) if odds > least]
        return skeletons.take(sorted(rows, key=log_odds.__getitem__, reverse=True))

    def _opinions(self, found: ForestOutput, skeletons: np.ndarray, rows: list[int]) -> list[float]:
        """The follower's log-odds. It sees everybody head up, and is fooled by other things."""
        if self.model.follower is None:
            return [-SURE] * len(rows)
        (height, width), copies = found.image.shape, skeletons.take(rows)
        image = WorkingImage(found.image.ravel(), RESAMPLED, width, height, *found.centre)
        thorough = replace(self, preset=PRESETS["default"]) if self.preset.stops_early else self
        for _ in range(_MOST_PASSES if self.preset.stops_early else 1):  # which polishes nothing
            thorough.follow(image, copies)
        return copies["log_odds"].tolist()

    def _polish(
        self, found: ForestOutput, skeletons: np.ndarray, least: float, followed: Collection[int]
    ) -> None:
        """The least sure go first. It can make a ghost look sure, so `good_joints` are kept."""
        good_joints, poses = skeletons["good_joints"].tolist(), skeletons["positions"]
        log_odds, candidates = skeletons["log_odds"].tolist(), skeletons["candidate"].tolist()
        rows, tilts = [], []
        for n in sorted(range(len(skeletons)), key=good_joints.__getitem__):
            is_unsure = good_joints[n] < POLISHED_GOOD_JOINTS and candidates[n] not in followed
            if is_unsure and log_odds[n] > least:
                rows.append(n)
                tilts.append(upright(poses[n]) < _UPRIGHT)
        if any(passes := passes_for(tilts, len(skeletons))):
            follower, plan = cast(Refiner, self.model.follower), np.array([rows, passes])
            polish(follower.weights, follower.config.stages, found, skeletons, plan)
            skeletons["good_joints"] = good_joints


def passes_for(tilts: Sequence[bool], refined: int) -> list[int]:
    """The most polishing for each of some people, upright or not, among `refined` candidates."""
    spare, passes = max(_PASSES - _PASSES_A_CANDIDATE * refined, 0), []
    waiting = len(tilts) - sum(tilts)
    for is_tilted in tilts:
        share = _MOST_PASSES
        if not is_tilted:
            share = min(math.ceil(spare / waiting), share)
            spare, waiting = spare - share, waiting - 1
        passes.append(share)
    return passes


def trunks_of(people: np.ndarray) -> list[list[float]]:
    """The middle of each one's trunk."""
    return (people["positions"][:, :TRUNK_JOINTS].sum(axis=1) / TRUNK_JOINTS).tolist()


def is_near(point: Sequence[float], others: Places, radius: float) -> bool:
    return any(math.dist(point, other) < radius for other in others)


@kernel
def _count_and_calibrate(weights: np.ndarray, poses: np.ndarray) -> None:
    """Complete what the follower has measured, which owes nothing to the forest's votes."""
    for pose in poses:
        pose["good_joints"] = pose["support"] = 0
        for joint in range(JOINT_COUNT):
            pose["good_joints"] += pose["confidence"][joint]
    calibrate(weights, poses)


@kernel
def _distinct(people: np.ndarray) -> np.ndarray:
    """Without those who have the trunk of an earlier one. It overwrites `people`."""
    count = 0
    for n in range(len(people)):
        is_new = True
        for m in range(count):
            is_new &= not is_duplicate(people[n]["positions"], people[m]["positions"])
        if is_new:
            people[count] = people[n]
            count += 1
    return people[:count]

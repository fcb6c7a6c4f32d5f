"""A search of one whole frame for people: resample, run the forest, refine and accept."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bonecast.core.body import Body
from bonecast.core.frame import DepthFrame
from bonecast.core.limits import MAX_PEOPLE, Limits
from bonecast.core.presets import PRESETS
from bonecast.forest.changes import Known
from bonecast.forest.resample import levelling_for, resampler_for
from bonecast.forest.search import Sampling
from bonecast.forest.trees import Forest
from bonecast.pose.candidates import MAX_CANDIDATES, SPARE_CANDIDATES
from bonecast.pose.detection import NOBODY, PeopleFinder, nearest_first
from bonecast.pose.forest_output import ForestOutput, run_forest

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

"""Read tracks for whatever predicts or learns from movement."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bonecast.export.readers.saved import SavedTracks
from bonecast.scene.levelling import Leveller
from bonecast.scene.motion import LONG_GAP
from bonecast.scene.scene import Scene
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError


@dataclass(frozen=True)
class MotionReader:
    """The options of `SavedTracks`, for many files. `scenes` and `tracks` refuse stills."""

    fps: float | None = None
    bvh_unit: float = 0.01
    layout: str | None = None

    def open(self, path: Path) -> SavedTracks:
        return SavedTracks(path, layout=self.layout, fps=self.fps, bvh_unit=self.bvh_unit)

    def scenes(self, path: Path) -> Iterator[Scene]:
        """The scenes in order, in the file's own space."""
        return self._video(path).sorted()

    def tracks(self, path: Path) -> dict[int, Track]:
        """Each person's positions at distinct times, turned to have y down as predictors expect.

        Where the camera is turned, the moments before are left out, so that no movement spans it.
        """
        saved = self._video(path)
        saved.check_fits()
        people: defaultdict[int, dict[float, np.ndarray]] = defaultdict(dict)
        leveller, turn = Leveller(), None
        for scene in (scene for scene in saved.sorted() if scene.bodies):
            earlier, turn = turn, leveller(scene)
            for poses in people.values() if turn is not earlier else ():
                while poses and scene.time - next(reversed(poses)) <= LONG_GAP:
                    poses.popitem()
            for body in scene.bodies:
                positions = body.positions if turn is None else body.positions @ turn.T
                people[body.id][scene.time] = positions
        return {
            person: Track.from_positions(list(poses), list(poses.values()), person=person)
            for person, poses in people.items()
            if poses
        }

    def _video(self, path: Path) -> SavedTracks:
        if (saved := self.open(path)).about.is_stills:
            raise BonecastError(
                f"{path} holds unrelated stills, which show no movement; track them with `rate` "
                "if they are a video"
            )
        return saved

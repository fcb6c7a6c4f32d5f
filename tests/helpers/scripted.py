"""A tracker whose only sources of measurements say what a test tells them to."""

from functools import cache

import numpy as np

from bonecast import Camera, DepthFrame, Rig, Tracker
from bonecast.detection.measurements import MEASUREMENT, NOBODY

CAMERA = Camera(width=32, height=24, fx=30, fy=30, cx=15.5, cy=11.5)


class Script:
    """A `Source` that looks only if it has `people`, even none, and gives `miss` to the rest."""

    people, miss = None, 0.0

    def is_due(self):
        return self.people is not None

    def measure(self):
        people, self.people = self.people, None
        return np.concatenate([NOBODY, *people], dtype=MEASUREMENT)

    def weigh(self, missed):
        return self.miss


class ScriptedTracker(Tracker):
    """Each camera has two `Script`s."""

    def _sources_for(self, view):
        return [Script(), Script()]

    def script(self, camera=0, source=0):
        return self._sources[camera][source]

    def show(self, people, time):
        """The bodies after the first source of the only camera has measured these."""
        self.script().people = people
        return self.update(blank(time)).bodies


def blank(time):
    return DepthFrame(np.zeros((24, 32), np.uint16), CAMERA, time=time)


@cache
def _kept(poses, **options):
    rig = None if poses is None else Rig(np.frombuffer(poses).reshape(-1, 4, 4))
    return ScriptedTracker(follow=False, near=0, max_people=20, rig=rig, **options)


def scripted(poses=None, **options):
    """One that has been reset. It is shared, since a model is slow to load."""
    tracker = _kept(None if poses is None else poses.tobytes(), **options)
    tracker.reset()
    return tracker

import numpy as np
import pytest

from bonecast.scene.skeleton import MIRROR
from bonecast.tracking.reflections import Reflections
from bonecast.tracking.view import measurements_from
from tests.helpers.poses import posed
from tests.helpers.scripted import Script, ScriptedTracker

LEFT_ARM, RIGHT_ARM = [6, 7], [14, 15]


class WithMirrors(ScriptedTracker):
    def _sources_for(self, view):
        return [Script(), Reflections(view, 1)]


def waving(frame, arms):
    pose = posed() + np.array([0, 0, 3.0])
    pose[arms, 1] -= 0.01 * frame
    return pose


def mirrored(pose):
    return pose[MIRROR] * (-1, 1, 1) + (1.2, 0, 0)


def people_shown(pairs):
    """The x of each frame's bodies."""
    tracker, shown = WithMirrors(follow=False, smoothing=0), []
    for n, poses in enumerate(pairs):
        people = measurements_from(poses, 0.95, True, 8.0)
        shown.append(sorted(round(b.positions[0, 0], 1) for b in tracker.show([people], n / 30)))
    return shown


def test_a_reflection_goes_once_it_has_moved_and_stays_away_without_its_twin():
    pairs = [[waving(n, LEFT_ARM), mirrored(waving(n, LEFT_ARM))] for n in range(20)]
    shown = people_shown(pairs + [pairs[-1][1:]] * 5)
    assert shown[:5] == [[0, 1.2]] * 5 and shown[12:20] == [[0]] * 8 and shown[20:] == [[]] * 5


@pytest.mark.parametrize(
    "other",
    [
        lambda n: mirrored(waving(0, LEFT_ARM)),  # who keeps still
        lambda n: waving(n, LEFT_ARM) + np.array([1.2, 0, 0]),  # who copies, as in a class
        lambda n: mirrored(waving(max(n - 15, 0) // 2, LEFT_ARM)),  # who mirrors, but late
    ],
)
def test_a_real_neighbour_stays(other):
    assert people_shown([waving(n, LEFT_ARM), other(n)] for n in range(40)) == [[0, 1.2]] * 40


def test_two_of_different_build_may_exercise_in_time():
    poses = [waving(n, LEFT_ARM + RIGHT_ARM) for n in range(60)]
    taller = [mirrored(pose[0] + 1.09 * (pose - pose[0])) for pose in poses]
    assert people_shown(map(list, zip(poses, taller, strict=True)))[-1] == [0, 1.2]


def test_somebody_who_was_taken_for_a_reflection_returns_when_they_differ():
    pairs = [[waving(n, LEFT_ARM), mirrored(waving(n, LEFT_ARM))] for n in range(20)]
    apart = pairs[-1][1].copy()
    apart[4:, 1] -= 0.3
    shown = people_shown(pairs + [[pairs[-1][0], apart]] * 3)
    assert shown[19] == [0] and shown[-1] == [0, 1.2]

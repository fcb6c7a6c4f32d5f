import numpy as np
import pytest

from bonecast.calibration.adjustment import Witness
from bonecast.calibration.matching import find_links, find_offset
from bonecast.calibration.placing import _Layout
from bonecast.calibration.sightings import Poses, Sightings
from bonecast.calibration.surfaces import Thinned
from bonecast.geometry import rigid
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import JOINTS, mirror_order
from tests.helpers.rigs import SMALL, orbit
from tests.helpers.walkers import STANDING, exercising

MIRROR, POSE = mirror_order(JOINTS), orbit(140)


def dancer(time, seed=0):
    """Never twice in the same pose and place."""
    pose = (exercising(time + 0.6 * np.sin(time + seed)) - STANDING[0]) @ matrix_about(Y, 25 * time)
    return pose + STANDING[0] + (np.sin(0.7 * time + 3 * seed), 0, 1.5 * seed + 0.1 * time)


def seen(people, pose, start=0.0, seconds=6.0, fps=30, clock=0.0, flipped=lambda time: False):
    """By a camera at `pose`, whose clock reads `clock` at time 0."""
    rng, times = np.random.default_rng(fps), start + np.arange(0, seconds, 1 / fps)

    def at(lead):
        poses = [[p(t + lead)[MIRROR if flipped(t) else ...] for p in people] for t in times]
        return rigid.apply(rigid.invert(pose), np.array(poses))

    positions = at(0) + rng.normal(0, 0.015, (len(times), len(people), 20, 3))
    velocities = (at(0.01) - at(-0.01)) / 0.02 + rng.normal(0, 0.1, positions.shape)
    ids = np.tile(np.arange(len(people)), (len(times), 1))
    return Sightings(
        times + clock, ids, Poses(positions, np.ones(positions.shape[:3]), velocities), True
    )


def assert_placed(found, pose):
    assert np.abs(rigid.apply(rigid.invert(pose) @ found, STANDING) - STANDING).max() < 0.02


@pytest.mark.parametrize("flipped", [lambda time: 2 < time < 4, lambda time: True])
def test_a_link_is_found_among_several_people_whatever_the_clocks_rates_and_flips(flipped):
    people = [dancer, lambda time: dancer(time + 9, 1), lambda time: STANDING - (2, 0, 0)]
    one = seen(people[::-1], POSE, start=1.234, fps=15, clock=500, flipped=flipped)
    link = find_links(one, seen(people[:2], np.eye(4)))[0]
    assert_placed(link.pose, POSE)
    assert link.offset == pytest.approx(-500, abs=0.004)


def test_an_offset_needs_shared_movement_and_ignores_those_who_keep_still():
    still = [lambda time, x=x: STANDING + np.array([x, 0, 0]) for x in (-2, 2, 3)]
    one, other = seen([*still, dancer], POSE, start=3, clock=-3), seen([*still, dancer], np.eye(4))
    assert find_offset(one, other, POSE, likely=0) == pytest.approx(3, abs=0.004)
    assert find_offset(seen(still, POSE), other, POSE, likely=0) is None
    assert find_offset(seen([dancer], POSE, start=20), other, POSE, likely=0) is None


def test_cameras_that_overlap_only_in_a_chain_are_placed():
    poses, blank = [np.eye(4), orbit(200), orbit(80)], Thinned(SMALL, np.zeros((160, 224), "u2"))
    people = [[dancer], [lambda time: dancer(time + 40, 1)]]
    views = [people[0], people[1], people[0] + people[1]]
    layout = _Layout(
        [
            Witness(seen(*own, clock=7 * n), {0: blank}, None)
            for n, own in enumerate(zip(views, poses, strict=True))
        ]
    )
    layout.place_next()
    layout.place_next()
    for n in (1, 2):
        assert_placed(rigid.invert(layout.poses[0]) @ layout.poses[n], poses[n])
    assert layout.offsets - layout.offsets[0] == pytest.approx([0, -7, -14], abs=0.005)

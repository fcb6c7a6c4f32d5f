from itertools import islice

import numpy as np
import pytest

from bonecast import BonecastError, Tracker, open_depth
from tests.helpers.demo_clip import DEMO


@pytest.fixture(scope="module")
def tracked():
    """Whole scenes, and the same as if one person had been found only in the last."""
    scenes = list(map(Tracker(smoothing=0).update, islice(open_depth(DEMO), 12)))
    late = [s.replace(bodies=[b for b in s.bodies if b.id]) for s in scenes[:-1]] + scenes[-1:]
    return scenes, late


def test_somebody_who_is_found_late_is_followed_back_to_the_start(tracked):
    for whole, scene in zip(tracked[0], Tracker().carried_back(tracked[1]), strict=True):
        assert [body.id for body in scene.bodies] == [body.id for body in whole.bodies]
        for one, other in zip(scene.bodies, whole.bodies, strict=True):
            assert np.linalg.norm(one.positions - other.positions, axis=1).mean() < 0.04


def test_nobody_is_carried_to_where_they_were_not_or_beyond_the_limits(tracked):
    scenes, late = tracked
    first = scenes[0].frame
    wall = type(first)(np.full_like(first.millimetres, 5000), first.camera, time=first.time)
    empty = late[0].replace(bodies=[], frame=wall)
    assert not next(Tracker().carried_back([empty, *late[1:]])).bodies
    assert len(next(Tracker(max_people=1).carried_back(late)).bodies) == 1


def test_scenes_that_were_read_come_out_before_an_error(tracked):
    def failing():
        yield from tracked[0]
        raise BonecastError("cut short")

    given = []
    with pytest.raises(BonecastError, match="cut short"):
        given.extend(Tracker().carried_back(failing()))
    assert len(given) == len(tracked[0])

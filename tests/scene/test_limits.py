from math import inf, nan

import numpy as np
import pytest

from bonecast.scene.limits import Limits
from bonecast.system.errors import BonecastError


def test_near_and_far_are_inclusive_and_apply_to_z_alone():
    admitted = [Limits(near=1, far=3).admits((9, 9, z)) for z in (0.99, 1, 3, 3.01, nan)]
    assert admitted == [False, True, True, False, False]


@pytest.mark.parametrize(
    "point", [(-1.1, 0, 3), (1.1, 0, 3), (0, -0.6, 3), (0, 0.6, 3), (0, 0, 1.9), (0, 0, 4.1)]
)
def test_each_face_of_the_zone_keeps_people_out(point):
    limits = Limits(zone=(-1, 1, -0.5, 0.5, 2, 4))
    assert limits.admits(np.array([0, 0, 3.0])) is True
    assert limits.admits(np.array(point)) is False


def test_an_open_zone_still_obeys_far():
    limits = Limits(zone=np.array([0, inf, -inf, inf, -inf, inf]), max_people=np.int64(2))
    assert limits == Limits(zone=(0, inf, -inf, inf, -inf, inf), max_people=2)
    assert limits.admits((50, 50, 5))
    assert not limits.admits((50, 50, 8.1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"near": -1}, "near is -1"),
        ({"near": nan}, "near is nan"),
        ({"far": 8.5}, "from 0 to 8"),
        ({"far": "3"}, "far is '3'"),
        ({"near": 3, "far": 3}, "make near the smaller"),
        *(({"max_people": count}, "1 to 20") for count in (0, 21, 2.5, True)),
        *(({"zone": zone}, "six numbers") for zone in ((1, 2), 3, "123456", (nan,) * 6)),
        ({"zone": (-1, 1, 1, -1, 1, 4)}, "zone's y"),
        ({"zone": (-900, 900, -900, 900, 1000, 4000)}, "outside near and far"),
    ],
)
def test_bad_limits_are_explained(options, message):
    with pytest.raises(BonecastError, match=message):
        Limits(**options)

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.camera import Camera
from bonecast.errors import BonecastError
from bonecast.sources.intrinsics import EXAMPLE, read_camera

SPEC = json.loads(EXAMPLE)


@pytest.fixture
def read(tmp_path):
    def read(spec):
        (tmp_path / "camera.json").write_text(json.dumps(spec))
        return read_camera(tmp_path / "camera.json")

    return read


def test_the_example_in_messages_is_valid(read):
    assert read(SPEC) == (Camera(width=640, height=480, fx=580, fy=580, cx=319.5, cy=239.5), 30)


def test_distortion_is_read_and_unknown_keys_are_ignored(read):
    camera, _ = read(SPEC | {"distortion": [0.1, 0, 0, 0, 0.2], "serial": "A12"})
    assert camera.distortion == (0.1, 0, 0, 0, 0.2)


@pytest.mark.parametrize("key", SPEC)
def test_a_missing_key_is_named(read, key):
    with pytest.raises(BonecastError, match=rf"camera\.json lacks {key};"):
        read({name: value for name, value in SPEC.items() if name != key})


@pytest.mark.parametrize(
    "change",
    [{"fps": -1}, {"fps": "30"}, {"fps": math.nan}, {"width": 5000}, {"fx": 10**400}],
    ids=str,
)
def test_a_bad_value_is_named(read, change):
    with pytest.raises(BonecastError, match=rf"camera\.json: .*{next(iter(change))} is"):
        read(SPEC | change)


@given(
    st.sampled_from([*SPEC, "distortion"]),
    st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists),
)
def test_any_value_gives_a_usable_camera_or_one_line(read, key, value):
    try:
        camera, fps = read(SPEC | {key: value})
    except BonecastError as error:
        assert key in str(error) and "\n" not in str(error)
    else:
        assert 0 <= fps < math.inf and camera.fx > 0 and 1 <= camera.width <= 4096

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.units import convert
from bonecast.sources import open_depth
from bonecast.system.errors import BonecastError

TYPES = ["<u2", ">u2", "i4", "f4"]
ROOM = np.linspace(1500, 6000, 32)


@pytest.mark.parametrize(("scale", "fault"), [(0.001, "near"), (0.1, "near"), (10, "far")])
def test_a_recording_in_another_unit_is_refused_until_that_is_given(write_clip, scale, fault):
    clip = write_clip({0: ROOM * scale, 1: 0, 2: ROOM * scale})
    with pytest.raises(BonecastError, match=f"clip.*too {fault}.*`depth_scale`"):
        open_depth(clip)
    assert next(iter(open_depth(clip, depth_scale=0.001 / scale))).depth[0, -1] == 6000


@given(st.integers(0, 65534), st.sampled_from([1e-4, 2.5e-4, 1e-3, 1e-2]), st.sampled_from(TYPES))
def test_every_type_converts_to_the_nearest_millimetre(value, unit, dtype):
    (found,) = convert(np.array([value], dtype), unit)
    wanted = value * unit * 1000
    assert abs(found - wanted) <= 0.501 if wanted < 65534.5 else found == 0


def test_saturated_and_non_finite_values_are_holes():
    assert not convert(np.array([65535], np.uint16), 1e-4).any()
    assert not convert(np.array([np.nan, np.inf, -5]), 1e-3).any()


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param({k: 150 if k < 16 else ROOM for k in range(20)}, id="lens covered at first"),
        pytest.param({0: 0, 1: 0}, id="no readings"),
        pytest.param({0: np.where(np.arange(32) < 6, 3000, 20000)}, id="person in a large hall"),
        pytest.param({0: np.pad([[60000]], ((0, 23), (0, 31)))}, id="one stray pixel"),
    ],
)
def test_odd_recordings_in_millimetres_are_read(write_clip, frames):
    assert [frame.index for frame in open_depth(write_clip(frames))] == list(frames)

import numpy as np
import pytest

from bonecast.errors import BonecastError
from bonecast.sources import open_depth

ROOM = np.linspace(1500, 6000, 32)


@pytest.mark.parametrize(
    ("scale", "message"),
    [(0.001, "metres, multiply by 1000"), (0.1, "centimetres"), (10, "tenths of a millimetre")],
)
def test_a_recording_in_another_unit_is_refused(write_clip, scale, message):
    with pytest.raises(BonecastError, match=f"clip.*{message}"):
        open_depth(write_clip({0: ROOM * scale, 1: 0, 2: ROOM * scale}))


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

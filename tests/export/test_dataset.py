from dataclasses import replace

import numpy as np
import pytest

from bonecast import JOINTS, BonecastError
from bonecast.export import About, to_xarray
from tests.helpers.exercises import squats, track_of

FIRST = track_of(squats(1), person=2)
LATER = replace(FIRST, person=7, frames=FIRST.frames + 150, times=FIRST.times + 5)


def test_everybody_shares_one_even_clock_and_is_nan_while_absent():
    dataset = to_xarray({2: FIRST, 7: LATER})
    assert dataset.position.dims == ("time", "space", "keypoint", "individual")
    assert dataset.confidence.dims == ("time", "keypoint", "individual")
    assert list(dataset.keypoint) == list(JOINTS) and list(dataset.individual) == ["id_2", "id_7"]
    assert [dataset.attrs[k] for k in ("ds_type", "time_unit", "fps")] == ["poses", "seconds", 30]
    np.testing.assert_allclose(dataset.time, np.arange(270) / 30)
    knee = dataset.position.sel(keypoint="left_knee", individual="id_7")
    np.testing.assert_allclose(knee[150:], LATER.joint("left_knee"), atol=1e-6)
    assert knee[:150].isnull().all() and dataset.confidence[120:, :, 0].isnull().all()


def test_stills_are_counted_in_frames():
    dataset = to_xarray(replace(FIRST, about=About(fps=0)))
    assert dataset.attrs["time_unit"] == "frames" and "fps" not in dataset.attrs


@pytest.mark.parametrize(
    ("tracks", "cause"),
    [
        ({}, "no tracks"),
        ([FIRST, FIRST], "share an id"),
        ([FIRST, replace(LATER, space="camera")], "differ in space"),
        ([FIRST, replace(LATER, frames=LATER.frames + 10**9)], "over 3,000,000 skeletons"),
    ],
)
def test_what_is_not_one_recording_is_refused(tracks, cause):
    with pytest.raises(BonecastError, match=cause):
        to_xarray(tracks)

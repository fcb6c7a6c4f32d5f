import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import Camera, DepthFrame
from bonecast.scene.timestamps import TimeCheck, measure_rate, to_seconds
from bonecast.system.errors import BonecastError

COUNT = np.arange(40)


def seconds(timestamps, **stated):
    return to_seconds(timestamps, "a.csv", "mend it", **stated)


@given(
    st.sampled_from([1, 1e3, 1e6, 1e9]),
    st.sampled_from([5, 6, 15, 29.97, 30, 60, 90]),
    st.sampled_from([0, 360.8, 86_400, 1.7e9]),
    st.booleans(),
    st.integers(0, 99),
)
def test_any_unit_is_found_through_jitter_and_dropped_frames(unit, fps, start, is_stated, seed):
    rng = np.random.default_rng(seed)
    times = start + (COUNT + rng.uniform(0, 0.1, 40))[rng.random(40) > 0.1] / fps
    found = seconds(times * unit, fps=fps if is_stated else None)
    np.testing.assert_allclose(found, times, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("timestamps", "stated", "step"),
    [
        (COUNT * 333_333, {}, 1 / 30),
        (2e9 + COUNT * 33_333, {}, 1 / 30),
        (2e9 + COUNT * 33.333, {"fps": 30}, 1 / 30),
        (COUNT, {"fps": 30}, 1 / 30),
        (COUNT, {}, 1),
        (COUNT * 100, {"fps": 30}, 0.1),
        (COUNT * 60, {"fps": 1 / 60}, 60),
        (COUNT * 70, {"fps": 1 / 60}, 70),
        (COUNT * 20, {"fps": 30, "numbers": COUNT * 600}, 20),
        (1.7e9 + COUNT * 600, {}, 600),
        (1.7e12 + COUNT * 3_000_000, {"fps": 30}, 3000),
    ],
    ids=[
        "100 ns",
        "microseconds that look like a date",
        "milliseconds that look like a date",
        "frame numbers",
        "one a second",
        "slower than stated",
        "a stated time-lapse",
        "a late time-lapse",
        "frames left out",
        "a dated time-lapse",
        "a dated time-lapse in milliseconds",
    ],
)
def test_the_step_in_seconds(timestamps, stated, step):
    np.testing.assert_allclose(np.diff(seconds(timestamps, **stated)), step, rtol=1e-4)


@pytest.mark.parametrize(
    ("timestamps", "fps", "cause"),
    [
        (COUNT * 0, 30, "39 of 40 frames have the same time"),
        (COUNT // 30, None, "38 of 40 frames have the same time"),
        (COUNT * 3.33, 30, "3.33 apart, and no single unit makes that the stated 30"),
        (COUNT / 30 / 86_400, None, "no single unit makes that a camera's rate"),
        (1.7e9 + COUNT * 60, None, "no single unit"),
    ],
    ids=["stuck", "whole seconds", "centiseconds", "days", "minutes or milliseconds"],
)
def test_times_that_no_camera_gives_are_refused(timestamps, fps, cause):
    with pytest.raises(BonecastError, match=rf"^a\.csv: .*{cause}.*; mend it$"):
        seconds(timestamps, fps=fps)


def test_one_repeat_and_one_frame_are_accepted():
    times = np.insert(COUNT / 30, 5, 5 / 30)
    np.testing.assert_array_equal(seconds(times), times)
    assert seconds([1.7e12]).tolist() == [1.7e9] and seconds([]).size == 0


def test_the_rate_ignores_gaps_and_a_coarse_clock():
    assert measure_rate([0, 0.1, 0.2, 5, 5.1]) == 10
    assert measure_rate(np.floor(np.arange(301) / 30 * 64) / 64) == 30
    assert measure_rate([3]) == 0


def stream(times, indices=None, rig=False):
    check, camera = TimeCheck(), Camera(width=2, height=2, fx=2, fy=2, cx=0.5, cy=0.5)
    for time, index in zip(times, indices or [None] * len(times), strict=True):
        frame = DepthFrame(np.zeros((2, 2)), camera, float(time), index)
        check.add([None, frame] if rig else frame)


@pytest.mark.parametrize("rig", [False, True])
@pytest.mark.parametrize(
    ("times", "message"),
    [
        (360815 + np.arange(4) * 33.3, "dividing by 1000;"),
        (1.7e12 + np.arange(4) * 11.1, "dividing by 1000;"),
        (np.arange(4) * 33333, "dividing by 1000000;"),
        (1.7e18 + np.arange(4) * 3.3e7, "dividing by 1000000000;"),
        (np.arange(4) / 30_000, "too fast"),
        (np.arange(100) // 30, "30 frames in a row have the same time"),
    ],
)
def test_a_stream_that_is_not_in_seconds_is_refused(times, message, rig):
    with pytest.raises(BonecastError, match=message):
        stream(times, rig=rig)


def test_pauses_repeats_and_time_lapses_are_streams_in_seconds():
    stream([0, 60, 60.03, 60.03, 60.07, 100, 200, 300, 400])
    stream([0] * 50)
    stream(1.7e9 + np.arange(9) * 60)
    stream(np.arange(9) * 10, list(range(0, 2700, 300)))

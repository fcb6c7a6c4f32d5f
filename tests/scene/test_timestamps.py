import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.timestamps import measure_rate, to_seconds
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

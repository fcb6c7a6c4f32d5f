"""Camera timestamps made steady."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.sources.live.feed import SteadyClock


def times_of(timestamps, arrivals, period=np.inf):
    clock = SteadyClock()
    return np.array(
        [clock.time(*frame, 30, period) for frame in zip(timestamps, arrivals, strict=True)]
    )


@given(
    start=st.floats(0, 71),
    frames=st.lists(st.tuples(st.floats(0.01, 300), st.floats(0, 0.9)), min_size=1),
)
def test_wraps_are_removed_exactly_whatever_the_gaps_and_latencies(start, frames):
    steps, latencies = np.transpose([(0, 0), *frames])
    true = start + steps.cumsum()
    times = times_of(true % 71.6, 1000 + true + latencies, 71.6)
    np.testing.assert_allclose(times, true, atol=1e-6)


@given(
    frames=st.lists(st.tuples(st.floats(0, 1e9), st.floats(0, 2)), min_size=2),
    period=st.sampled_from([np.inf, 71.6]),
)
def test_time_never_falls_or_runs_away_whatever_the_timestamps(frames, period):
    timestamps, delays = np.transpose(frames)
    times = times_of(timestamps, delays.cumsum(), period)
    assert (np.diff(times) >= 0).all()
    assert times[-1] - times[0] <= delays[1:].sum() + 1.001 * len(frames)


def test_a_stale_frame_after_the_host_paused_loses_no_time():
    timestamps = [0, 0.1, 10, 10.1]
    assert times_of(timestamps, [0, 9.99, 10, 10.1]).tolist() == timestamps


def test_a_clock_that_stands_still_is_replaced_by_the_hosts():
    true = np.arange(300) / 30
    jitter = np.random.default_rng(0).uniform(0, 0.01, 300)
    assert times_of(np.zeros(300), true + jitter) == pytest.approx(true)

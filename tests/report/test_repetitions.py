import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.report.repetitions import find_repetitions


def waves(count, fps=30):
    """From 0 to 1 and back in two seconds, so many times."""
    times = np.arange(round(2 * count * fps) + 1) / fps
    return times, np.sin(np.pi / 2 * times) ** 2


@given(st.integers(1, 12), st.sampled_from([10, 30, 90]), st.sampled_from([-60, 50, 120]))
def test_noisy_repetitions_are_counted_and_timed(count, fps, size):
    times, wave = waves(count, fps)
    noise = np.random.default_rng(count).uniform(-2, 2, len(times))
    found, _, is_under_way = find_repetitions(times, size * wave + noise, 25)
    assert [one.turn for one in found] == pytest.approx(np.arange(count) * 2 + 1, abs=0.2)
    assert [one.peak for one in found] == pytest.approx([size] * count, abs=2)
    assert all(1.1 < one.duration <= 2 for one in found) and not is_under_way


def test_half_a_repetition_is_told_apart():
    times, wave = waves(2.5)
    found, _, is_under_way = find_repetitions(times, 90 * wave, 25)
    assert (len(found), is_under_way) == (2, True)


def test_a_seated_knee_counts_from_bent():
    times, wave = waves(5)
    found = find_repetitions(times, 90 - 85 * wave, 25, rest=180).repetitions
    assert [one.peak for one in found] == pytest.approx([5] * 5)


def test_each_way_of_a_twist_counts():
    times = np.arange(241) / 30
    found = find_repetitions(times, 40 * np.sin(np.pi / 2 * times), 20).repetitions
    assert [one.peak for one in found] == pytest.approx([40, -40] * 2)


def test_drift_is_no_repetition_and_no_part_of_one():
    times = np.arange(600) / 30
    assert not find_repetitions(times, 40 * np.sin(np.pi / 20 * times), 25).repetitions
    lunge = np.interp(times, (0, 15, 15.5, 16, 16.5), (0, 20, 60, 60, 5))
    (one,) = find_repetitions(times, lunge, 25).repetitions
    assert (one.start, one.end) == pytest.approx((15, 16.5), abs=1.1)


def test_a_deep_exercise_does_not_hide_a_shallow_one_after_it():
    times, wave = waves(25)
    sizes = np.select([times < 10, times > 30], [140, 40])
    assert len(find_repetitions(times, sizes * wave, 25).repetitions) == 15


def test_a_small_sway_and_a_repetition_in_a_gap_are_not_counted():
    times, wave = waves(3)
    assert find_repetitions(times, 20 * wave, 25) == ([], [], False)
    hidden = np.where(abs(times - 3) < 0.4, np.nan, 90 * wave)
    assert [one.turn for one in find_repetitions(times, hidden, 25)[0]] == [1, 5]

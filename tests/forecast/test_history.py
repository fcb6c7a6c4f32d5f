"""Forecasts that draw on what the person did before."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bonecast import Predictor
from bonecast.forecast.forecaster import shipped_forecaster
from bonecast.forecast.history import History
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import MIRROR
from tests.helpers.walkers import STANDING, exercising

PERIOD = 2.0


def routine(time):
    """To and fro with sudden turns, which the last second does not announce."""
    return exercising(2 * abs(time % PERIOD - PERIOD / 2))


def history_of(pose_at, end, fps=30, forecaster=None):
    history = History((0.0,), (pose_at(0.0),), forecaster)
    for frame in range(1, round(end * fps) + 1):
        history = history.after(pose_at(frame / fps), frame / fps)
    return history


def gain(pose_at, end, fps=30):
    """The error over the next period, as a share of that without memory."""
    errors = []
    for forecaster in (None, replace(shipped_forecaster(), gate=None)):
        history, error = history_of(pose_at, end, fps, forecaster), 0
        for time in end + np.arange(1, PERIOD * fps) / fps:
            history = history.after(pose_at(time), time)
            error += np.nanmean(np.linalg.norm(history.predict(0.3) - pose_at(time + 0.3), axis=1))
        errors.append(error)
    return errors[0] / errors[1]


@pytest.mark.parametrize("fps", [10, 30, 50])
def test_a_repeated_movement_is_foreseen_at_any_rate(fps):
    assert gain(routine, 8, fps) < 0.5


def test_it_is_known_again_elsewhere_and_in_mirror_image():
    def pose_at(time):
        if time < 6:
            return routine(time)
        return (routine(time)[MIRROR] * (-1, 1, 1)) @ matrix_about(Y, 50).T + 1

    assert gain(pose_at, 7) < 0.75


def test_joints_that_a_tracker_lacks_do_not_stop_it():
    lacking = np.where(np.isin(np.arange(20), [7, 11, 15, 19])[:, None], np.nan, 0)
    assert gain(lambda time: routine(time) + lacking, 8) < 0.6


def test_it_works_far_from_the_origin():
    near, far = (history_of(lambda t, s=s: routine(t) + s, 3.5).predict(0.3) - s for s in (0, 5e6))
    np.testing.assert_allclose(far, near, atol=1e-3)


@pytest.mark.parametrize(("rest", "is_remembered"), [(22, True), (33, False)])
def test_it_lasts_half_a_minute(rest, is_remembered):
    def after(first):
        return history_of(
            lambda t: first(t) if t < 4 else STANDING if t < 4 + rest else routine(t - rest),
            rest + 4.9,
            fps=10,
        ).predict(0.3)

    assert (np.abs(after(routine) - after(lambda _: STANDING)).max() > 1e-4) == is_remembered


def test_a_forecast_depends_on_neither_earlier_questions_nor_later_frames():
    times = np.random.default_rng(0).uniform(0.01, 0.09, 90).cumsum()
    asked, unasked, answers, snapshots = Predictor(), Predictor(), [], [None]
    for time in times:
        asked.update(STANDING + 1, time)
        asked.predict(0.3)
        asked.update(routine(time), time)
        answers.append(asked.predict(0.3))
        snapshots.append(unasked.advance(snapshots[-1], routine(time), time))
    np.testing.assert_array_equal([s.predict(0.3) for s in snapshots[:0:-1]][::-1], answers)


def test_a_leap_in_the_past_does_not_throw_the_body():
    history = history_of(lambda time: routine(time) + (100 if time > 2.5 else 0), 4)
    for time in 4 + np.arange(1, 30) / 30:
        history = history.after(routine(time) + 100, time)
        assert np.abs(history.predict(0.3) - routine(time + 0.3) - 100).max() < 0.5


def test_memory_stops_growing():
    history, sizes = history_of(routine, 1), []
    history.predict(0.2)
    tracemalloc.start()
    for frame in range(11, 1201):
        history = history.after(STANDING.copy(), frame / 10)
        if frame % 400 == 0:
            history.predict(0.2)
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] < 1.1 * sizes[0] < 2e6

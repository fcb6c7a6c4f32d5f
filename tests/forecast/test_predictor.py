"""What every method promises, and each classic filter's own rule."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError, Predictor
from bonecast.forecast.predictor import METHODS
from bonecast.kinematics import REST_POSE, as_kinect
from tests.helpers import poses
from tests.helpers.walkers import STANDING, exercising

CLASSIC = [method for method in METHODS if method not in ("learned", "still")]
VELOCITY = np.array([0.6, 0.0, -0.3])


def fed(predictor, times, pose_at=exercising):
    for time in times:
        predictor.update(pose_at(time), time=time)
    return predictor


@given(
    st.lists(st.floats(0.002, 3), min_size=1, max_size=12), st.floats(0.5, 60), st.integers(0, 99)
)
def test_ewma_follows_its_formula_at_any_rate(steps, decay, seed):
    poses = np.random.default_rng(seed).normal(size=(len(steps) + 1, 2, 3))
    predictor, velocity, time = Predictor("ewma", decay=decay), np.zeros((2, 3)), 5.0
    predictor.update(poses[0], time)
    assert not predictor.velocities.any()
    for step, before, now in zip(steps, poses, poses[1:], strict=False):
        time += step
        predictor.update(now, time)
        kept = math.exp(-decay * step)
        velocity = kept * velocity + (1 - kept) * (now - before) / step
    np.testing.assert_allclose(predictor.predict(0.3), poses[-1] + 0.3 * velocity, atol=1e-7)


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_velocity_halves_in_a_half_life_whatever_the_rate(fps):
    predictor = Predictor("ewma", half_life=0.2)
    fed(predictor, np.arange(5 * fps + 1) / fps, lambda time: [[time, 0, 0]])
    fed(predictor, 5 + np.arange(1, fps // 5 + 1) / fps, lambda _: [[5, 0, 0]])
    assert predictor.velocities[0, 0] == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize("fps", [10, 30, 120])
@pytest.mark.parametrize("method", ["learned", *CLASSIC])
def test_even_motion_gives_its_velocity_and_is_carried_on(method, fps):
    times = np.arange(2 * fps + 1) / fps
    predictor = fed(Predictor(method), times, lambda time: STANDING + VELOCITY * time)
    np.testing.assert_allclose(predictor.velocities, np.tile(VELOCITY, (20, 1)), atol=0.01)
    errors = np.linalg.norm(predictor.predict(0.2) - (STANDING + VELOCITY * 2.2), axis=1)
    assert errors.mean() < 0.5 * np.linalg.norm(VELOCITY * 0.2)


def test_damped_motion_ends_one_fade_further_on():
    predictor = fed(Predictor("damped", fade=0.1), np.arange(31) / 30, lambda time: [[time, 0, 0]])
    assert predictor.predict(5)[0, 0] == pytest.approx(1.1)


def test_holt_is_the_kinect_filter_at_30_fps():
    values = np.cumsum(np.random.default_rng(0).normal(0, 0.025, 40))
    predictor = Predictor("holt", smoothing=0.5, correction=0.3, max_deviation=9)
    level, trend = values[0], 0.0
    for frame, value in enumerate(values):
        predictor.update([[value, 0, 0]], frame / 30)
        share = min(abs(value - level) / 0.03, 1)
        new = 0.5 * (value * share + level * (1 - share)) + 0.5 * (level + trend)
        level, trend = new, 0.3 * (new - level) + 0.7 * trend
    assert predictor.predict(2 / 30)[0, 0] == pytest.approx(level + 2 * trend)


def test_kalman_matches_the_matrix_form():
    rng = np.random.default_rng(1)
    predictor, time = Predictor("kalman", noise=0.02, agility=2), 0.0
    predictor.update([[0, 0, 0]], time)
    state, spread = np.zeros(2), np.diag([0.02**2, 1])
    for step, value in zip(rng.uniform(0.01, 0.1, 20), rng.normal(0, 0.1, 20), strict=True):
        predictor.update([[value, 0, 0]], time := time + step)
        move = np.array([[1, step], [0, 1]])
        drift = 4 * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        state, spread = move @ state, move @ spread @ move.T + drift
        gain = spread[0] / (spread[0, 0] + 0.02**2)
        state, spread = state + gain * (value - state[0]), spread - np.outer(gain, spread[0])
    assert predictor.predict(0.1)[0, 0] == pytest.approx(state @ [1, 0.1])


def test_one_euro_is_steady_at_rest_and_prompt_in_motion():
    noise = np.random.default_rng(2).normal(0, 0.003, (60, 200, 3))
    resting = fed(Predictor("one_euro"), np.arange(60) / 30, lambda time: noise[round(30 * time)])
    assert resting.predict(0).std() < 0.7 * 0.003
    moving = fed(Predictor("one_euro"), np.arange(31) / 30, lambda time: [[2 * time, 0, 0]])
    assert 2 - moving.predict(0)[0, 0] < 0.2 * 2 / 30


@pytest.mark.parametrize("method", METHODS)
def test_a_repeated_time_replaces_the_observation(method):
    times = np.arange(12) / 30
    plain, repeated = fed(Predictor(method), times), Predictor(method)
    for time in times:
        repeated.update(STANDING + 1, time)
        repeated.update(exercising(time), time)
    np.testing.assert_allclose(repeated.predict(0.2), plain.predict(0.2))


@pytest.mark.parametrize("method", METHODS)
def test_bad_frames_leave_no_trace(method):
    predictor, broken = Predictor(method), exercising(0.5)
    broken[3], broken[7, 1], broken[9] = np.nan, np.inf, 1e300
    fed(predictor, np.arange(15) / 30)
    for pose, time in ((broken, 0.5), (broken * np.nan, 0.55), (STANDING + 2, 1e4)):
        predictor.update(pose, time)
        assert np.abs(predictor.predict(1)).max() < 10
        assert np.isfinite(predictor.velocities).all()
    later = 2e4 + np.arange(30) / 30
    np.testing.assert_allclose(
        fed(predictor, later).predict(0.2), fed(Predictor(method), later).predict(0.2), atol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_only_a_joint_that_was_never_seen_is_unknown(method):
    lacking = np.where(np.isin(np.arange(20), [0, 7])[:, None], np.nan, 0)
    predictor = fed(Predictor(method), np.arange(9) / 30, lambda time: exercising(time) + lacking)
    np.testing.assert_array_equal(np.isnan(predictor.predict(0.2)), np.isnan(lacking + STANDING))
    assert np.isfinite(fed(predictor, [0.3]).predict(0.2)).all()


@pytest.mark.parametrize("method", METHODS)
def test_time_that_runs_backwards_is_refused_and_changes_nothing(method):
    predictor = fed(Predictor(method), [0, 0.1, 0.2])
    before = predictor.predict(0.2)
    with pytest.raises(BonecastError, match="backwards"):
        predictor.update(STANDING, time=0.1)
    np.testing.assert_array_equal(predictor.predict(0.2), before)
    predictor.reset()
    np.testing.assert_allclose(fed(predictor, [0.0]).predict(0.5), exercising(0))


@pytest.mark.parametrize("method", METHODS)
def test_arrays_are_not_shared_with_the_caller(method):
    predictor, pose = Predictor(method), STANDING.copy()
    predictor.update(pose, 0)
    pose[:] = predictor.predict(0)[:] = predictor.velocities[:] = 9
    np.testing.assert_allclose(predictor.predict(0.1), STANDING)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Predictor("magic"), "one of learned, ewma"),
        (lambda: Predictor(decay=3), "method='ewma'"),
        (lambda: Predictor("ewma", decay=-1), "`decay` is -1"),
        (lambda: Predictor("ewma", decay=math.nan), "`decay` is nan"),
        (lambda: Predictor("ewma", decay=1, half_life=1), "one of them"),
        (lambda: Predictor("kalman", decay=1), "`noise` or `agility`"),
        (lambda: Predictor("ewma", model="x.npz"), "no `model`"),
        (lambda: Predictor().predict(0.1), "update"),
        (lambda: Predictor().update(STANDING[:15], 0), "classic method"),
        (lambda: Predictor().update(STANDING * 1000, 0), "give metres"),
        (lambda: Predictor().update(STANDING.T, 0), "shape"),
        (lambda: Predictor().update("pose", 0), "not an array"),
        (lambda: Predictor().update(STANDING, math.nan), "finite"),
        (lambda: fed(Predictor(), [0]).predict(200), "seconds from 0 to 5"),
        (lambda: fed(Predictor(), [0]).predict(-0.1), "seconds from 0 to 5"),
        (lambda: fed(Predictor("ewma"), [0]).update(STANDING[:3], 1), "3 joints after 20"),
        (lambda: fed(Predictor("ewma"), [0]).forecast(0.1), "learned"),
    ],
)
def test_misuse_names_its_fix(act, message):
    with pytest.raises(BonecastError, match=message):
        act()


@pytest.mark.parametrize("signs", [(1, -1, -1), (1, -1, 1)], ids=["right-handed", "left-handed"])
def test_y_up_gives_the_same_forecast_in_its_own_axes(signs):
    times = np.arange(20) / 30
    usual = fed(Predictor(), times)
    turned = fed(Predictor(), times, lambda time: exercising(time) * signs)
    np.testing.assert_array_equal(turned.velocities, usual.velocities * signs)
    np.testing.assert_array_equal(turned.predict(0.2), usual.predict(0.2) * signs)
    covariances = usual.forecast(0.2).covariances * np.outer(signs, signs)
    np.testing.assert_array_equal(turned.forecast(0.2).covariances, covariances)


def test_a_joint_given_as_zeros_is_missing():
    def losing(value):
        return lambda time: np.where((np.arange(20)[:, None] == 7) & (time == 0.3), value, STANDING)

    zeros, nans = (fed(Predictor(), [0.1, 0.2, 0.3, 0.4], losing(value)) for value in (0, np.nan))
    np.testing.assert_array_equal(zeros.predict(0.2), nans.predict(0.2))
    assert np.abs(zeros.velocities).max() < 1e-9


@pytest.mark.parametrize("layout", ["v1", "v2", "azure"])
def test_a_kinects_joint_order_is_refused(layout):
    with pytest.raises(BonecastError, match=rf"from_kinect\(positions, '{layout}'\)"):
        Predictor().update(as_kinect(poses.pose(STANDING), layout).positions, 0.0)


def test_a_walker_walks_on_beyond_a_second_and_does_not_rise():
    predictor, pose = Predictor(), REST_POSE * (1, -1, -1)
    for time in np.arange(46) / 30:
        predictor.update(pose + np.array([0, 0, -1.2 * time]), time)
    start, one, two = (predictor.predict(seconds)[0] for seconds in (0, 1, 2))
    assert (two - one)[2] < 0.7 * (one - start)[2] < 0
    assert abs(two - one)[1] < 0.03
    spreads = [np.diag(predictor.forecast(seconds).covariances[0]) for seconds in (1, 2)]
    assert (spreads[1] / spreads[0])[2] > 2 * (spreads[1] / spreads[0])[1]

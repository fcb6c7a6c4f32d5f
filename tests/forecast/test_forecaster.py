"""The shipped forecaster, its distribution and its file."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BONES, BonecastError, Predictor
from bonecast.evaluation.forecasts import mean_errors
from bonecast.forecast.features import LAGS, extract_features
from bonecast.forecast.forecaster import SHIPPED
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.track import Track
from bonecast.system.files import read_arrays, write_arrays
from tests.helpers.walkers import STANDING, exercising, joints


def watched(pose_at=exercising, fps=30, **options):
    predictor = Predictor(**options)
    for frame in range(round(1.5 * fps) + 1):
        predictor.update(pose_at(frame / fps), frame / fps)
    return predictor


def shares(streams, horizons):
    learned, still = (mean_errors(Predictor(m), streams, horizons) for m in ("learned", "still"))
    return learned / still


def test_features_match_a_plain_reference():
    window = np.array([exercising(1 - lag / 30) for lag in LAGS]) @ matrix_about(Y, 40).T
    features = extract_features(
        window[None].astype(np.float32), np.array([1 / 30]), np.array([1.0])
    )
    left = window[:3, joints("left_hip", "left_shoulder")].sum(axis=(0, 1))
    left -= window[:3, joints("right_hip", "right_shoulder")].sum(axis=(0, 1))
    turn = features.rotations[0]
    np.testing.assert_allclose(turn @ left, [np.hypot(left[0], left[2]), left[1], 0], atol=1e-5)
    edges = np.array([0, 1, 2, 4, 7, 15, 30])
    poses = window[np.searchsorted(LAGS, edges)] @ turn.T
    velocities = -np.diff(poses, axis=0) * 30 / np.diff(edges)[:, None, None]
    np.testing.assert_allclose(features.spans[0], velocities.swapaxes(0, 1), atol=1e-4)


@pytest.mark.parametrize("fps", [10, 24, 30, 60, 120])
def test_it_beats_standing_still_at_any_rate(fps):
    times = np.arange(3 * fps) / fps
    stream = Track.from_positions(times, np.array([exercising(time) for time in times]))
    assert (shares([stream], (0.05, 0.1, 0.25)) < 0.6).all()


def test_a_statue_stays_put():
    np.testing.assert_allclose(watched(lambda _: STANDING).predict(1), STANDING, atol=1e-9)


@given(st.floats(0, 360), st.floats(-50, 50))
def test_it_is_the_same_wherever_the_person_stands_and_faces(degrees, shift):
    turn = matrix_about(Y, degrees)
    moved = watched(lambda time: exercising(time) @ turn.T + shift, fps=10).forecast(0.3)
    plain = watched(fps=10).forecast(0.3)
    np.testing.assert_allclose(moved.positions, plain.positions @ turn.T + shift, atol=1e-4)
    np.testing.assert_allclose(moved.covariances, turn @ plain.covariances @ turn.T, atol=1e-5)


def test_horizons_join_up_and_fade_to_a_sane_body():
    predictor = watched(lambda time: exercising(time) + np.array([time, 0, 0]))
    path = np.array([predictor.predict(seconds) for seconds in np.linspace(0, 5, 501)])
    np.testing.assert_allclose(path[0], exercising(1.5) + np.array([1.5, 0, 0]))
    steps = np.linalg.norm(np.diff(path, axis=0), axis=2)
    assert steps.max() < 0.04
    assert steps[-1].max() < steps[100].max() / 2  # a walker goes on, but ever more slowly
    parents, children = np.array(BONES).T
    lengths = np.linalg.norm(path[:, children] - path[:, parents], axis=2)
    assert np.abs(lengths - lengths[0]).max() < 0.15


def test_uncertainty_grows_with_the_horizon_and_with_noise():
    def size(predictor, seconds):
        return np.linalg.eigvalsh(predictor.forecast(seconds).covariances).mean()

    clean, rng = watched(), np.random.default_rng(0)
    sizes = [size(clean, seconds) for seconds in (0, 0.1, 0.3, 1, 5)]
    assert sizes[0] > 0 and sizes == sorted(sizes)
    noisy = watched(lambda time: exercising(time) + rng.normal(0, 0.02, (20, 3)))
    assert size(noisy, 0.1) > 2 * sizes[1]


def test_samples_have_the_covariances_and_keep_joints_together():
    forecast = watched(lambda time: exercising(time) @ matrix_about(Y, 70).T).forecast(0.25)
    samples = forecast.sample(20_000, seed=0)
    errors = samples - forecast.positions
    measured = np.einsum("nja,njb->jab", errors, errors) / len(errors)
    scale = np.trace(forecast.covariances, axis1=1, axis2=2)[:, None, None]
    np.testing.assert_allclose(measured / scale, forecast.covariances / scale, atol=0.03)
    assert forecast.contains(samples).mean() == pytest.approx(0.9, abs=0.01)
    wrist, hand, foot = joints("left_wrist", "left_hand", "right_foot")
    for axis in range(3):
        together = np.corrcoef(errors[:, [wrist, hand, foot], axis].T)[0]
        assert together[1] > 0.7 and abs(together[2]) < 0.4
    np.testing.assert_array_equal(forecast.sample(2, seed=5), forecast.sample(2, seed=5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bonecast_forecaster": np.array(3)}, "format 3"),
        ({"gate_mix": np.zeros(3, np.float16)}, "gate_mix is missing or malformed"),
        ({"bonecast_forecaster": np.array("one")}, "not a Bonecast forecaster"),
        ({"mix": np.zeros((3, 3), np.float16)}, "mix is missing or malformed"),
        ({"mix": np.full((2, 65, 64), np.nan, np.float16)}, "mix is missing or malformed"),
        ({"recipe": np.array("{")}, "recipe"),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, change, message):
    write_arrays(tmp_path / "f.npz", read_arrays(SHIPPED, fix="") | change)
    with pytest.raises(BonecastError, match=message):
        Predictor(model=tmp_path / "f.npz")


def test_another_file_is_used(tmp_path):
    arrays = read_arrays(SHIPPED, fix="")
    write_arrays(tmp_path / "f.npz", arrays | {n: arrays[n] * 0 for n in ("guesses", "gate_out")})
    np.testing.assert_allclose(watched(model=tmp_path / "f.npz").predict(0.3), exercising(1.5))


def test_predicting_needs_no_training_code():
    script = (
        "import sys, numpy, bonecast; bonecast.Tracker; p = bonecast.Predictor();"
        "p.update(numpy.ones((20, 3)), 0); p.predict(0.1);"
        "print([m for m in ('torch', 'bonecast.train') if m in sys.modules])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "[]", result.stderr

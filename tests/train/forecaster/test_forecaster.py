"""The forecaster's examples and training."""

from dataclasses import replace

import numpy as np
import pytest

from bonecast import Predictor
from bonecast.evaluation.forecasts import mean_errors
from bonecast.forecast.features import KNOTS, LAGS, extract_features
from bonecast.forecast.forecaster import Forecaster, shipped_forecaster
from bonecast.forecast.gate import correct
from bonecast.forecast.history import History
from bonecast.kinematics import armature
from bonecast.nn.layers import pack_dense
from bonecast.scene.track import Track
from bonecast.train.forecaster import examples
from bonecast.train.forecaster.examples import ExampleMaker, examples_at, unbroken_runs
from bonecast.train.forecaster.gate_examples import gate_examples_at
from tests.helpers.puppets import puppet, puppet_bvh
from tests.helpers.walkers import STANDING, exercising

TIMES = np.arange(120) / 30
EXERCISE = np.array([exercising(time) for time in TIMES], np.float32)


def test_runs_are_cut_at_gaps_and_brought_to_30_fps():
    times = np.r_[np.arange(0, 1.01, 0.01), np.arange(2, 4.01, 0.1)]
    poses = STANDING + times[:, None, None]
    poses[-4, 5] = np.nan
    first, second = unbroken_runs(Track.from_positions(times, poses))
    np.testing.assert_allclose(first[:, 0, 0], np.arange(31) / 30, atol=1e-3)
    assert (len(second), second[0, 0, 0]) == (49, 2)


@pytest.mark.parametrize(("frame", "stride"), [(6, 1), (60, 1), (60, 3)])
def test_an_example_shows_what_a_live_predictor_sees(frame, stride):
    kept = slice(0, frame + 1, stride)
    window = History(tuple(TIMES[kept]), tuple(EXERCISE[kept])).window(list(LAGS / 30))
    live = extract_features(
        window[None].astype(np.float32), np.array([stride / 30]), TIMES[[frame]]
    )
    example = examples_at(EXERCISE, np.array([frame]), stride)
    np.testing.assert_allclose(example.body, live.body, atol=1e-3)
    happened = (EXERCISE[frame + KNOTS] - EXERCISE[frame]) @ live.rotations[0].T
    np.testing.assert_allclose(example.moves[0], happened.swapaxes(0, 1), atol=1e-5)


def test_nothing_is_learned_beyond_the_end():
    weights = examples_at(EXERCISE, np.array([len(EXERCISE) - 7])).weights[0]
    np.testing.assert_array_equal(weights > 0, KNOTS <= 6)


def test_examples_depend_on_the_seed_alone():
    one, same, other = (
        ExampleMaker([EXERCISE], [EXERCISE[:21]], s, 0.3).draw(900) for s in (1, 1, 2)
    )
    assert all(np.isfinite(column).all() and len(column) == 900 for column in one)
    np.testing.assert_array_equal(one.body, same.body)
    assert not np.array_equal(one.body, other.body)


def test_training_needs_motion(tmp_path, command, monkeypatch):
    monkeypatch.setattr("bonecast.train.training.find_spec", lambda _: True)
    np.save(tmp_path / "short.npy", EXERCISE[:5])
    result = command("train-forecaster", tmp_path / "short.npy", "-o", tmp_path / "f.npz")
    assert result.code == 1 and "no motion to learn from" in result.err


@pytest.mark.training
def test_the_kernel_matches_pytorch():
    import torch

    from bonecast.train.forecaster.network import ForecastNetwork

    forecaster, network = shipped_forecaster(), ForecastNetwork()
    forecaster = replace(forecaster, networks=forecaster.networks[:1] * 2)
    for layer, array in zip(network.layers.values(), forecaster.networks[0], strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(array[:-1].T), torch.tensor(array[-1])
    features = extract_features(EXERCISE[None, 60 - LAGS], np.array([1 / 30]), np.array([2.0]))
    with torch.no_grad():
        moves, log_deviations, stretches = network(*map(torch.from_numpy, features[:4]))
    stretches = stretches.abs() * moves.sign()  # a covariance is the same for either sign
    for got, wanted in zip(
        forecaster(features), (moves, log_deviations.exp(), stretches), strict=True
    ):
        np.testing.assert_allclose(got, wanted.numpy().swapaxes(1, 2), atol=1e-5)


def corrected(example):
    """The kernel's moves, deviations and stretches, for an example of all the joints."""
    inputs, gate = np.pad(example.inputs, ((0, 4), (0, 0))), shipped_forecaster().gate
    output = np.ascontiguousarray(example.forecasts.transpose(1, 2, 0, 3), float)
    correct(*map(pack_dense, gate), inputs, example.errors, example.offsets, *output)
    return output


def test_a_gate_example_shows_what_a_live_predictor_sees():
    forecaster, history = shipped_forecaster(), History((0.0,), (EXERCISE[0],))
    for time, pose in zip(TIMES[1:81], EXERCISE[1:81], strict=True):
        history = history.after(pose, time)
    example = gate_examples_at(forecaster, EXERCISE, np.array([80]), np.arange(20)[None])
    output = corrected(example)
    error = history.predict(0.3) - EXERCISE[89]
    np.testing.assert_allclose(
        np.linalg.norm(output[0, 3] - example.moves[:, 3], axis=1),
        np.linalg.norm(error, axis=1),
        atol=1e-4,
    )


@pytest.mark.training
def test_the_gate_kernel_matches_pytorch():
    import torch

    from bonecast.train.forecaster.network import GateNetwork

    forecaster, network = shipped_forecaster(), GateNetwork()
    for layer, array in zip(network.layers.values(), forecaster.gate, strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(array[:-1].T), torch.tensor(array[-1])
    example = gate_examples_at(forecaster, EXERCISE, np.array([80]), np.arange(20)[None])
    with torch.no_grad():
        moves, log_deviations, stretches = network(*map(torch.from_numpy, example[:4]))
    output = corrected(example)
    for got, wanted in zip(output, (moves, log_deviations.exp(), stretches), strict=True):
        np.testing.assert_allclose(got, wanted.numpy().swapaxes(1, 2), atol=1e-5)


@pytest.mark.training
def test_the_command_learns_and_repeats_itself(tmp_path, command):
    np.save(tmp_path / "in.npy", EXERCISE)
    for name, steps in (("f", 20), ("one", 1), ("same", 1)):
        options = ("--steps", steps, "--gate-steps", 2, "-o", tmp_path / f"{name}.npz")
        assert command("train-forecaster", tmp_path / "in.npy", *options).code == 0
    assert (tmp_path / "one.npz").read_bytes() == (tmp_path / "same.npz").read_bytes()
    streams = [Track.from_positions(TIMES, EXERCISE)]
    learned = mean_errors(Predictor(model=tmp_path / "f.npz"), streams, [0.1])
    assert learned < 0.8 * mean_errors(Predictor("still"), streams, [0.1])


@pytest.mark.training
def test_a_gate_is_learned_for_networks_that_are_kept(tmp_path, command):
    old, new = tmp_path / "old.npz", tmp_path / "new.npz"
    replace(shipped_forecaster(), gate=None).save(old)
    np.save(tmp_path / "in.npy", EXERCISE)
    options = ("--networks", old, "--gate-steps", 40, "-o", new)
    assert command("train-forecaster", tmp_path / "in.npy", *options).code == 0
    np.testing.assert_array_equal(*(Forecaster.load(f).networks[1].mix for f in (old, new)))
    streams = [Track.from_positions(TIMES, EXERCISE)]
    before, after = (mean_errors(Predictor(model=f), streams, [0.3]) for f in (old, new))
    assert after < 0.9 * before


def test_rendering_needs_motion_capture(tmp_path, command):
    result = command("train-forecaster", "--rendered", 10, "-o", tmp_path / "f.npz")
    assert result.code == 1 and "give --mocap too" in result.err


def test_rendered_video_is_tracked_up_to_the_frames_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "load_bodies", lambda *_: puppet())
    (tmp_path / "a.bvh").write_text(puppet_bvh(np.zeros((25, len(armature.SEGMENTS), 3))))
    runs = examples.tracked_renderings([tmp_path / "a.bvh"] * 3, 54, 0, lambda *_: None)
    assert len(runs) == 2 and 44 <= sum(map(len, runs)) <= 54
    np.testing.assert_allclose(runs[0][-1, 0, 2], 3, atol=0.3)

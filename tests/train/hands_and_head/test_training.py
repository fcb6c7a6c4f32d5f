import numpy as np
import pytest

from bonecast.detection.hands_and_head.network import CLOSED, HIDDEN, OPEN, forward, load_networks
from bonecast.detection.hands_and_head.patches import COLUMNS, ROWS
from bonecast.nn.layers import pack_dense
from bonecast.train.hands_and_head.examples import render_examples
from bonecast.train.synth import assets
from bonecast.train.synth.hands import hand_mesh
from tests.helpers.puppets import puppet_assets


def quiet(*_):
    pass


@pytest.fixture(scope="module")
def examples():
    return render_examples(puppet_assets(), 8, 0, quiet)


@pytest.mark.parametrize("seed", range(5))
def test_a_fist_is_shorter_and_thicker_than_an_open_hand(seed):
    flat, fist = (
        hand_mesh(np.random.default_rng(seed), closed).vertices for closed in (False, True)
    )
    assert 0.15 < flat[:, 0].max() < 0.21
    assert 0.09 < fist[:, 0].max() < 0.14
    assert fist[:, 1].min() < -0.04  # on the palm's side


def test_examples_have_every_class_and_unit_axes(examples):
    hands, heads = examples["hand"], examples["head"]
    assert hands.depth.shape == (8 * 32, ROWS, COLUMNS)
    assert set(hands.targets.tolist()) == {OPEN, CLOSED, HIDDEN}
    axes = heads.targets.reshape(-1, 2, 3)
    np.testing.assert_allclose(axes @ axes.swapaxes(1, 2), [np.eye(2)] * 64, atol=1e-5)
    assert np.median(axes[:, 1, 1]) < -0.7  # the crown is at the top of the patch


@pytest.mark.training
def test_a_network_learns_and_the_kernel_runs_it_alike(examples):
    import torch

    from bonecast.train.hands_and_head.fitting import fit_network

    depth, context, targets = examples["hand"]
    network = fit_network("hand", examples["hand"], 50, 0, quiet)
    wanted = network(torch.from_numpy(depth), torch.from_numpy(context)).numpy(force=True)
    layers = tuple(map(pack_dense, network.export()))
    outputs = np.array([forward(*patch, layers)[:3] for patch in zip(depth, context, strict=True)])
    np.testing.assert_allclose(outputs, wanted, atol=1e-3)
    assert (outputs.argmax(axis=1) == targets).mean() > 0.85


@pytest.mark.training
def test_the_command_repeats_itself(tmp_path, command, monkeypatch):
    monkeypatch.setattr(assets, "load_assets", lambda *_: puppet_assets())
    for subject in range(1, 4):
        (tmp_path / f"0{subject}_01.bvh").touch()
    for name in ("a.npz", "b.npz"):
        options = "--mocap", tmp_path, "--figures", 2, "--steps", 3, "-o", tmp_path / name
        assert command("train-hands", *options).code == 0
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    assert set(load_networks(tmp_path / "a.npz")) == {"hand", "head"}

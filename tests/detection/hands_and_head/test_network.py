import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from bonecast import BonecastError
from bonecast.detection.hands_and_head import network
from bonecast.detection.hands_and_head.decoding import hand_log_odds, head_orientation
from bonecast.detection.hands_and_head.patches import COLUMNS, EMPTY, ROWS, Patch
from bonecast.geometry import rotations as q
from bonecast.nn.layers import pack_halves
from bonecast.scene.skeleton import FORWARD, UP

RNG = np.random.default_rng(0)
PATCH = Patch(
    RNG.integers(-EMPTY, 2 * EMPTY, (ROWS, COLUMNS)).clip(max=EMPTY).astype("i1"),
    np.array([0.6, 0, 0.8, -0.3, 0.7], "f4"),
    q.matrix_from_vectors(np.array([0.2, -0.4, 1.1])),
)


def plain_forward(patch, layers):
    is_there = patch.depth != EMPTY
    x = np.dstack([patch.depth * is_there * network.DEPTH_GAIN, is_there])
    for (size, stride, _), layer in zip(network.CONVOLUTIONS, layers, strict=False):
        windows = sliding_window_view(x, (size, size), (0, 1))[::stride, ::stride]
        windows = np.moveaxis(windows, 2, 4).reshape(*windows.shape[:2], -1)
        x = np.maximum(windows @ layer[:-1] + layer[-1], 0)
    x = np.append(x, patch.context)
    for layer in layers[len(network.CONVOLUTIONS) : -1]:
        x = np.maximum(x @ layer[:-1] + layer[-1], 0)
    return x @ layers[-1][:-1] + layers[-1][-1]


def answering(part, outputs):
    layers = [np.zeros((a + 1, b)) for a, b in network.layer_shapes(part)]
    layers[-1][-1] = outputs
    return tuple(map(pack_halves, layers))


@pytest.mark.parametrize("part", network.OUTPUTS)
def test_the_kernel_matches_a_plain_network(part):
    layers = network.load_networks()[part]
    outputs = network.forward(PATCH.depth, PATCH.context, layers)
    with np.load(network.SHIPPED) as file:
        wanted = plain_forward(PATCH, [file[f"{part}{n}"] for n in range(len(layers))])
    np.testing.assert_allclose(outputs[: network.OUTPUTS[part]], wanted, rtol=1e-3, atol=1e-3)
    assert wanted.all()


def test_a_hand_is_undecided_if_hidden_or_coarse():
    def odds(*shares, patch=PATCH):
        return np.exp(hand_log_odds(patch, answering("hand", np.log(shares))))

    assert odds(0.1, 0.7, 0.2) == pytest.approx(7, rel=1e-3)
    assert odds(1, 1e-30, 1e-30) == pytest.approx(np.exp(-5))
    assert np.isnan(odds(0.01, 0.3, 0.69))
    assert np.isnan(odds(0.1, 0.7, 0.2, patch=PATCH._replace(context=2 * PATCH.context)))


def test_the_heads_axes_go_from_the_patchs_to_the_cameras():
    turn = head_orientation(PATCH, answering("head", [0, 0, -3, 0, -2, 0.5, 0.1]))
    np.testing.assert_allclose(q.rotate(turn, FORWARD), -PATCH.axes[2], atol=1e-6)
    np.testing.assert_allclose(q.rotate(turn, UP), -PATCH.axes[1], atol=1e-6)
    assert np.isnan(head_orientation(PATCH, answering("head", [0, 0, -3, 0, -2, 0, 0.9]))).all()


def test_a_file_with_a_missing_layer_is_refused(tmp_path):
    network.save_networks(tmp_path / "a.npz", {"hand": network.load_networks()["hand"][:2]}, {})
    with pytest.raises(BonecastError, match="hand2 is missing"):
        network.load_networks(tmp_path / "a.npz")

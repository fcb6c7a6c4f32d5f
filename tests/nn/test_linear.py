import numpy as np
import pytest

from bonecast.nn.dot_products import MAX_PAIR, SIGN_BIT
from bonecast.nn.linear import (
    linear,
    pack_linear,
    padded,
    quantise,
    quantise_normalised,
    quantise_rectified,
)


def normalised(x):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("quantise", "plain"),
    [
        (quantise, lambda x: x),
        (quantise_rectified, lambda x: x.clip(min=0)),
        (quantise_normalised, normalised),
    ],
)
def test_each_activation_is_within_half_of_its_rows_step(quantise, plain):
    rng = np.random.default_rng(0)
    x = (
        (rng.normal(0, 1, (30, 96)) + rng.normal(0, 2, (30, 1))) * rng.lognormal(0, 2, (30, 1))
    ).astype("f")
    x[3], x[4] = 0, -np.abs(x[4])
    quads, scales = quantise(x)
    steps, offsets = scales.T[..., None]
    wanted = plain(x)
    found = quads.view(np.int8 if SIGN_BIT else np.uint8) * steps + offsets
    assert (np.abs(found - wanted) <= 0.52 * steps + 1e-6).all()
    assert (
        steps[:, 0] <= 1.001 * (wanted.max(axis=1) - wanted.min(axis=1).clip(max=0)) / 255 + 1e-6
    ).all()


@pytest.mark.parametrize(
    ("rows", "tokens", "inputs", "outputs"), [(4, 1, 2, 5), (20, 20, 64, 96), (21, 7, 332, 48)]
)
@pytest.mark.parametrize("size", [1e-3, 1, 1e4])
def test_a_layer_matches_a_matrix_product(rows, tokens, inputs, outputs, size):
    rng = np.random.default_rng(inputs)
    x = size * rng.standard_normal((rows, inputs), dtype=np.float32)
    weights = rng.normal(0, 1, (3, inputs, outputs))
    biases = rng.normal(0, size, (3, tokens, outputs))
    x[3] = weights[..., 1] = 0
    expected = x @ weights[2] + np.tile(biases[2], (rows // tokens, 1))
    rounded = quantise(np.pad(x, ((0, 0), (0, padded(inputs) - inputs))))
    errors = linear(rounded, pack_linear(weights, biases), 2)[:, :outputs] - expected
    assert errors.std() < 0.015 * expected.std() and np.abs(errors).max() < 0.07 * expected.std()


@pytest.mark.parametrize("live", [1, 2, 512])
def test_the_largest_sum_does_not_overflow(live):
    x = np.float32(np.arange(512) < live)[None]
    layers = pack_linear(np.tile(-x.T, (1, 1, 32)), np.zeros((1, 1, 32)))
    np.testing.assert_allclose(linear(quantise(x), layers, 0), -live, rtol=0.01)


def test_no_two_neighbouring_weights_can_overflow_16_bits():
    weights = np.random.default_rng(0).standard_cauchy((2, 64, 96))
    pairs = pack_linear(weights, np.zeros((2, 1, 96))).weights.view(np.int8).reshape(-1, 2)
    assert 120 < np.abs(pairs.astype(int)).sum(axis=1).max() <= MAX_PAIR <= 32767 // 255

import numpy as np
import pytest

from bonecast.nn.dot_products import MAX_PAIR
from bonecast.nn.linear import linear, pack_linear, padded
from bonecast.nn.quantisation import quantise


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

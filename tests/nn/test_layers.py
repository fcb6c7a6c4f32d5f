import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from bonecast.nn import layers


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (3, 2)])
def test_convolve_matches_a_matrix_product(size, stride):
    image, layer = normal(7 + size, 5 + size, 5), normal(size * size * 5 + 1, 64)
    windows = sliding_window_view(image, (size, size, 5))[::stride, ::stride]
    expected = windows.reshape(*windows.shape[:2], -1) @ layer[:-1] + layer[-1]
    np.testing.assert_allclose(layers.convolve(image, layer, size, stride), expected, atol=1e-4)


@pytest.mark.parametrize("count", [1, 6, 37])
def test_dense_matches_a_matrix_product(count):
    inputs, layer = normal(count).clip(min=0), normal(count + 1, 21)
    expected = inputs @ layer[:-1] + layer[-1]
    np.testing.assert_allclose(
        layers.dense(inputs, layers.pack_dense(layer))[:21], expected, atol=1e-5
    )
    with pytest.raises(ValueError, match="pack_dense"):
        layers.dense(inputs, layer)


def test_halves_give_what_the_same_weights_give_in_float32():
    image, layer = normal(1, 6, 9), normal(10, 40).astype(np.float16)
    halves, whole = layers.pack_halves(layer), layers.pack_dense(layer)
    for run in (lambda w: layers.dense(image[0, 0], w), lambda w: layers.convolve(image, w, 1, 1)):
        np.testing.assert_allclose(run(halves), run(whole), atol=1e-5)


def test_rectify_matches_numpy():
    image = normal(4, 3, 5)
    np.testing.assert_array_equal(layers.rectify(image), image.clip(min=0).ravel())

import numpy as np
import pytest

from bonecast.nn import quantisation
from bonecast.nn.dot_products import SIGN_BIT


def normalised(x):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


@pytest.mark.parametrize(
    ("quantise", "plain"),
    [
        (quantisation.quantise, lambda x: x),
        (quantisation.quantise_rectified, lambda x: x.clip(min=0)),
        (quantisation.quantise_normalised, normalised),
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

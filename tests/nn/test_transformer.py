import numpy as np
import pytest

from bonecast.nn.linear import pack_linear
from bonecast.nn.transformer import (
    HEAD_SIZE,
    Blocks,
    attention,
    pack_attention_bias,
    transformer_block,
)


def plain_attention(qkv, bias):
    queries, keys, values = qkv.reshape(len(qkv), 3, len(bias), -1).transpose(1, 2, 0, 3)
    logits = queries @ keys.swapaxes(1, 2) / queries.shape[2] ** 0.5 + bias
    weights = np.exp(logits - logits.max(axis=2, keepdims=True))
    return np.hstack(weights / weights.sum(axis=2, keepdims=True) @ values)


@pytest.mark.parametrize(
    (
        "tokens",
        "heads",
    ),
    [(20, 4), (3, 1), (37, 2)],
)
@pytest.mark.parametrize("spread", [0.1, 1, 8])
def test_each_sequence_matches_a_plain_softmax(tokens, heads, spread):
    rng = np.random.default_rng(0)
    qkv = rng.normal(0, spread, (2, tokens, 3 * heads * HEAD_SIZE)).astype(np.float32)
    bias = rng.normal(0, 2, (heads, tokens, tokens)).astype(np.float32)
    found = attention(np.vstack(qkv), pack_attention_bias(bias))
    expected = np.vstack([plain_attention(sequence, bias) for sequence in qkv])
    np.testing.assert_allclose(found, expected, atol=2e-4 * spread)


def test_a_block_matches_numpy():
    rng = np.random.default_rng(0)
    shapes = {"qkv": (32, 96), "out_proj": (32, 32), "fc1": (32, 64), "fc2": (64, 32)}
    weights = {name: rng.normal(0, 0.2, (2, *shape)) for name, shape in shapes.items()}
    biases = {name: rng.normal(0, 0.2, (2, 7, shape[1])) for name, shape in shapes.items()}
    attention_bias, x = rng.normal(0, 1, (2, 2, 7, 7)), rng.normal(2, 3, (7, 32)).astype("f")

    def layer(name, x):
        return x @ weights[name][1] + biases[name][1]

    def norm(x):
        return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)

    expected = x + layer("out_proj", plain_attention(layer("qkv", norm(x)), attention_bias[1]))
    expected += layer("fc2", layer("fc1", norm(expected)).clip(min=0))
    packed = {name: pack_linear(weights[name], biases[name]) for name in shapes}
    before = x.copy()
    transformer_block(x, Blocks(attention_bias=pack_attention_bias(attention_bias), **packed), 1)
    assert (x - expected).std() < 0.03 * (expected - before).std()

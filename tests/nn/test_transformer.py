import numpy as np

from bonecast.nn.attention import pack_attention_bias
from bonecast.nn.linear import pack_linear
from bonecast.nn.transformer import Blocks, transformer_block
from tests.nn.test_attention import plain_attention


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

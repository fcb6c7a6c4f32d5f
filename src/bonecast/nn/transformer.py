"""Pre-norm transformer blocks (Vaswani et al. 2017, Xiong et al. 2020)."""

from typing import NamedTuple

import numpy as np

from bonecast.core.jit import kernel
from bonecast.nn.attention import attention
from bonecast.nn.linear import Linear, add_linear, linear
from bonecast.nn.quantisation import quantise, quantise_normalised, quantise_rectified


class Blocks(NamedTuple):
    """The weights of a stack of blocks. Every width is a multiple of `MAX_LANES`."""

    qkv: Linear  # width to 3 * heads * head size
    attention_bias: np.ndarray  # (blocks, heads, tokens, tokens) through `pack_attention_bias`
    out_proj: Linear  # heads * head size to width
    fc1: Linear  # width to hidden
    fc2: Linear  # hidden to width


@kernel
def transformer_block(x: np.ndarray, blocks: Blocks, block: int) -> None:
    """Apply one block in place to `x` `(rows, width)`: one or more sequences of tokens."""
    qkv = linear(quantise_normalised(x), blocks.qkv, block)
    add_linear(quantise(attention(qkv, blocks.attention_bias[block])), blocks.out_proj, block, x)
    hidden = linear(quantise_normalised(x), blocks.fc1, block)
    add_linear(quantise_rectified(hidden), blocks.fc2, block, x)

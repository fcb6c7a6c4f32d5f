import re

import numpy as np
import pytest
from llvmlite import binding as llvm
from numba import types

from bonecast.jit import inline
from bonecast.jit.compiler import _translating
from bonecast.jit.memory import item
from bonecast.nn import dot_products, simd
from bonecast.nn.simd import FEATURES

LANES = 32
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"


def multiplier(feature):
    """A kernel with a linear layer's inner loop, for a processor with that feature."""
    load, add_products = simd.loader(LANES), dot_products.product_adder(feature)

    @inline
    def multiply(weights, inputs, sums):
        total = simd.zeros_like(load(sums, 0))
        for n in range(len(inputs)):
            total = add_products(total, load(weights, n * LANES), item(inputs, n))
        simd.store(sums, 0, total)

    return multiply


@pytest.mark.parametrize("feature", [f for f in dot_products.INSTRUCTIONS if f in {*FEATURES, ""}])
def test_every_instruction_that_this_processor_has_is_exact(feature):
    rng = np.random.default_rng(0)
    weights = rng.integers(-64, 65, (9, LANES, 4), np.int8)
    inputs = rng.integers(0, 256, (9, 4), np.uint8)
    inputs[0], weights[0, :2] = 255, [[64] * 4, [-64] * 4]
    sums = np.empty(LANES, np.int32)
    multiplier(feature)(weights.view(np.int32).ravel(), inputs.view(np.int32).ravel(), sums)
    inputs = inputs.view(np.int8) if feature == "dotprod" else inputs
    np.testing.assert_array_equal(sums, np.einsum("nlp,np->l", weights, inputs, dtype=int))


@pytest.mark.parametrize(
    ("feature", "triple", "cpu", "instruction"),
    [
        ("avx512vnni", X86, "icelake-server", "vpdpbusd\t.*%zmm"),
        ("avx512bw", X86, "skylake-avx512", "vpmaddubsw\t.*%zmm"),
        ("avxvnni", X86, "alderlake", "vpdpbusd\t.*%ymm"),
        ("avx2", X86, "haswell", "vpmaddubsw\t.*%ymm"),
        ("dotprod", ARM, "apple-m1", "sdot"),
        ("dotprod", ARM, "cortex-a76", "sdot"),
        ("", ARM, "cortex-a72", r"mul\tv\d+\.8h"),
    ],
)
def test_each_processor_gets_its_own_instruction(feature, triple, cpu, instruction):
    callee, signature = multiplier(feature)._callee, (types.int32[::1],) * 3
    with _translating(callee.targetctx.codegen()):
        callee.compile(signature)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=3)
    module = llvm.parse_assembly(callee.inspect_llvm(signature))
    module.triple, module.data_layout = triple, str(machine.target_data)
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    assert re.search(instruction, machine.emit_assembly(module))

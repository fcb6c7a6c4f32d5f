import numpy as np
import pytest
from llvmlite import binding as llvm

from bonecast.jit import inline
from bonecast.jit.processors import Processor
from bonecast.nn import simd
from bonecast.nn.simd import target_features

LINUX, MAC = "aarch64-unknown-linux-gnu", "arm64-apple-darwin"


@pytest.mark.parametrize(
    ("triple", "cpu", "has_it"),
    [
        (MAC, "apple-m1", True),
        (LINUX, "cortex-a76", True),
        (LINUX, "neoverse-n1", True),
        (LINUX, "cortex-a72", False),
        (LINUX, "generic", False),
    ],
)
def test_an_arm_processors_name_tells_its_dot_product(monkeypatch, triple, cpu, has_it):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    monkeypatch.setattr(llvm, "get_process_triple", lambda: triple)
    monkeypatch.setattr(simd, "TARGET", Processor(cpu, "+neon"))
    assert target_features() == ({"neon", "dotprod"} if has_it else {"neon"})


def test_float_vectors_match_numpy():
    @inline
    def mix(a, b, out, whole):
        x, y = simd.load(a, 0), simd.load(b, 0)
        simd.store(out, 0, max(x * y - 1, -1.5) / y + x)
        simd.store(whole, 0, min(simd.sqrt(x * x) * 100, 255))
        return simd.sum_lanes(x), simd.min_lanes(x), simd.max_lanes(x)

    a, b, out = np.random.default_rng(0).standard_normal((3, simd.LANES), dtype=np.float32)
    whole = np.empty(simd.LANES, np.uint8)
    assert mix(a, b, out, whole) == pytest.approx((a.sum(), a.min(), a.max()), abs=1e-5)
    np.testing.assert_allclose(out, np.maximum(a * b - 1, -1.5) / b + a, rtol=1e-4)
    np.testing.assert_array_equal(whole, np.floor(np.abs(a) * 100).clip(max=255))

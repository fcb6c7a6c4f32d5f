import numpy as np
import pytest

from bonecast.jit.compiler import Kernel
from bonecast.nn import simd


def test_float_vectors_match_numpy():
    @Kernel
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

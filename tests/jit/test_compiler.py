import ctypes
import gc
import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core.unsafe.refcount import get_refcount

from bonecast.jit.compiler import Kernel


@Kernel
def total(values, start):
    for n in range(start, len(values)):
        values[0] += values[n]
    return values[0]


@Kernel
def totals(values):
    return total(values, 1) + total(values, 2)


def test_a_callee_is_translated_once_and_stays_private_to_its_caller():
    assert totals(np.ones(3)) == 3 + 4
    assert not total.overloads and len(total._callee.overloads) == 1
    (compiled,) = totals.overloads.values()
    shared = [
        f.name for f in compiled.library.get_defined_functions() if f.linkage.name != "internal"
    ]
    assert shared == [compiled.fndesc.llvm_cpython_wrapper_name]


def test_a_helper_can_be_inlined():
    twice = Kernel(lambda value: 2 * value, forceinline=True)
    assert Kernel(lambda value: twice(value) + 1)(3) == 7
    assert "alwaysinline" in twice._callee.inspect_llvm(twice._callee.signatures[0])


def test_an_error_in_a_callee_reaches_python():
    @Kernel
    def check(count):
        if count < 0:
            raise ValueError(count)

    with pytest.raises(ValueError, match="-2"):
        Kernel(lambda count: check(count - 1))(-1)


def test_a_kernel_gives_up_the_gil():
    totals(np.ones(3))
    assert "PyEval_SaveThread" in totals.inspect_llvm(totals.signatures[0])


def test_arrays_live_as_long_as_they_are_used_and_no_longer():
    tail = Kernel(lambda values: values[1:])
    tails = Kernel(
        lambda given: (tail(given), tail(tail(np.full(10_000, 7.0))), np.empty(10_000))[:2]
    )
    given = np.ones(3)
    tails(given)
    gc.collect()
    references = sys.getrefcount(given)
    tracemalloc.start()
    own, made = tails(given)
    assert 80_000 < tracemalloc.get_traced_memory()[0] < 90_000 and made.sum() == 7 * 9998
    del own, made
    left, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert left < 10_000 and sys.getrefcount(given) == references


def test_threads_that_share_an_array_do_not_share_its_count():
    """That is what makes counting without atomic instructions safe."""

    @Kernel
    def count_in_company(values, meet):
        meet()
        count = get_refcount(values)
        meet()
        return count + 0 * len(values)

    made, barrier = Kernel(lambda: np.zeros(3))(), threading.Barrier(2, timeout=60)
    callback = ctypes.CFUNCTYPE(ctypes.c_int)
    alone, meet = count_in_company(made, callback(lambda: 0)), callback(barrier.wait)
    references = sys.getrefcount(made)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: count_in_company(made, meet), (0, 1))) == [alone] * 2
    assert not barrier.broken and sys.getrefcount(made) == references


def test_a_list_which_threads_could_share_is_counted_atomically():
    first = Kernel(lambda items: items[0][1:])
    for items, is_atomic in ((numba.typed.List([np.ones(2)]), True), ((np.ones(2),), False)):
        first(items)
        assert ("atomicrmw" in first.inspect_llvm(first.signatures[-1])) == is_atomic


def test_a_failure_leaves_numba_and_the_collector_as_they_were():
    with pytest.raises(numba.TypingError):
        Kernel(lambda value: value.missing)(1)
    assert gc.isenabled()
    assert numba.njit(lambda count: np.zeros(count).sum() + totals(np.ones(count)))(3) == 7


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(total)) is total

import threading

import pytest

from bonecast.system.concurrency import ThreadPool


@pytest.mark.parametrize("size", [1, 2, 5])
def test_results_keep_their_order(size):
    assert ThreadPool(size).map(lambda n: n * n, range(50)) == [n * n for n in range(50)]


def test_helpers_work_alongside_the_caller_and_their_errors_reach_it():
    both_working, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def job(_):
        both_working.wait()
        if threading.current_thread() is not caller:
            raise KeyError

    with pytest.raises(KeyError):
        ThreadPool(2).map(job, [0, 1])

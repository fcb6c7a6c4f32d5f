import subprocess
import sys
import threading
from functools import partial
from itertools import count

import pytest

from bonecast.sources.read_ahead import ReadAhead


def fail():
    raise KeyError("damage")


@pytest.mark.parametrize("at_once", [1, 2, 4])
@pytest.mark.parametrize("is_in_job", [False, True])
def test_an_error_comes_after_every_item_before_it(at_once, is_in_job):
    def jobs():
        yield from (partial(int, number) for number in range(200))
        yield fail if is_in_job else fail()
        yield int

    found = []
    with pytest.raises(KeyError, match="damage"):
        found.extend(ReadAhead(jobs(), 3, at_once))
    assert found == list(range(200))


@pytest.mark.parametrize("at_once", [1, 2, 6])
@pytest.mark.parametrize("stop_at", [0, 1, 50, None])
def test_every_item_comes_once_and_in_order_even_if_the_threads_are_stopped(at_once, stop_at):
    ahead, found = ReadAhead((partial(int, number) for number in range(99)), 3, at_once), []
    for number in ahead:
        found.append(number)
        if number == stop_at:
            ahead.stop()
    assert found == list(range(99))


def test_only_a_few_items_are_made_ahead_and_leaving_closes_the_source():
    made, is_full = [], threading.Event()

    def jobs():
        try:
            for number in count():
                made.append(threading.current_thread())
                if number == 4:
                    is_full.set()
                yield partial(int, number)
        finally:
            made.append("closed")

    numbers = iter(ReadAhead(jobs(), 3))
    assert (next(numbers), made) == (0, [threading.current_thread()])
    assert next(numbers) == 1 and is_full.wait(60)
    numbers.close()
    assert made[5:] == ["closed"] and not made[4].is_alive()


def test_the_caller_does_a_later_job_instead_of_waiting():
    meeting = threading.Barrier(2, timeout=60)

    def meet():
        meeting.wait()
        return threading.current_thread()

    _, *threads = ReadAhead((job for job in (int, meet, meet)), 3, at_once=2)
    assert threads[1] is threading.current_thread() is not threads[0]


def test_ctrl_c_in_a_later_job_does_not_wait_its_turn():
    has_come = threading.Event()

    def interrupt():
        has_come.set()
        raise KeyboardInterrupt

    found = []
    with pytest.raises(KeyboardInterrupt):
        found.extend(ReadAhead((job for job in (int, has_come.wait, interrupt)), 3, at_once=2))
    assert found == [0]


def test_a_program_can_exit_in_the_middle():
    code = (
        "from bonecast.sources.read_ahead import ReadAhead;"
        "items = iter(ReadAhead((k.__int__ for k in range(99)), 3, 3));"
        "print(next(items), next(items))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (result.stdout.split(), result.stderr, result.returncode) == ([b"0", b"1"], b"", 0)

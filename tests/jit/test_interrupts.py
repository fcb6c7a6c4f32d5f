import signal

import numpy as np
import pytest

from bonecast.jit import inline


@inline
def waves(count):
    values = np.zeros(count)
    for n in range(count):
        values[n] = np.sin(n)
    return values, values[:1]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_during_a_kernel_that_returns_arrays_is_a_keyboard_interrupt():
    waves(1)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
                while True:
                    waves(100_000)
    finally:
        signal.signal(signal.SIGVTALRM, before)

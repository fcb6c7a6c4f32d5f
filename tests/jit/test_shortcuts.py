import numba
import numpy as np
import pytest
from numba.core import base, errors

from bonecast.jit import inline

ROW = np.dtype([("id", int), ("points", float, (20, 3))])


def mixed(rows, values):
    """Takes every shortcut."""
    copies = np.empty(2 * len(rows), ROW)
    for n in range(len(copies)):
        copies[n] = rows[n // 2]
    copies[0] = copies[0]
    sums, counts = np.zeros((len(values), 2)), np.zeros(shape=3, dtype=np.int16)
    for n, value in enumerate(values[::-1]):  # an iterator points to its array
        sums[n, n % 2] = value + copies[n]["points"][-1, 2]
        counts[n % 3] += 1
    return copies, sums.T, counts, np.ones(2, np.float32), np.zeros(1, float)


def test_they_give_what_python_does():
    rows = np.zeros(3, ROW)
    rows["id"], rows["points"] = [4, 5, 6], np.arange(180).reshape(3, 20, 3)
    values = np.arange(5.0)
    for found, wanted in zip(inline(mixed)(rows, values), mixed(rows, values), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_a_type_error_is_reported_each_time_and_numba_is_left_as_it_was():
    before = base.BaseContext.pack_value
    for _ in range(2):
        with pytest.raises(errors.TypingError, match="getitem"):
            inline(lambda x: x[0])(1.0)
    assert base.BaseContext.pack_value is before
    assert numba.njit(lambda n: np.zeros(n).size + 1)(3) == 4

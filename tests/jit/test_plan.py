import subprocess
import sys

import numba
import numpy as np
import pytest
from numba import types

from bonecast import BonecastError
from bonecast.detection.measurements import MEASUREMENT
from bonecast.jit.plan import Job, described, read_plan, type_of


def test_the_plan_is_up_to_date(tmp_path):
    command = [sys.executable, "-m", "bonecast", "warm-up", "--plan", tmp_path / "plan"]
    subprocess.run(command, check=True)
    stored, found = (
        {(job.step, job.kernel, str(job.arguments)) for job in plan}
        for plan in (read_plan(), read_plan(tmp_path / "plan"))
    )
    assert len(found) > 50
    assert not sorted(kernel for _, kernel, _ in stored ^ found), "run `make plan`"
    again = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "Compiling" not in again.stderr, "Python calls an `inline` helper, which is never cached"


@pytest.mark.parametrize(
    "value",
    [
        (True, None, 1, np.float32(1), ()),
        np.zeros((2, 3), np.uint16).T,
        np.frombuffer(bytes(9), np.int32, 2, 1)[::-1],
        Job(1, 2.0, np.zeros(2, MEASUREMENT), (1, 2)),
    ],
)
def test_a_type_is_read_back_as_it_was(value):
    kind = types.Tuple([numba.typeof(value), types.Omitted(0.5)])
    assert type_of(described(kind)) == kind


def test_a_type_with_no_name_is_refused():
    with pytest.raises(BonecastError, match="module's constant"):
        described(numba.typeof(np.zeros(1, [("nameless", int)])))

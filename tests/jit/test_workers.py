import json
import os
import signal
import subprocess
import sys

import pytest

KERNELS = """
import os, time
from bonecast.jit import kernel

if "SLOW" in os.environ and os.getppid() != int(os.environ["SLOW"]):
    with open("worker", "w") as pipe:  # which stays open for as long as this worker lives
        print("started", file=pipe, flush=True)
        time.sleep(600)

@kernel
def double(x):
    return 2 * x

@kernel
def halve(x):
    return x / 2
"""

# It has no main guard, and prints how many kernels came from the cache.
SCRIPT = """
from bonecast.jit import progress, workers
from bonecast.sums import double, halve
workers.usable_cores = lambda: 1
workers.compile_in_workers()
assert (double(3), halve(3), progress.share_compiled()) == (6, 1.5, None)
print(len(double.stats.cache_hits) + len(halve.stats.cache_hits))
"""


@pytest.fixture
def start(bare_package, tmp_path):
    """Starts the script on a package of two kernels, whose plan also has two that are stale."""
    package = bare_package
    (package / "sums.py").write_text(KERNELS)
    jobs = [("gone", "int64"), ("double", "int64"), ("halve", "none"), ("halve", "int64")]
    lines = (json.dumps([0, f"bonecast.sums:{name}", 99, [kind]]) for name, kind in jobs)
    (package / "jit" / "plan.jsonl").write_text("\n".join(lines))

    def start(before="", **variables):
        (tmp_path / "script.py").write_text(before + SCRIPT)
        environment = os.environ | {"BONECAST_CACHE": str(tmp_path / "cache")} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [sys.executable, "script.py"], cwd=tmp_path, env=environment, **pipes
        )

    return start


def test_a_worker_compiles_the_step_and_never_runs_the_users_script(start):
    out, err = start("import bonecast.jit.progress as p; p._BETWEEN_LINES = -1").communicate()
    assert out == "2\n"
    assert err.splitlines()[1:] == ["Compiling: 25%", "Compiling: 50%"]


@pytest.mark.parametrize(
    "before",
    [
        "import sys; sys.frozen = True",
        "import sys; sys.executable = '/no/such/python'",
        "import os; os.environ['BONECAST_CACHE'] = __file__",  # which is no folder
    ],
)
def test_without_workers_each_kernel_compiles_when_it_is_called(start, before):
    assert start(before).communicate()[0] == "0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_ctrl_c_ends_the_workers(start, tmp_path):
    os.mkfifo(tmp_path / "worker")
    process = start(SLOW=str(os.getpid()))
    with (tmp_path / "worker").open() as pipe:
        assert pipe.readline() == "started\n"
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate()[1]
        assert pipe.read() == ""

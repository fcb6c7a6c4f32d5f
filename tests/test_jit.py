import os
import shutil
import subprocess
import sys

from bonecast import jit

PROGRAM = "from bonecast.scale import scaled as f; print(f(1), len(f.stats.cache_hits))"
KERNEL = """
from bonecast.jit import kernel
from bonecast.units import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""


def test_a_cached_kernel_is_reused_until_a_constant_in_another_file_changes(tmp_path):
    package = tmp_path / "bonecast"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "scale.py").write_text(KERNEL)

    def run(factor):
        (package / "units.py").write_text(f"FACTOR = {factor}")
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        output = subprocess.check_output([sys.executable, "-B", "-c", PROGRAM], env=environment)
        return output.decode().split()

    assert [run(2), run(2), run(3)] == [["2", "0"], ["2", "1"], ["3", "0"]]

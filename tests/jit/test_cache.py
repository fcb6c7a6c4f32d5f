import os
import shutil
import subprocess
import sys

import pytest

PROGRAM = "from bonecast.scale import scaled as f; print(f(1), len(f.stats.cache_hits))"
KERNEL = """
from bonecast.jit import kernel
from bonecast.units import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def package(bare_package):
    package = bare_package
    (package / "scale.py").write_text(KERNEL)
    (package / "units.py").write_text("FACTOR = 2")
    return package


def run(package, program=PROGRAM):
    """The kernel's result and its number of cache hits, in a new process."""
    environment = {name: value for name, value in os.environ.items() if name != "BONECAST_CACHE"}
    home = str(package.parent / "home")
    environment |= {"PYTHONPATH": str(package.parent), "HOME": home, "USERPROFILE": home}
    output = subprocess.check_output([sys.executable, "-B", "-c", program], env=environment)
    return tuple(map(int, output.split()))


def test_a_kernel_is_reused_until_a_file_that_it_imports_changes(package):
    assert run(package) == (2, 0)
    (package / "unrelated.py").write_text("FACTOR = 5")
    assert run(package) == (2, 1)
    (package / "units.py").write_text("FACTOR = 3")
    assert run(package) == (3, 0)


@pytest.mark.parametrize(
    ("lines", "path"),
    [
        ("from .units import FACTOR", "units.py"),
        ("from . import units; FACTOR = units.FACTOR", "units.py"),
        ("import bonecast.units; FACTOR = bonecast.units.FACTOR", "units.py"),
        ("if True:\n    from bonecast.more import FACTOR", "more/__init__.py"),
    ],
)
def test_every_kind_of_import_is_followed(package, lines, path):
    (package / "scale.py").write_text(KERNEL.replace("from bonecast.units import FACTOR", lines))
    (package / path).parent.mkdir(exist_ok=True)
    for factor in (2, 3):
        (package / path).write_text(f"FACTOR = {factor}")
        assert run(package) == (factor, 0)


@pytest.mark.parametrize(
    "cause",
    [
        "import os; os.environ['BONECAST_JIT'] = 'stock'",
        "import numba; numba.version_info = numba.version_info._replace(short=(9, 0))",
    ],
)
def test_stock_numba_needs_none_of_our_changes_to_it(package, cause):
    for name in ("cache.py", "compiler.py", "shortcuts.py"):
        (package / "jit" / name).unlink()
    assert run(package, f"{cause}; {PROGRAM}") == (2, 0)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:999] + bytes(64) + data[1063:]]
)
def test_a_damaged_entry_is_compiled_again(package, damage):
    run(package)
    (entry,) = package.rglob("*.kernel")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(package), run(package)] == [(2, 0), (2, 1)]


def test_a_read_only_install_uses_the_home_and_runs_without_one(package):
    (package / "__pycache__").touch()  # a file in a folder's place stops even root
    assert [run(package), run(package)] == [(2, 0), (2, 1)]
    shutil.rmtree(package.parent / "home")
    (package.parent / "home").touch()
    assert [run(package), run(package)] == [(2, 0), (2, 0)]


def test_a_callee_from_the_cache_can_also_return_an_array_to_python(package):
    (package / "pair.py").write_text(
        "import numpy as np\nfrom bonecast.jit import kernel\n"
        "@kernel\ndef inner(n): return np.empty(n)\n"
        "@kernel\ndef outer(n): return inner(n).size"
    )
    program = "from bonecast.pair import *; print(outer(2), len(inner(3)))"
    assert [run(package, program), run(package, program)] == [(2, 3), (2, 3)]


def test_a_cached_kernel_raises_its_error_without_loading_numbas_compiler(package):
    (package / "check.py").write_text(
        "import numpy as np\nfrom bonecast.jit import kernel\n"
        "@kernel\ndef inner(n): raise ValueError(np.ones(n).size)\n"
        "@kernel\ndef outer(n): inner(n + 1)"
    )
    program = (
        "import sys; from bonecast.check import outer\n"
        "try: outer(2)\n"
        "except ValueError as error: print(error, int('numba.np.arrayobj' in sys.modules))"
    )
    assert [run(package, program), run(package, program)] == [(3, 1), (3, 0)]

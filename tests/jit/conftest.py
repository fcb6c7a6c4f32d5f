import shutil
from pathlib import Path

import pytest

import bonecast


@pytest.fixture
def bare_package(tmp_path):
    """A copy of Bonecast that has only the compiler, and no kernels."""
    package = tmp_path / "bonecast"
    for name in ("jit", "system"):
        source = Path(bonecast.__file__).with_name(name)
        shutil.copytree(
            source, package / name, ignore=shutil.ignore_patterns("__pycache__", "compiled")
        )
    (package / "__init__.py").touch()
    return package

import numpy as np
import pytest

from bonecast.system.errors import BonecastError
from bonecast.system.files import read_versioned, write_arrays


def read(path, **options):
    return read_versioned(path, "toy", range(2, 4), fix="make one", upgrade="convert it", **options)


@pytest.mark.parametrize("version", [2, 3])
def test_a_readable_format_gives_its_number_and_arrays(tmp_path, version):
    write_arrays(tmp_path / "toy.npz", {"bonecast_toy": np.array(version), "a": np.arange(3)})
    found, arrays = read(tmp_path / "toy.npz")
    assert (found, arrays["a"].tolist()) == (version, [0, 1, 2])


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (1, "toy format 1, and this Bonecast reads 2 to 3; convert it"),
        (4, "toy format 4, and this Bonecast reads 2 to 3; upgrade Bonecast"),
        ("2", "not a Bonecast toy file; make one"),
        ([2], "not a Bonecast toy file; make one"),
    ],
)
def test_any_other_format_says_what_to_do(tmp_path, version, message):
    write_arrays(tmp_path / "toy.npz", {"bonecast_toy": np.array(version)})
    with pytest.raises(BonecastError, match=message):
        read(tmp_path / "toy.npz")


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(BonecastError, match=r"there is no toy file .*; make one"):
        read(tmp_path / "toy.npz")
    write_arrays(tmp_path / "toy.npz", {"a": np.zeros(250_000)}, compress=True)
    with pytest.raises(BonecastError, match="more than 1 MB"):
        read(tmp_path / "toy.npz", max_bytes=1e6)

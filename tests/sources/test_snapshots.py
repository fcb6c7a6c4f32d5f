import numpy as np
import pytest

from bonecast import BonecastError, open_depth
from tests.helpers.depth_files import depths, scenes

DESCRIPTION = (
    "Frame Info: \nType,Depth\nFormat,Z16\nResolution x,32\nResolution y,24\n\nIntrinsic:,\n"
    "Fx,30.5\nFy,31\nPPx,15\nPPy,11\nDistorsion,Brown Conrady\n"
)


def save(folder, name, depth, description=DESCRIPTION):
    depth.astype("<u2").tofile(folder / f"{name}_Depth.raw")
    (folder / f"{name}_Depth_metadata.csv").write_bytes(description.encode())
    (folder / f"{name}_Depth.png").touch()


@pytest.mark.parametrize(
    "description",
    [
        DESCRIPTION,
        "\ufeff" + DESCRIPTION.replace("\n", ",\r\n"),
        DESCRIPTION.replace(",", ";").replace(".", ","),
        DESCRIPTION.replace("30.5", '"30,5"'),
    ],
)
def test_a_folder_is_stills_and_any_of_a_snapshots_files_opens_it(tmp_path, description):
    for name, depth in zip(("2", "10"), frames := scenes(2), strict=True):
        save(tmp_path, name, depth, description)
    recording = open_depth(tmp_path)
    np.testing.assert_array_equal(depths(recording), frames)
    assert (recording.is_stills, recording.camera.fx, recording.camera.cy) == (True, 30.5, 11)
    assert recording.owns(tmp_path / "2_Depth_metadata.csv")
    for file in tmp_path.glob("10_*"):
        np.testing.assert_array_equal(depths(open_depth(file)), frames[1:])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Brown Conrady", "None", "does not state its unit"),
        ("Fx,30.5", "Fx,", "lacks a usable"),
        ("y,24", "y,25", "is not 32x25 pixels"),
    ],
)
def test_what_is_left_open_is_named(tmp_path, old, new, message):
    save(tmp_path, "a", scenes(1)[0], DESCRIPTION.replace(old, new))
    with pytest.raises(BonecastError, match=message):
        open_depth(tmp_path)


def test_a_real_snapshot(real_data):
    (frame,) = open_depth(real_data / "formats/realsense_snapshot")
    assert (frame.depth[180, 320], np.median(frame.depth[frame.depth > 0])) == (2303, 2688)
    assert frame.camera.fx == 326.709137

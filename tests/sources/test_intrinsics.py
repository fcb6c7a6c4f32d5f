import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import open_depth
from bonecast.scene.camera import Camera
from bonecast.sources.intrinsics import EXAMPLE, choose_camera, read_calibration
from bonecast.system.errors import BonecastError
from tests.helpers.depth_files import scenes

SPEC = json.loads(EXAMPLE)
CAMERA = Camera(width=640, height=480, fx=520, fy=530, cx=310, cy=250)
BY_ROWS, BY_COLUMNS = [520, 0, 310, 0, 530, 250, 0, 0, 1], [520, 0, 0, 0, 530, 0, 310, 250, 1]
YAML = f"""image_width: 640
image_height: 480
camera_matrix: {{rows: 3, cols: 3, data: {BY_ROWS}}}
distortion_model: plumb_bob
distortion_coefficients:
  data: [0.1, -2e-05, 0., 0, 0]
"""


@pytest.fixture
def read(tmp_path):
    def read(spec):
        (tmp_path / "camera.json").write_text(json.dumps(spec))
        calibration = read_calibration(tmp_path / "camera.json")
        return calibration.camera, calibration.fps

    return read


def test_the_example_in_messages_is_valid(read):
    assert read(SPEC) == (Camera(width=640, height=480, fx=580, fy=580, cx=319.5, cy=239.5), 30)


def test_distortion_is_read_and_unknown_keys_are_ignored(read):
    camera, _ = read(SPEC | {"distortion": [0.1, 0, 0, 0, 0.2], "serial": "A12"})
    assert camera.distortion == (0.1, 0, 0, 0, 0.2)


@pytest.mark.parametrize("key", [key for key in SPEC if key != "fps"])
def test_a_missing_key_is_named(read, key):
    with pytest.raises(BonecastError, match=rf"camera\.json lacks {key};"):
        read({name: value for name, value in SPEC.items() if name != key})


@pytest.mark.parametrize(
    "change",
    [{"fps": -1}, {"fps": "30"}, {"fps": math.nan}, {"width": 5000}, {"fx": 10**400}],
    ids=str,
)
def test_a_bad_value_is_named(read, change):
    with pytest.raises(BonecastError, match=rf"camera\.json: .*{next(iter(change))} is"):
        read(SPEC | change)


@given(
    st.sampled_from([*SPEC, "distortion", "depth_scale", "max_radius", "fisheye"]),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=9
    ),
)
def test_any_value_gives_a_usable_camera_or_one_line(read, key, value):
    try:
        camera, fps = read(SPEC | {key: value})
    except BonecastError as error:
        assert key in str(error) and "\n" not in str(error)
    else:
        assert 0 <= fps < math.inf and camera.fx > 0 and 1 <= camera.width <= 4096


def test_open3d_lists_its_matrix_by_columns(read):
    assert read({"width": 640, "height": 480, "intrinsic_matrix": BY_COLUMNS}) == (CAMERA, None)
    with pytest.raises(BonecastError, match="by columns for Open3D"):
        read({"width": 640, "height": 480, "intrinsic_matrix": BY_ROWS})


def test_ros_lists_its_matrix_by_rows(tmp_path):
    (tmp_path / "a.YML").write_text(YAML)
    camera = read_calibration(tmp_path / "a.YML").camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (520, 530, 310, 250)
    assert camera.distortion == (0.1, -2e-5, 0, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YAML + "a: !!python/object/apply:os.getcwd []", "not plain YAML"),
        (YAML + "image_width: 320", "duplicate key.*line 7"),
        (YAML.replace("plumb_bob", "omni"), "not supported"),
        (YAML.replace("520", "'520'"), "camera_matrix is not a flat list"),
        (YAML.replace("520", "9" * 400), "too large"),
        (YAML.replace("image_height", "rows"), "lacks image_height"),
        ("[1]", "does not hold a YAML mapping"),
    ],
    ids=["code", "twice", "lens", "text", "huge", "missing", "list"],
)
def test_bad_yaml_is_named(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(BonecastError, match=message):
        read_calibration(tmp_path / "a.yaml")


@pytest.mark.parametrize("choice", ["520,530,310,250", "520 530, 310 250", (520, 530, 310, 250)])
def test_four_numbers_take_the_images_size(choice):
    assert choose_camera(choice, (640, 480)).camera == CAMERA


def test_a_real_ros_file(real_data):
    camera = read_calibration(real_data / "formats/images/ros_camera_info.yaml").camera
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (1168.68, 1169.01, 295.015, 252.247)
    assert camera.distortion == (-1.04482, 1.59252, -0.0196308, 0.0287906, 0)


@pytest.mark.parametrize(
    ("blank", "preset", "focal"),
    [(9, "d435", 319.1), (0, "d435", 460), (0, "d435-depth", 319.1), (9, "d435-color", 460)],
)
def test_a_d435_is_told_by_its_left_edge_to_be_aligned_or_not(tmp_path, blank, preset, focal):
    depth = scenes(1, 640, 360)[0]
    depth[:, :blank] = 0
    np.save(tmp_path / "depth.npy", depth / 1000)
    assert open_depth(tmp_path / "depth.npy", camera=preset).camera.fx == focal


@pytest.mark.parametrize("background", [0, 65000, 65535])
def test_a_d435_without_its_background_is_ambiguous(tmp_path, background):
    depth = np.pad(scenes(1, 440, 360)[0], ((0, 0), (100, 100)), constant_values=background)
    np.save(tmp_path / "depth.npy", depth)
    with pytest.raises(BonecastError, match=r"aligned to colour.*d435-color.*d435-depth"):
        open_depth(tmp_path / "depth.npy", camera="d435", depth_scale=0.001)


@pytest.mark.parametrize(
    "name",
    [
        "depth/stereo/pointing",
        "depth/stereo/rehab",
        "depth/bed/sheet",
        "formats/realsense_bag/single_depth_color_640x480.bag",
    ],
)
def test_the_d435_preset_fits_real_depth_whether_aligned_or_not(real_data, name):
    own, typical = (open_depth(real_data / name, camera=given).camera for given in (None, "d435"))
    assert typical.fx == pytest.approx(own.fx, rel=0.03)


@pytest.mark.parametrize(
    "text",
    [
        "30 0 15\n0 31 11.5\n0 0 1\n",
        "\ufeff# K\r\n3.0e+01\t0\t1.5e+01\t\r\n0\t31\t11.5\r\n0\t0\t1\r\n\r\n",
        "30,0,15\n0,31,11.5\n0,0,1",
        "30,0;0;15,0\n0;31,0;11,5\n0;0;1",
        "[[30., 0., 15.], [0., 31., 11.5], [0., 0., 1.]]",
        "[[30,0,15],[0,31,11.5],[0,0,1]]",
        "30 0 15 0\n0 31 11.5 0\n0 0 1 0\n0 0 0 1",
        "30 0 0\n0 31 0\n15 11.5 1",
        "30 31 15 11.5",
    ],
)
def test_a_matrix_in_a_text_file_is_given_or_found(tmp_path, text):
    np.save(tmp_path / "depth.npy", scenes(1)[0] / 1000)
    (file := tmp_path / "intrinsics.txt").write_text(text, encoding="utf-8", newline="")
    for choice in (file, None, np.array([[30, 0, 15], [0, 31, 11.5], [0, 0, 1]])):
        camera = open_depth(tmp_path / "depth.npy", camera=choice).camera
        assert (camera.fx, camera.fy, camera.cx, camera.cy) == (30, 31, 15, 11.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("525 0 319.5\n0 525 239.5\n0 0 1", "for about 639x479 pixels"),
        ("30 0 15\n0 31 11", "no camera matrix"),
        ("0.6 0.8 0\n-0.8 0.6 0\n0 0 1", "no camera matrix"),
    ],
)
def test_other_text_is_no_matrix(tmp_path, text, message):
    np.save(tmp_path / "depth.npy", scenes(1)[0] / 1000)
    (file := tmp_path / "K.txt").write_text(text)
    with pytest.raises(BonecastError, match=message):
        open_depth(tmp_path / "depth.npy", camera=file)

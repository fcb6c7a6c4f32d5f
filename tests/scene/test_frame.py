import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.system.errors import BonecastError

CAMERA = Camera(width=160, height=120, fx=140, fy=140, cx=79.5, cy=59.5)
ROOM = np.random.default_rng(0).integers(1500, 5000, (120, 160)).astype(np.uint16)

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_frame_keeps_what_it_was_given(dtype):
    buffer, pose = (ROOM / (1000 if dtype == np.float32 else 1)).astype(dtype), np.eye(4)
    frame = DepthFrame(buffer, CAMERA, time=1.5, index=3, pose=pose)
    buffer[:] = pose[:] = 0
    np.testing.assert_array_equal(frame.depth, ROOM)
    np.testing.assert_allclose(frame.pose, np.eye(4))
    assert (frame.camera, frame.time, frame.index) == (CAMERA, 1.5, 3)


def test_an_array_that_is_handed_over_is_not_copied():
    assert DepthFrame(ROOM, CAMERA, copy=False).millimetres is ROOM


@pytest.mark.parametrize(("depth", "scale"), [(ROOM * 4, 0.00025), (ROOM.astype("f4"), 0.001)])
def test_depth_scale_gives_the_unit(depth, scale):
    np.testing.assert_array_equal(DepthFrame(depth, CAMERA, depth_scale=scale).depth, ROOM)


def test_a_finer_unit_that_is_not_given_is_not_silent():
    with pytest.warns(UserWarning, match="depth_scale") as caught:
        DepthFrame(ROOM * 4, CAMERA)
    assert caught[0].filename == __file__
    assert DepthFrame(ROOM * 4, CAMERA, depth_scale=0.001).depth.max() == ROOM.max() * 4


@pytest.mark.parametrize("share", [0.05, 0.95, 1])
@pytest.mark.parametrize(
    ("mark", "unit", "scale"),
    [(65000, 1, None), (32001, 1, None), (9999, 1, None), (20.0, 0.001, None), (65000, 4, 0.00025)],
)
def test_a_mark_for_the_background_is_no_reading(mark, unit, scale, share):
    is_background = np.arange(160) < 160 * share
    depth = np.where(is_background, mark, ROOM * unit)
    frame = DepthFrame(depth, CAMERA, depth_scale=scale)
    np.testing.assert_array_equal(frame.depth, np.where(is_background, 0, ROOM))


def test_a_mark_does_not_decide_the_unit():
    depth = np.where(np.arange(160) < 152, 1000.0, ROOM / 1000)
    np.testing.assert_array_equal(DepthFrame(depth, CAMERA).depth[:, 152:], ROOM[:, 152:])


def test_a_far_wall_is_no_mark():
    hall = np.where(np.arange(160) < 60, ROOM + 20000, ROOM)
    np.testing.assert_array_equal(DepthFrame(hall, CAMERA).depth, hall)


def test_a_pose_is_made_rigid_and_may_be_far_from_its_origin():
    pose = np.array([[0.707, -0.707, 0, 5e5], [0.707, 0.707, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    found = DepthFrame(ROOM, CAMERA, pose=pose).pose
    np.testing.assert_allclose(found, pose, atol=1e-3)
    np.testing.assert_allclose(found[:3, :3] @ found[:3, :3].T, np.eye(3), atol=1e-12)
    assert DepthFrame(ROOM, CAMERA).pose is None


@pytest.mark.parametrize(
    "depth",
    [
        ROOM.astype(">u2"),
        ROOM.astype(np.int16),
        ROOM.astype(np.uint64),
        ROOM.tolist(),
        np.asfortranarray(ROOM),
        np.asfortranarray(ROOM / 1000),
        np.repeat(ROOM, 2, axis=1)[:, ::2],
        np.frombuffer(ROOM.tobytes(), np.uint16).reshape(ROOM.shape),
        (ROOM / 1000).astype(">f4"),
    ],
)
def test_every_layout_gives_the_same_plain_array(depth):
    millimetres = DepthFrame(depth, CAMERA).millimetres
    assert millimetres.dtype == np.dtype(np.uint16)
    assert millimetres.flags.c_contiguous and millimetres.flags.writeable
    np.testing.assert_array_equal(millimetres, ROOM)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.uint16, [0, 65535]),
        (np.int16, [-1, -32768]),
        (np.int32, [-5, 65535, 65536 + 2000]),
        (np.float16, [np.inf, 70, 60000]),
        (np.float32, [np.nan, np.inf, -np.inf, -1, 65.535, 67.5, 3e38]),
    ],
)
def test_non_readings_become_zero_and_the_input_is_untouched(dtype, values):
    depth = np.full((120, 160), 2 if np.dtype(dtype).kind == "f" else 2000, dtype)
    depth[0, : len(values)] = values
    before = depth.copy()
    row = DepthFrame(depth, CAMERA).millimetres[0]
    assert row[: len(values) + 1].tolist() == [0] * len(values) + [2000]
    np.testing.assert_array_equal(depth, before)


@given(st.floats())
def test_any_float_is_rounded_or_dropped(metres):
    depth = ROOM / 1000
    depth[1, 1] = metres
    rounded = round(metres * 1000) if math.isfinite(metres * 1000) else 0
    assert DepthFrame(depth, CAMERA).millimetres[1, 1] == (rounded if 0 < rounded < 65535 else 0)


@pytest.mark.parametrize("value", [0, 65535, np.nan, np.inf, 65.535])
def test_a_frame_without_readings_is_valid(value):
    assert not DepthFrame(np.full((120, 160), value), CAMERA).millimetres.any()


@pytest.mark.parametrize(("value", "millimetres"), [(100, 100), (0.05, 50), (8000, 8000)])
def test_a_covered_lens_or_a_flat_wall_is_valid(value, millimetres):
    assert (DepthFrame(np.full((120, 160), value), CAMERA).millimetres == millimetres).all()


@pytest.mark.parametrize(("stray", "kept"), [(900.0, 0), (3, 3)])
def test_stray_pixels_do_not_decide_the_unit(stray, kept):
    depth = np.full((120, 160), 0 * stray)
    depth[50:56, 50:56] = stray
    assert DepthFrame(depth, CAMERA).millimetres.max() == kept


@pytest.mark.parametrize(
    ("depth", "message"),
    [
        (ROOM.astype(np.float32), "floats are metres.*`depth_scale`"),
        (np.where(np.arange(160) < 10, ROOM, 0.0), "0.001 for millimetres"),
        (ROOM / 1e6, "floats are metres"),
        (ROOM // 1000, "integers are millimetres"),
        (ROOM.astype(np.uint8), "8-bit"),
        (ROOM > 0, "bool"),
        (np.dstack([ROOM] * 3), "colour"),
        (ROOM.ravel(), r"give \(120, 160\)"),
        (ROOM.T, "120x160 but the camera is 160x120"),
        (None, "shape"),
    ],
)
def test_what_no_depth_camera_gives_is_refused(depth, message):
    with pytest.raises(BonecastError, match=message):
        DepthFrame(depth, CAMERA)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera": None}, "intrinsics"),
        ({"time": np.nan}, "time"),
        ({"index": 1.5}, "index"),
        ({"depth_scale": 1000}, "0.001 for 1000 a metre"),
        ({"depth_scale": 1}, "each value is 1 m"),
        ({"pose": np.eye(3)}, "pose is not a 4x4"),
        ({"pose": np.diag([1, -1, 1, 1])}, "mirrors"),
    ],
)
def test_other_bad_arguments_are_named(change, message):
    with pytest.raises(BonecastError, match=message):
        DepthFrame(ROOM, **{"camera": CAMERA} | change)


@pytest.mark.parametrize(
    "shape", [(1, 120, 160), (120, 160, 1), (1, 1, 120, 160), (1, 120, 160, 1)]
)
def test_a_lone_channel_or_batch_is_taken_off(shape):
    np.testing.assert_array_equal(DepthFrame(ROOM.reshape(shape), CAMERA).depth, ROOM)


@pytest.mark.training
def test_a_tensor_may_have_a_gradient():
    import torch

    tensor = torch.tensor(ROOM[None] / 1000, dtype=torch.float32, requires_grad=True)
    np.testing.assert_array_equal(DepthFrame(tensor, CAMERA).depth, ROOM)

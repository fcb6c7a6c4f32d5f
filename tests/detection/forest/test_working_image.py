from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import Camera
from bonecast.detection.forest.working_image import (
    HOLE,
    MAX_RUN,
    OUTSIDE,
    Resampler,
    fill_holes,
    resampler_for,
    with_rim,
)


def plain_run_ends(image):
    """For each hole in a short run within one surface, the sum of the run's ends."""
    sums = np.zeros(image.shape, int)
    for row, out in zip(image.astype(int), sums, strict=True):
        for is_hole, run in groupby(range(len(row)), lambda n, row=row: row[n] == HOLE):
            run = list(run)
            if is_hole and len(run) <= MAX_RUN:
                left, right = row[run[0] - 1], row[run[-1] + 1]
                out[run] = (left + right) * (left and right and abs(left - right) <= 120)
    return sums


@pytest.mark.parametrize("lost", [0.1, 0.6, 0.9])
def test_the_kernel_matches_a_plain_reference(lost):
    rng = np.random.default_rng(0)
    depth = rng.integers(2000, 2200, (60, 70), np.uint16) * (rng.random((60, 70)) > lost)
    image = with_rim(depth, fill=False)
    across, down = plain_run_ends(image), plain_run_ends(image.T).T
    wanted = np.where((across > 0) & (down > 0), (across + down) // 4, image)
    assert (wanted != image).any() and (wanted == HOLE).any()
    fill_holes(image)
    np.testing.assert_equal(image, wanted)


def test_a_shadow_and_a_long_gap_stay():
    depth = np.full((60, 60), 3000, np.uint16)
    depth[:, :30] = 2000
    depth[10:14, 28:32] = depth[20:50, 10:13] = depth[5:9, 5:9] = 0
    image = with_rim(depth)[1:-1, 1:-1]
    assert (image[10:14, 28:32] == HOLE).all() and (image[20:50, 10:13] == HOLE).all()
    assert (image[5:9, 5:9] == 2000).all()


def slope(camera):
    """Millimetres to a tilted wall."""
    rays = camera.rays(camera.pixel_grid())
    return np.nan_to_num(2000 / (1 + 0.2 * rays[..., 0] - 0.1 * rays[..., 1])).astype(np.uint16)


@settings(max_examples=15)
@given(st.integers(40, 200), st.floats(0.6, 2), st.floats(-0.2, 0.2), st.sampled_from([0, 0.1]))
def test_every_camera_gives_the_same_working_image(width, focus, shift, bend):
    focal, cx = focus * width, width * (0.5 + shift)
    camera = Camera(
        width=width, height=60, fx=focal, fy=focal * 1.1, cx=cx, cy=30, distortion=(bend, 0, 0, 0)
    )
    resampler = Resampler(camera)
    image = resampler(slope(camera))
    inside = image != OUTSIDE
    assert inside[1:-1, 1:-1].mean() > 0.8
    assert not inside[[0, -1]].any() and not inside[:, [0, -1]].any()
    half_pixel = 0.4 / min(focal, 200)
    np.testing.assert_allclose(image[inside], slope(resampler.working)[inside], rtol=half_pixel)
    back = resampler.to_input(image)
    np.testing.assert_allclose(back[back > 0], slope(camera)[back > 0], rtol=2 * half_pixel)


def test_missing_readings_become_holes():
    camera = Camera(width=8, height=6, fx=200, fy=200, cx=3.5, cy=2.5)
    depth = np.arange(48, dtype=np.uint16).reshape(6, 8)
    image = Resampler(camera)(depth)
    assert image[1, 1] == HOLE
    assert image[1:-1, 1:-1].ravel()[1:].tolist() == list(range(1, 48))


def test_a_wide_lens_is_not_cropped():
    working = Resampler(Camera(width=512, height=512, fx=150, fy=150, cx=255.5, cy=255.5)).working
    assert working.width / working.fx == pytest.approx(512 / 150, rel=0.01)


@pytest.mark.parametrize("roll", [0, 45, 90, 135, 270])
def test_a_table_at_any_roll_reads_the_lens_and_inverts_little_of_it(roll, monkeypatch):
    camera = Camera.preset("kinect2", 128, 106)  # its model folds back beyond the corners
    upright, sizes, rays = resampler_for(camera), [], Camera.rays
    with monkeypatch.context() as patch:
        patch.setattr(Camera, "rays", lambda c, at: sizes.append((c, at.size)) or rays(c, at))
        rolled = Resampler(camera, roll)
    assert max([0] + [size for lens, size in sizes if lens == camera]) < upright.sources.size / 4
    is_read = rolled.sources >= 0
    read = camera.rays(camera.pixel_grid()).reshape(-1, 3)[rolled.sources[is_read]]
    wanted = rolled.working.rays(rolled.working.pixel_grid())[is_read] @ rolled.levelling
    assert np.abs(read - wanted).max() < 1.5 / camera.fx
    assert is_read.sum() == pytest.approx((upright.sources >= 0).sum(), rel=0.02)

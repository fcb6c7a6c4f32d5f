"""The pen, against distances taken plainly."""

import numpy as np
import pytest
from PIL import Image

from bonecast.drawing.pen import CIRCLE, Pen

CENTRES = np.stack(np.meshgrid(np.arange(60), np.arange(40)), axis=-1)[:, :, None] + 0.5


def drawn(pen):
    pen.draw_on(image := Image.new("RGB", (60, 40)))
    return np.array(image)[..., 0]


@pytest.mark.parametrize("seed", range(12))
def test_a_line_covers_what_lies_within_half_its_width(seed):
    rng, pen = np.random.default_rng(seed), Pen(2)
    line, width = rng.uniform(-10, 60, (1 + seed % 4, 2)), rng.uniform(0.5, 5)
    pen.lines(np.array([line, line * np.nan]), width, (200, 0, 0), 128)
    steps = np.diff(line, axis=0, prepend=line[:1])
    along = ((line - CENTRES) * steps).sum(axis=-1) / ((steps**2).sum(axis=-1) + 1e-12)
    gaps = np.linalg.norm(line - along.clip(0, 1)[..., None] * steps - CENTRES, axis=-1).min(-1)
    np.testing.assert_allclose(drawn(pen), 100.4 * (width + 0.5 - gaps).clip(0, 1), atol=0.6)


def test_a_polygon_is_filled_and_cut_to_the_image():
    pen = Pen(1)
    pen.polygons((50, 10) + 25 * CIRCLE[None], (255, 0, 0), 255)
    red, radii = drawn(pen), np.linalg.norm(CENTRES[:, :, 0] - (50, 10), axis=-1)
    assert (red[radii < 24.5] == 255).all() and not red[radii > 25.5].any()

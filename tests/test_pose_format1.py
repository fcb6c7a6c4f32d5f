"""Models of format 1 must keep working.

Bonecast 0.1.0 made `released/model-1.npz` with `bonecast train --mocap CMU --preset smoke`,
and `released/model-1.json` holds what it found with that model in the bundled clip's first frame.
"""

import json
from pathlib import Path

import numpy as np
from toys import demo_frame, demo_survey

from bonecast import Tracker
from bonecast.forest.resample import FOCAL, HOLE, OUTSIDE
from bonecast.forest.trees import part_probabilities
from bonecast.model import Model
from bonecast.pose import evidence
from bonecast.pose.format1 import crops

MODEL = Path(__file__).parent / "released" / "model-1.npz"
SIZE = np.array([crops.CROP_WIDTH, crops.CROP_HEIGHT])
CORNER = np.array([crops.CROP_LEFT, crops.CROP_TOP])


def test_it_finds_what_it_found_when_it_was_made():
    wanted = json.loads(MODEL.with_suffix(".json").read_text())
    bodies = Tracker(model=MODEL).update(demo_frame()[0]).bodies
    for field in ("positions", "confidence"):
        np.testing.assert_allclose([getattr(b, field) for b in bodies], wanted[field], atol=0.004)


def test_it_serves_the_fast_preset():
    frame, truth = demo_frame()
    bodies = Tracker(model=MODEL, preset="fast").update(frame).bodies
    assert np.median(np.linalg.norm([b.positions for b in bodies] - truth, axis=2)) < 0.1


def test_it_is_saved_as_it_was(tmp_path):
    Model.load(MODEL).save(tmp_path / "again.npz")
    np.testing.assert_equal(dict(np.load(tmp_path / "again.npz")), dict(np.load(MODEL)))


def test_crops_match_a_plain_projection():
    found = demo_survey()
    chest = found.candidates.chests[0]
    grid = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=2).reshape(-1, 2)
    plane = np.column_stack([CORNER + (grid + 0.5) * crops.CROP_PIXEL, np.zeros(len(grid))])
    points = evidence.from_view(plane.astype(np.float32), chest)
    pixels = np.rint(found.centre + FOCAL * points[:, :2] / points[:, 2:]).astype(int)
    depth = found.image[tuple(pixels[:, ::-1].clip(0, np.array(found.image.shape) - 1).T)]
    behind = np.linalg.norm(chest[:3]) * (depth / 1000 / points[:, 2] - 1)
    codes = np.rint(128 + behind / crops.CROP_STEP).clip(1, 255)
    codes[depth == HOLE], codes[depth == OUTSIDE] = 255, 0
    assert len(set(codes)) > 50
    assert (
        crops.depth_crops(found.image, found.centre, chest[None]).ravel() == codes
    ).mean() > 0.995


def test_the_part_grid_matches_a_plain_histogram():
    found = demo_survey()
    chest, owners = found.candidates.chests[0], found.candidates.owners
    viewed, cell = evidence.to_view(found.samples.points, chest), crops.CROP_PIXEL * 4
    flat = viewed[:, :2] / (1 + viewed[:, 2:] / np.linalg.norm(chest[:3]))
    cells = np.floor((flat - CORNER) / cell).astype(int)
    inside = ((cells >= 0) & (cells < SIZE // 4)).all(axis=1) & (np.abs(viewed[:, 2]) <= 1)
    shares = part_probabilities(found.forest.leaves, found.samples.reached)
    shares[:, 0] = (1 - shares[:, 0]) * (owners > 0)
    shares[owners > 0, 1:] = 0
    areas = np.zeros((*SIZE[::-1] // 4, 32))
    np.add.at(areas, tuple(cells[inside].T[::-1]), shares[inside] * found.area)
    expected = (255 * np.sqrt(areas) / cell).clip(max=255)
    grid = crops.part_grid(found.forest.leaves, *found.samples[1:3], owners, 0, chest, found.area)
    np.testing.assert_allclose(grid, expected, atol=1.01)

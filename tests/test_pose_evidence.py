import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from toys import demo_frame, demo_survey

from bonecast.forest.resample import FOCAL, HOLE, OUTSIDE
from bonecast.forest.search import SAMPLE_AREA
from bonecast.forest.trees import part_probabilities
from bonecast.pose import evidence
from bonecast.skeleton import CHEST

SIZE = np.array([evidence.CROP_WIDTH, evidence.CROP_HEIGHT])
CORNER = np.array([evidence.CROP_LEFT, evidence.CROP_TOP])


@given(st.floats(-4, 4), st.floats(-3, 3), st.floats(0.3, 8))
def test_a_view_looks_straight_at_the_chest_and_keeps_distances(x, y, z):
    chest = np.array([x, y, z, 1], dtype=np.float32)
    points = np.array([(0, 0, 0), (x, y, z), (1, -2, 3)], dtype=np.float32)
    viewed, turn = evidence.to_view(points, chest), evidence.view_of(chest)[0]
    distance = np.linalg.norm([x, y, z])
    np.testing.assert_allclose(viewed[:2], [(0, 0, -distance), (0, 0, 0)], atol=1e-5)
    np.testing.assert_allclose(evidence.from_view(viewed, chest), points, atol=1e-5)
    assert np.linalg.det(turn) > 0.999 and turn[0, 1] == 0


def test_crops_match_a_plain_projection():
    found = demo_survey()
    chest = found.candidates.chests[0]
    grid = np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=2).reshape(-1, 2)
    plane = np.column_stack([CORNER + (grid + 0.5) * evidence.CROP_PIXEL, np.zeros(len(grid))])
    points = evidence.from_view(plane.astype(np.float32), chest)
    pixels = np.rint(found.centre + FOCAL * points[:, :2] / points[:, 2:]).astype(int)
    depth = found.image[tuple(pixels[:, ::-1].clip(0, np.array(found.image.shape) - 1).T)]
    behind = np.linalg.norm(chest[:3]) * (depth / 1000 / points[:, 2] - 1)
    codes = np.rint(128 + behind / evidence.CROP_STEP).clip(1, 255)
    codes[depth == HOLE], codes[depth == OUTSIDE] = 255, 0
    assert len(set(codes)) > 50
    assert (found.crops[0].ravel() == codes).mean() > 0.995


def test_the_part_grid_matches_a_plain_histogram():
    found = demo_survey()
    chest, owners = found.candidates.chests[0], found.candidates.owners
    viewed, cell = evidence.to_view(found.samples.points, chest), evidence.CROP_PIXEL * 4
    flat = viewed[:, :2] / (1 + viewed[:, 2:] / np.linalg.norm(chest[:3]))
    cells = np.floor((flat - CORNER) / cell).astype(int)
    inside = ((cells >= 0) & (cells < SIZE // 4)).all(axis=1) & (np.abs(viewed[:, 2]) <= 1)
    shares = part_probabilities(found.forest.leaves, found.samples.reached)
    shares[:, 0] = (1 - shares[:, 0]) * (owners > 0)
    shares[owners > 0, 1:] = 0
    areas = np.zeros((*SIZE[::-1] // 4, 32))
    np.add.at(areas, tuple(cells[inside].T[::-1]), shares[inside] * SAMPLE_AREA)
    expected = (255 * np.sqrt(areas) / cell).clip(max=255)
    np.testing.assert_allclose(found.evidence(0).grid, expected, atol=1.01)


def test_the_strongest_modes_lie_on_the_joints():
    found, (_, truth) = demo_survey(), demo_frame()
    chest, modes = found.candidates.chests[0], found.evidence(0).modes
    joints = truth[np.linalg.norm(truth[:, CHEST] - chest[:3], axis=1).argmin()]
    strongest = evidence.from_view(modes[:, 0, :3].copy(), chest)
    assert np.median(np.linalg.norm(strongest - joints, axis=1)) < 0.06
    assert (np.diff(modes[..., 3], axis=1) <= 0).all()

"""Body parts as cylinders along the bones."""

from dataclasses import replace

import numpy as np
import pytest

from bonecast import JOINTS, PARTS, Body
from bonecast.detection.part_shapes import cylinders_of, nearest_cylinders, part_likelihoods
from bonecast.geometry.rotations import matrix_from_vectors
from bonecast.scene.skeleton import REST_POSE

AT_REST = Body(id=0, positions=REST_POSE, confidence=np.ones(20), seen=np.ones(20, bool))


def plain_gaps(points, cylinders):
    """`(points, cylinders)` metres to the nearest point of each solid cylinder."""
    offsets = points[:, None].astype(float) - cylinders["centre"]
    along = (offsets * cylinders["axis"]).sum(axis=2)
    beside = np.linalg.norm(offsets - along[..., None] * cylinders["axis"], axis=2)
    outside = [beside - cylinders["radius"], abs(along) - cylinders["half_length"]]
    return np.linalg.norm(np.clip(outside, 0, None), axis=0)


def likeliest(point, body, rotation):
    points = np.float32(rotation @ point)[:, None]
    likelihoods = part_likelihoods(points, np.zeros(1, np.int32), cylinders_of([body], rotation))
    return PARTS[likelihoods.argmax()]


@pytest.mark.parametrize("seed", range(3))
def test_the_kernels_match_plain_geometry(seed):
    rng = np.random.default_rng(seed)
    poses = REST_POSE + rng.normal(0, 0.1, (2, 20, 3))
    bodies = [replace(AT_REST, positions=pose, confidence=rng.random(20)) for pose in poses]
    cylinders = cylinders_of(bodies, np.eye(3))
    points = np.float32(rng.choice(poses.reshape(-1, 3), 301) + rng.normal(0, 0.1, (301, 3)))
    gaps = plain_gaps(points, cylinders)

    nearest, least = nearest_cylinders(points.T.copy(), cylinders)
    np.testing.assert_allclose(least, gaps.min(axis=1), atol=1e-5)
    np.testing.assert_allclose(least, gaps[np.arange(301), nearest], atol=1e-5)

    people, spreads = cylinders["person"][nearest], cylinders["spread"]
    densities = (1 + (gaps / spreads) ** 2) ** -4 / spreads**3
    wanted = np.zeros((len(PARTS), 301))
    np.maximum.at(
        wanted, cylinders["part"], (densities * (people[:, None] == cylinders["person"])).T
    )
    found = part_likelihoods(points.T.copy(), people, cylinders)
    np.testing.assert_allclose(found, wanted, rtol=1e-3)


@pytest.mark.parametrize("scale", [0.55, 1])
@pytest.mark.parametrize(
    ("part", "point"),
    [
        ("left_head_top", (0.03, 1.63, 0.07)),
        ("neck", (0, 1.43, 0.055)),
        ("right_chest", (-0.04, 1.25, 0.11)),
        ("left_belly", (0.04, 1, -0.12)),
        ("left_elbow", (0.43, 1.37, 0)),
        ("right_wrist", (-0.65, 1.36, 0)),
        ("right_hand", (-0.8, 1.34, 0.03)),
        ("left_ankle", (0.14, 0.13, 0)),
        ("right_foot", (-0.1, 0.05, 0.15)),
    ],
)
def test_skin_has_its_part_at_any_size_and_turn(part, point, scale):
    body = replace(AT_REST, positions=scale * REST_POSE)
    for rotation in matrix_from_vectors(np.random.default_rng(0).normal(size=(3, 3))):
        assert likeliest(scale * np.array(point), body, rotation) == part


def test_an_unsure_hand_yields_to_the_belly_that_it_lies_on():
    arm = [JOINTS.index("left_wrist"), JOINTS.index("left_hand")]
    positions, confidence = REST_POSE.copy(), np.ones(20)
    positions[arm], confidence[arm] = [(0.14, 1, 0.12), (0.06, 1, 0.12)], 0.2
    body, point = replace(AT_REST, positions=positions), np.array([0.05, 1, 0.13])
    assert likeliest(point, body, np.eye(3)) == "left_hand"
    assert likeliest(point, replace(body, confidence=confidence), np.eye(3)) == "left_belly"


def test_a_missing_joint_takes_only_its_own_parts_with_it():
    positions = REST_POSE.copy()
    positions[JOINTS.index("left_hip")] = np.nan
    body = replace(AT_REST, positions=positions, confidence=np.full(20, np.nan))
    cylinders = cylinders_of([body], np.eye(3))
    assert set(PARTS[1:]) - {PARTS[part] for part in cylinders["part"]} == {"left_thigh"}
    assert all(np.isfinite(cylinders[field]).all() for field in cylinders.dtype.names)

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bonecast.detection import glimpses
from bonecast.detection.forest.working_image import FOCAL, HOLE, OUTSIDE
from bonecast.detection.view import from_view, view_of
from bonecast.scene.skeleton import JOINTS, mirror_order
from tests.helpers.demo_clip import demo_forest_output, demo_image


def test_codes_match_a_plain_projection():
    found = demo_forest_output()
    chest = found.candidates.chests[0]
    points = np.random.default_rng(0).uniform(-2, 2, (2, 4000)).astype(np.float32)
    rays = from_view(np.pad(points.T, ((0, 0), (0, 1))).copy(), chest)
    pixels = np.rint(found.centre + FOCAL * rays[:, :2] / rays[:, 2:]).astype(int)
    depth = found.image[tuple(pixels[:, ::-1].clip(0, np.array(found.image.shape) - 1).T)]
    behind = np.linalg.norm(chest) * (depth / 1000 / rays[:, 2] - 1)
    codes = np.rint(128 + behind / glimpses.CODE_STEP).clip(1, 255)
    codes[depth == HOLE], codes[depth == OUTSIDE] = 255, 0
    assert len(set(codes)) > 50 and 0 in codes
    assert (glimpses.read_codes(demo_image(), *view_of(chest), points) == codes).mean() > 0.995


@given(st.sampled_from([np.nan, np.inf, -np.inf, 1e30]), st.integers(0, 1))
def test_a_wild_point_reads_as_outside_the_frame(value, axis):
    found, points = demo_forest_output(), np.zeros((2, 40), dtype=np.float32)
    points[axis] = value
    assert not glimpses.read_codes(demo_image(), *view_of(found.candidates.chests[0]), points).any()


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-1, 1), st.floats(2, 6))
def test_a_glimpse_is_centred_on_its_joint_and_keeps_its_size_in_metres(x, y, z, distance):
    joints = np.tile(np.float32([x, y, z]), (20, 1))
    points = glimpses.glimpse_points(joints, 1 / distance, 0.04).reshape(2, 20, -1)
    offsets = points * (distance + z) / distance - np.array([x, y])[:, None, None]
    np.testing.assert_allclose(offsets[:, 4], 0.04 * glimpses.PATTERN, atol=1e-5)
    np.testing.assert_allclose(offsets[:, 12], offsets[:, 4] * [[-1], [1]], atol=1e-5)


def test_descriptions_match_numpy():
    rng = np.random.default_rng(0)
    codes = rng.integers(256, size=(20, glimpses.POINTS), dtype=np.uint8)
    joints = rng.uniform(-1, 1, (20, 3)).astype(np.float32)
    modes = rng.uniform(-1, 1, (20, 3, 4)).astype(np.float32)
    inputs = np.full((20, glimpses.GLIMPSE_SIZE), np.nan, dtype=np.float32)
    glimpses.encode_glimpses(codes.ravel(), joints, modes, 0.4, inputs)

    def squashed(vectors, gain, damping):
        return gain * vectors / (1 + damping * np.linalg.norm(vectors, axis=1, keepdims=True))

    for joint, name in enumerate(JOINTS):
        right = name.startswith("right")
        flip, others = [-1 if right else 1, 1, 1], joints[mirror_order(JOINTS)] if right else joints
        rows = codes[joint] - np.rint(128 + 100 * joints[joint, 2]).astype(int) + 255
        rows[codes[joint] == 0], rows[codes[joint] == 255] = 0, 510
        density = modes[joint, :, 3:]
        to_modes = squashed((modes[joint, :, :3] - joints[joint]) * flip, 6 * (density > 0), 3)
        parts = [
            glimpses.CHANNELS[rows],
            squashed((others - joints[joint]) * flip, 2.5, 1),
            np.hstack([to_modes, density]),
            [*joints[joint] * flip, 0.8],
        ]
        np.testing.assert_allclose(inputs[joint], np.concatenate(parts, axis=None), atol=1e-5)

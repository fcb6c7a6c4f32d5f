"""Training must show the follower what tracking shows it."""

import numpy as np
import pytest

from bonecast.detection import glimpses
from bonecast.detection.config import UNSURE_GOOD_JOINTS, USUAL_STAGES
from bonecast.detection.follower import FOLLOWED_FIELDS, body_view, follow, start_modes
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import resampled
from bonecast.train.follower.examples import make_examples
from tests.helpers.demo_clip import shipped
from tests.helpers.puppets import puppet_assets

pytestmark = pytest.mark.training

SURENESS = 0.7


@pytest.fixture(scope="module")
def examples():
    return make_examples(puppet_assets(), (0,), 8, Forest.of(shipped().trees), shipped().refiner)


def views_of(examples, mirrored=False):
    """From the true joints. Also those joints, and every row."""
    import torch

    from bonecast.train.follower.inputs import BodyViews

    *images, joints = map(torch.from_numpy, examples[:4])
    sure, flags = torch.full(joints.shape[:2], SURENESS), torch.full((len(joints),), mirrored)
    return BodyViews(images, joints, sure, flags), joints, torch.arange(len(joints))


def images_of(examples):
    for start, (width, height, *centre) in zip(
        examples.starts, examples.cameras.tolist(), strict=True
    ):
        pixels = examples.pixels[start : start + int(height * width)].view(np.uint16)
        yield resampled(pixels.reshape(int(height), -1), tuple(centre))


@pytest.mark.parametrize("mirrored", [False, True])
def test_views_have_everybody_head_up_and_lead_back(examples, mirrored):
    views, joints, rows = views_of(examples, mirrored)
    viewed = views.to_view(joints)
    np.testing.assert_allclose(views.from_view(viewed, rows), joints, atol=1e-4)
    np.testing.assert_allclose(views.inputs.modes[:, :, 0, :3], viewed, atol=1e-4)
    assert (viewed[:, 3, 1] < viewed[:, 0, 1]).float().mean() > 0.8


def test_the_inputs_are_those_of_the_kernels_but_at_a_pixels_edge(examples):
    import torch

    views, joints, rows = views_of(examples)
    moved = views.to_view(joints) + 0.05
    ours = (
        views.inputs.coarse_patches(rows),
        views.inputs.glimpses(rows, moved, 0.04, torch.float32),
    )
    patches, tokens = (np.zeros(tuple(own.shape), np.float32) for own in ours)
    for n, image in enumerate(images_of(examples)):
        pose, summary = examples.joints[n].astype(float), views.inputs.summaries[n].numpy()
        view, modes = body_view(pose), np.zeros((20, 3, 4), np.float32)
        start_modes(pose, np.full(20, SURENESS), view[0], modes)
        codes = glimpses.read_codes(image, *view, glimpses.COARSE_PATCH)
        glimpses.encode_coarse_patch(summary, codes, patches[n])
        points = glimpses.glimpse_points(moved[n].numpy(), 1 / view[1], 0.04)
        codes = glimpses.read_codes(image, *view, points)
        glimpses.encode_glimpses(codes, moved[n].numpy(), modes, 1 / view[1], tokens[n])
    for own, wanted in zip(ours, (patches, tokens), strict=True):
        assert np.isclose(own, wanted, atol=1e-4).mean() > 0.9995


def test_the_kernel_gives_what_pytorch_gives(examples):
    from bonecast.train.refiner.network import Network

    follower, (views, _, rows) = shipped().follower, views_of(examples)
    wanted = np.zeros_like(examples.joints)
    for output in Network.of(follower)(views.inputs, rows, rows >= 0, UNSURE_GOOD_JOINTS)[1]:
        wanted[output.rows.numpy()] = views.from_view(output.joints, output.rows).numpy(force=True)
    poses = np.zeros(len(wanted), np.dtype(FOLLOWED_FIELDS, align=True))
    poses["positions"], poses["confidence"] = examples.joints, SURENESS
    for n, image in enumerate(images_of(examples)):
        follow(follower.weights, follower.config.stages, image, poses[n : n + 1])
    assert np.median(np.abs(poses["positions"] - wanted)) < 0.002
    assert np.median(np.abs(wanted - examples.joints)) > 0.004


def test_only_the_unsure_are_fitted_in_the_later_stages(examples):
    from bonecast.train.refiner.network import Network

    network, (views, _, rows) = Network.of(shipped().follower), views_of(examples)
    usual = network(views.inputs, rows, rows >= 0)[1][USUAL_STAGES - 1]
    good_joints = usual.confidence.sigmoid().sum(dim=1).numpy(force=True)
    sure = float(np.median(good_joints))
    _, outputs = network(views.inputs, rows, rows >= 0, sure)
    assert len(outputs[USUAL_STAGES - 1].rows) == len(rows)
    np.testing.assert_array_equal(outputs[USUAL_STAGES].rows, np.flatnonzero(good_joints < sure))

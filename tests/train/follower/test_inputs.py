"""Training must show the follower what tracking shows it."""

import numpy as np
import pytest

from bonecast.forest.trees import Forest
from bonecast.forest.working_image import resampled
from bonecast.pose.config import UNSURE_GOOD_JOINTS, USUAL_STAGES
from bonecast.pose.follower import FOLLOWED_FIELDS, follow
from bonecast.train.follower.examples import make_examples
from bonecast.train.follower.inputs import ImageInputs
from tests.helpers.demo_clip import shipped
from tests.helpers.puppets import puppet_assets


@pytest.fixture(scope="module")
def examples():
    return make_examples(puppet_assets(), (0,), 8, Forest.of(shipped().trees), shipped().refiner)


def inputs_of(examples, mirrored):
    sure, flags = np.full(examples.joints.shape[:2], 0.7), np.full(len(examples.joints), mirrored)
    return ImageInputs(examples.pixels, examples.images, examples.joints, sure, flags)


@pytest.mark.parametrize("mirrored", [False, True])
def test_views_have_everybody_head_up_and_lead_back(examples, mirrored):
    inputs = inputs_of(examples, mirrored)
    viewed = inputs.to_view(examples.joints)
    np.testing.assert_allclose(inputs.from_view(viewed), examples.joints, atol=1e-4)
    np.testing.assert_allclose(inputs.modes[:, :, 0, :3], viewed, atol=1e-4)
    assert np.mean(viewed[:, 3, 1] < viewed[:, 0, 1]) > 0.8


@pytest.mark.training
def test_the_kernel_gives_what_pytorch_gives(examples):
    from bonecast.train.refiner.network import Network

    follower, inputs = shipped().follower, inputs_of(examples, False)
    everybody, joints = np.ones(len(examples.joints), bool), np.zeros_like(examples.joints)
    for output in Network.of(follower)(inputs, everybody, UNSURE_GOOD_JOINTS)[1]:
        joints[output.rows] = output.joints.numpy(force=True)
    wanted = inputs.from_view(joints)
    poses = np.zeros(len(wanted), np.dtype(FOLLOWED_FIELDS, align=True))
    poses["positions"], poses["confidence"] = examples.joints, 0.7
    for n, (start, height, width, *centre) in enumerate(examples.images.tolist()):
        image = examples.pixels[start : start + height * width].reshape(height, width)
        follow(follower.weights, follower.config.stages, resampled(image, centre), poses[n : n + 1])
    assert np.median(np.abs(poses["positions"] - wanted)) < 0.002
    assert np.median(np.abs(wanted - examples.joints)) > 0.004


@pytest.mark.training
def test_only_the_unsure_are_fitted_in_the_later_stages(examples):
    from bonecast.train.refiner.network import Network

    network, inputs = Network.of(shipped().follower), inputs_of(examples, False)
    everybody = np.ones(len(examples.joints), bool)
    usual = network(inputs, everybody)[1][USUAL_STAGES - 1]
    good_joints = usual.confidence.sigmoid().sum(dim=1).numpy(force=True)
    sure = float(np.median(good_joints))
    _, outputs = network(inputs, everybody, sure)
    assert len(outputs[USUAL_STAGES - 1].rows) == len(everybody)
    np.testing.assert_array_equal(outputs[USUAL_STAGES].rows, np.flatnonzero(good_joints < sure))

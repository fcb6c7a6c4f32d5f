"""The PyTorch network, and the kernels that must match it."""

import numpy as np
import pytest

from bonecast.detection.forest_output import candidate_modes
from bonecast.detection.glimpses import read_codes
from bonecast.detection.refiner import Refiner, prefilter_score, refine, round_inputs
from bonecast.detection.view import view_of
from tests.helpers.demo_clip import demo_forest_output, demo_image
from tests.helpers.random_models import SMALL_CONFIG, random_refiner

pytestmark = pytest.mark.training


def test_the_kernels_give_what_pytorch_gives():
    import torch

    from bonecast.train.refiner.inputs import Inputs
    from bonecast.train.refiner.network import Network

    torch.manual_seed(0)
    network, found = Network(SMALL_CONFIG), demo_forest_output()
    for name, parameter in network.named_parameters():
        parameter.data += torch.randn_like(parameter) * (0.04 if "weight" in name else 0.02)
    refiner, (chests, _, _, summaries) = Refiner(SMALL_CONFIG, network.export()), found.candidates
    modes = np.array([candidate_modes(found, candidate) for candidate in range(len(chests))])
    rounded = map(round_inputs, chests, summaries, modes)
    chests, summaries, modes = map(np.array, zip(*rounded, strict=True))
    assert len(chests) >= 2

    def read_image(rows, points):  # since a stored crop is coarser
        own = zip(chests[rows], points.contiguous().numpy(), strict=True)
        return torch.tensor(
            np.array([read_codes(demo_image(), *view_of(c), at) for c, at in own])
        ).int()

    inputs = Inputs(read_image, torch.tensor(summaries), torch.tensor(modes))
    rows = torch.arange(len(chests))
    with torch.no_grad():
        prefilter, outputs = network(inputs, rows, rows >= 0)

    candidates = list(zip(chests, summaries, modes, strict=True))
    chances = [prefilter_score(refiner.weights, demo_image(), *c[:2]) for c in candidates]
    np.testing.assert_allclose(chances, prefilter.sigmoid(), atol=3e-3)
    for stages, output in enumerate(outputs, start=1):
        ours = [refine(refiner.weights, stages, 0.0, demo_image(), *c) for c in candidates]
        theirs = (output.score.sigmoid(), output.joints, output.confidence.sigmoid())
        for one, other in zip(zip(*ours, strict=True), theirs, strict=True):
            gaps = np.abs(np.array(one) - other.numpy())
            # Products have 8 bits, and after the first stage that can move a glimpse by a pixel.
            assert np.median(gaps) < 3e-3 and gaps.max() < (0.01 if stages == 1 else 0.04)
    assert (outputs[1].joints - outputs[0].joints).abs().mean() > 0.02


def test_platt_scaling_recovers_a_known_slope_and_offset():
    from bonecast.train.refiner.fitting import platt_scaling

    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 20000)
    hits = rng.logistic(size=len(logits)) < 0.6 * logits - 0.4
    np.testing.assert_allclose(platt_scaling(logits, hits), (0.6, -0.4), atol=0.05)


def test_a_network_made_from_a_trained_one_exports_it_again():
    from bonecast.train.refiner.network import Network

    trained = random_refiner()
    for name, layer in Network.of(trained).export().items():
        np.testing.assert_allclose(layer, trained.layers[name], atol=1e-6)

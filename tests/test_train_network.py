"""The PyTorch network, and the kernels that must match it."""

import numpy as np
import pytest
from toys import demo_survey, shipped

from bonecast.pose.assembler import Assembler, assemble, screen

pytestmark = pytest.mark.training


def test_the_kernels_give_what_pytorch_gives():
    import torch

    from bonecast.train.network import Network

    network, found = Network(), demo_survey()
    for name, layer in shipped().assembler._asdict().items():
        network.layers[name].weight.data = torch.tensor(layer[:-1].T.copy())
        network.layers[name].bias.data = torch.tensor(layer[-1])
    layers = Assembler(**network.export())
    np.testing.assert_equal(layers, shipped().assembler)
    chances = screen(layers, found.candidates.summaries, found.crops)
    assert len(chances) >= 2
    for candidate, chance in enumerate(chances):
        shown = found.evidence(candidate)
        with torch.no_grad():
            answer = network(*(torch.tensor(field[None]) for field in shown), 1)
        presence, joints, confidence = assemble(layers, *shown, 0.0)
        np.testing.assert_allclose(np.log(chance), answer.screen.sigmoid().log()[0], atol=1e-3)
        np.testing.assert_allclose(np.log(presence), answer.presence.sigmoid().log()[0], atol=1e-3)
        np.testing.assert_allclose(joints, answer.joints[0], atol=1e-3)
        np.testing.assert_allclose(confidence, answer.confidence[0].sigmoid(), atol=1e-3)


def test_platt_scaling_recovers_a_known_slope_and_offset():
    from bonecast.train.fitting import platt_scaling

    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 20000)
    hits = rng.logistic(size=len(logits)) < 0.6 * logits - 0.4
    np.testing.assert_allclose(platt_scaling(logits, hits), (0.6, -0.4), atol=0.05)

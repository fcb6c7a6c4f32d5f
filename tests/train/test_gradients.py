"""A real GPU's compiled and captured steps, against the CPU's."""

import numpy as np
import pytest

from tests.helpers.demo_clip import shipped
from tests.helpers.puppets import puppet_assets

pytestmark = pytest.mark.gpu

BATCH = 32


def test_a_graph_gives_the_cpus_gradients_for_each_batch_and_round():
    import torch

    from bonecast.detection.config import UNSURE_GOOD_JOINTS
    from bonecast.detection.forest.trees import Forest
    from bonecast.train.descent import GraphedGradients, gradients
    from bonecast.train.follower.examples import make_examples
    from bonecast.train.follower.inputs import BodyViews
    from bonecast.train.refiner.fitting import stage_loss
    from bonecast.train.refiner.network import Network

    model = shipped()
    examples = make_examples(puppet_assets(), (0,), 40, Forest.of(model.trees), model.refiner)
    networks = [Network.of(model.follower).to(device) for device in ("cpu", "cuda")]

    def loss_of(network, shift):
        *images, joints, scores = (torch.tensor(f, device=network.device) for f in examples[:5])
        views = BodyViews(images, joints + shift, torch.ones_like(joints[..., 0]), scores < 0.5)
        truth = views.to_view(joints)

        def loss(rows):
            _, outputs = network(views.inputs, rows, scores > 0, UNSURE_GOOD_JOINTS)
            return sum(stage_loss(output, truth, truth, scores, 0.1 + scores) for output in outputs)

        return loss

    here, there = (list(network.parameters()) for network in networks)
    graphs, rng = GraphedGradients(there), np.random.default_rng(0)
    for shift in (0.03, -0.05):
        wanted_loss, loss = (loss_of(network, shift) for network in networks)
        replay = graphs.of(loss, BATCH)
        for _ in range(2):
            rows = torch.tensor(rng.permutation(len(examples.scores))[:BATCH])
            found, wanted = (
                torch.cat([gradient.cpu().ravel() for gradient in each])
                for each in (replay(rows.cuda()), gradients(wanted_loss, here, rows))
            )
            assert (found - wanted).norm() < 0.1 * wanted.norm()

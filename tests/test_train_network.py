"""The PyTorch network, and the kernels that must match it."""

import numpy as np
import pytest
from toys import demo_survey, puppet_assets, shipped

from bonecast.forest.trees import Forest
from bonecast.pose.assembler import Assembler, assemble, screen
from bonecast.synth.scenes import SceneMaker
from bonecast.train.examples import Examples, make_examples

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


def test_a_mirrored_example_still_agrees_with_its_answer():
    from bonecast.train.fitting import mirror

    maker = SceneMaker(puppet_assets(), (0,))
    original = make_examples(maker, (0,), 20, Forest.of(shipped().trees))
    examples, everything = Examples(*map(np.copy, original)), np.arange(len(original.joints))
    mirror(examples, everything)

    def error(examples):
        misses = []
        for row in np.flatnonzero(examples.presence * examples.is_best == 1):
            summary, modes, crop, grid, joints = (field[row] for field in examples[:5])
            shown = summary.astype("f"), modes.astype("f"), crop, grid
            misses.append(np.linalg.norm(assemble(shipped().assembler, *shown, 0.0)[1] - joints))
        return np.median(misses)

    assert error(examples) == pytest.approx(error(original), rel=0.25)
    assert np.abs(examples.joints - original.joints).max() > 0.5
    mirror(examples, everything)
    np.testing.assert_equal(examples, original)


def test_platt_scaling_recovers_a_known_slope_and_offset():
    from bonecast.train.fitting import platt_scaling

    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 20000)
    hits = rng.logistic(size=len(logits)) < 0.6 * logits - 0.4
    np.testing.assert_allclose(platt_scaling(logits, hits), (0.6, -0.4), atol=0.05)

import numpy as np
import pytest
from toys import puppet_assets, shipped

from bonecast.forest.trees import Forest
from bonecast.pose.assembler import assemble
from bonecast.synth.scenes import SceneMaker
from bonecast.train.augment import mirror, shift
from bonecast.train.examples import Examples, make_examples


@pytest.fixture(scope="module")
def original():
    maker = SceneMaker(puppet_assets(), (0,), staged=True)
    return make_examples(maker, (0,), 20, Forest.of(shipped().trees))


def misses(examples):
    """From each true joint to where the shipped assembler puts it."""
    found = []
    for row in np.flatnonzero(examples.presence * examples.is_best == 1):
        summary, modes, crop, grid, joints = (field[row] for field in examples[:5])
        shown = summary.astype("f"), modes.astype("f"), crop, grid
        found.append(assemble(shipped().assembler, *shown, 0.0)[1] - joints)
    assert len(found) > 15
    return np.concatenate(found)


def test_a_mirrored_example_still_agrees_with_its_answer(original):
    examples, everything = Examples(*map(np.copy, original)), np.arange(len(original.joints))
    mirror(examples, everything)
    before, after = (np.median(np.linalg.norm(misses(e), axis=1)) for e in (original, examples))
    assert after == pytest.approx(before, rel=0.25) and before < 0.15
    assert np.abs(examples.joints - original.joints).max() > 0.5
    mirror(examples, everything)
    np.testing.assert_equal(examples, original)


def test_a_shifted_example_still_agrees_with_its_answer(original):
    examples = Examples(*map(np.copy, original))
    shift(examples, np.arange(len(original.joints)), 1, -1)
    assert np.abs(np.median(misses(examples) - misses(original), axis=0)).max() < 0.015
    moved = np.median(examples.joints - original.joints, axis=(0, 1))
    np.testing.assert_allclose(moved, (0.039, -0.039, 0), atol=0.002)

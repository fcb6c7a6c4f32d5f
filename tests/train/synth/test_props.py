import numpy as np
import pytest

from bonecast.scene.skeleton import CHEST, JOINT_COUNT, PARTS, both
from bonecast.train.synth.figures import Figure
from bonecast.train.synth.meshes import box
from bonecast.train.synth.props import can_carry, carrying


def with_hands(left, right):
    joints, trunk = np.tile([0, 1.2, 0], (JOINT_COUNT, 1)), box((0, 1.2, 0), (0.3, 0.5, 0.2))
    joints[both("hand")] += left, right
    return Figure(trunk, np.zeros(len(trunk.faces), np.uint8), joints)


@pytest.mark.parametrize(
    ("left", "right", "able"),
    [
        ((0.2, 0, 0.4), (-0.2, 0, 0.4), True),
        ((0.2, 0, 0.4), (-0.2, -0.4, 0), False),
        ((-0.2, 0, 0.4), (0.2, 0, 0.4), False),
    ],
)
def test_carrying_takes_both_hands_out_in_front_and_uncrossed(left, right, able):
    assert can_carry(with_hands(left, right)) is able


@pytest.mark.parametrize("seed", range(12))
def test_a_load_spans_the_hands_before_the_chest(seed):
    bare = with_hands((0.25, 0.1, 0.45), (-0.25, 0.1, 0.4))
    figure = carrying(np.random.default_rng(seed), bare)
    load = figure.mesh.vertices[len(bare.mesh.vertices) :]
    assert load[:, 0].min() < -0.2 and load[:, 0].max() > 0.2
    assert load[:, 2].min() > figure.joints[CHEST, 2] + 0.2
    assert len(figure.face_parts) == len(figure.mesh.faces)
    added = {PARTS[part] for part in figure.face_parts[len(bare.face_parts) :]}
    assert added == {"left_chest", "right_chest"}

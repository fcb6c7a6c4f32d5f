import numpy as np
import pytest

from bonecast import JOINTS
from bonecast.geometry.rotations import matrix_from_vectors as from_vectors
from bonecast.geometry.rotations import unit
from bonecast.kinematics.armature import skin
from bonecast.train.synth.figures import Person
from bonecast.train.synth.poses import POSTURES, PoseSampler, reach
from tests.helpers.puppets import puppet, puppet_assets


@pytest.mark.parametrize("seed", range(10))
def test_reach_puts_the_wrist_on_its_target(seed):
    rng = np.random.default_rng(seed)
    target = unit(rng.normal(size=3)) * rng.uniform(0.2, 0.5)
    upper, lower = reach(target, rng.normal(size=3))
    np.testing.assert_allclose(0.27 * upper[:, 0] + 0.25 * (upper @ lower)[:, 0], target, atol=1e-9)
    assert np.linalg.det(upper) == pytest.approx(1)


def test_postures_stand_on_the_floor_at_their_own_heights():
    rng, assets = np.random.default_rng(0), puppet_assets()
    sampler, heights = PoseSampler(assets.poses, assets.pose_shares), {}
    for posture in POSTURES:
        figures = [Person(rng, puppet()).posed(sampler.draw(rng, posture)) for _ in range(9)]
        heights[posture] = np.median([f.joints[JOINTS.index("pelvis"), 1] for f in figures])
        assert np.median([f.mesh.vertices[:, 1].min() for f in figures]) == pytest.approx(0)
    assert heights["lying"] < 0.35 < heights["sitting"] < 0.75 < heights["standing"] < 1.1
    assert heights["crouching"] < heights["standing"] - 0.1


def test_skinning_matches_einsum():
    rng = np.random.default_rng(0)
    vertices, weights = rng.normal(size=(30, 3)), rng.dirichlet(np.ones(4), 30).astype(np.float32)
    turns, shifts = from_vectors(rng.normal(size=(4, 3))), rng.normal(size=(4, 3))
    expected = np.einsum("vs,sij,vj->vi", weights, turns, vertices) + weights @ shifts
    np.testing.assert_allclose(skin(vertices, weights, turns, shifts), expected, atol=1e-9)

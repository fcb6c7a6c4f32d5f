import numpy as np

from bonecast.kinematics import armature
from bonecast.scene.skeleton import JOINTS
from bonecast.train.synth.locomotion import FLOOR, travel
from tests.helpers.puppets import puppet, puppet_bvh

ANKLE = JOINTS.index("left_ankle")


def test_the_pelvis_travels_over_a_planted_foot(tmp_path):
    """The captured feet move slowly, so both count as planted."""
    degrees = np.zeros((12, len(armature.SEGMENTS), 3))
    degrees[:, [leg[0] for leg in armature.LEGS], 1] = np.linspace(-3, 3, 12)[:, None]
    toe = "End Site\n{\nOFFSET 0 -5 14\n}\n"
    text = puppet_bvh(degrees).replace("Yrotation\n}", f"Yrotation\n{toe}}}")
    (clip := tmp_path / "lean.bvh").write_text(text)
    shots = list(travel(clip, puppet(), seed=0, sensor="time-of-flight", facing=90))
    world = FLOOR.to_world([shot.joints[0] for shot in shots])
    np.testing.assert_allclose(world[-1, 0] - world[0, 0], (0.086, 0, 0), atol=0.012)
    assert np.ptp(world[:, ANKLE, ::2], axis=0).max() < 0.005
    assert all(shot.in_view()[0] for shot in shots)

import numpy as np

from bonecast import Rig
from bonecast.geometry import rigid
from bonecast.kinematics import armature
from bonecast.sources import read_joint_labels
from bonecast.train.synth.multiview import Take
from tests.helpers.puppets import puppet, puppet_bvh


def test_the_rig_file_takes_each_cameras_labels_to_the_firsts(tmp_path):
    (clip := tmp_path / "a.bvh").write_text(puppet_bvh(np.zeros((120, len(armature.SEGMENTS), 3))))
    take = Take([clip], puppet(), cameras=2, start=0, seed=0, sensor="time-of-flight")
    assert take.write(tmp_path / "take", 17, lambda *_: None) == 34
    rig = Rig.load(tmp_path / "take/rig.json")
    first, second = (read_joint_labels(tmp_path / f"take/camera-{n}") for n in (0, 1))
    frame, share = divmod(rig.cameras[1].time_offset * 30, 1)
    then = (1 - share) * first[frame] + share * first[frame + 1]
    np.testing.assert_allclose(rigid.apply(rig.poses[1], second[0]), then, atol=0.003)
    assert np.linalg.norm(first[16][0, 0] - first[0][0, 0]) > 0.2

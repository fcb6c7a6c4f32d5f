import numpy as np
import pytest

from bonecast.floor import Floor
from bonecast.scene.skeleton import CHEST
from bonecast.train.synth.mountings import AnyMounting, Setup
from tests.helpers.puppets import puppet_assets


def shots(count, **options):
    maker = AnyMounting(puppet_assets(), (0,), **options)
    return [maker.shot() for _ in range(count)]


@pytest.mark.parametrize(("levelled", "least", "most"), [(False, 0.08, 0.6), (True, 0, 0.06)])
def test_people_stand_head_down_only_unless_levelled(levelled, least, most):
    rises = [
        (pose[2] - pose[0]) / np.linalg.norm(pose[2] - pose[0])
        for shot in shots(150, levelled=levelled, setup=Setup(floor=Floor(1.2, 5)))
        for pose, stance in zip(shot.joints, shot.stances, strict=True)
        if stance.posture in ("standing", "sitting", "captured")
    ]
    assert least <= np.mean(np.array(rises)[:, 1] > 0.3) <= most


def test_absent_people_leave_no_pixels():
    assert all(len(s.joints) and not s.visible_areas().any() for s in shots(8, absence=1))


@pytest.mark.parametrize("floor", [Floor(3.2, 90), Floor(2.4, 35), Floor(0.9, 0)])
def test_a_setup_fixes_the_camera_and_its_height(floor):
    rendered = shots(12, setup=Setup("kinect2", floor))
    assert {(shot.sensor, shot.height) for shot in rendered} == {("kinect2", floor.height)}
    assert np.mean([shot.in_view().any() for shot in rendered]) > 0.6
    assert np.median([shot.joints[0, CHEST, 2] for shot in rendered]) < (
        3 if floor.pitch > 60 else 6
    )

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import BonecastError
from bonecast.kinematics import as_kinect, from_kinect
from bonecast.scene.anatomy import check_skeletons
from tests.helpers.poses import AT, pose, random_pose

layouts = pytest.mark.parametrize("layout", ["v1", "v2", "azure"])
IN_VIEW = random_pose(0) + np.array([0, 0, 3])


@layouts
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), missing=st.sets(st.integers(0, 19), max_size=3))
def test_from_kinect_undoes_as_kinect(layout, seed, missing):
    positions = random_pose(seed) + np.array([0, 0, 3])
    positions[list(missing)] = np.nan
    theirs = as_kinect(pose(positions), layout)
    np.testing.assert_allclose(from_kinect(theirs, layout), positions, rtol=1e-15)
    np.testing.assert_allclose(from_kinect([[theirs.positions]], layout), [[positions]], rtol=1e-15)


def test_a_joint_written_as_zeros_is_missing():
    theirs = as_kinect(pose(IN_VIEW), "v2")
    theirs.positions[theirs.joints.index("HandRight")] = 0
    missing = np.isnan(from_kinect(theirs.positions, "v2")).all(axis=1)
    assert np.flatnonzero(missing).tolist() == [AT["right_hand"]]


def test_a_wrong_count_or_name_is_refused():
    with pytest.raises(BonecastError, match=r"\(\.\.\., 25, 3\)"):
        from_kinect(IN_VIEW, "v2")
    with pytest.raises(BonecastError, match="one of v1, v2, azure"):
        from_kinect(IN_VIEW, "v3")


@layouts
def test_a_kinects_joints_are_pointed_to_from_kinect(layout):
    theirs = as_kinect(pose(IN_VIEW), layout).positions
    with pytest.raises(BonecastError, match=rf"from_kinect\(positions, '{layout}'\)"):
        check_skeletons(theirs)
    check_skeletons(from_kinect(theirs, layout))

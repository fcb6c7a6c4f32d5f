"""What follows from one pose: bone rotations, joint angles, and the skeletons of other trackers."""

from bonecast.kinematics.angles import joint_angles
from bonecast.kinematics.kinect import KinectBody, KinectLayout, as_kinect, from_kinect
from bonecast.kinematics.layouts import Keypoints, as_keypoints, from_keypoints
from bonecast.scene.bone_rotations import local_orientations, orientations
from bonecast.scene.skeleton import PARENTS, REST_POSE

__all__ = [
    "PARENTS",
    "REST_POSE",
    "Keypoints",
    "KinectBody",
    "KinectLayout",
    "as_keypoints",
    "as_kinect",
    "from_keypoints",
    "from_kinect",
    "joint_angles",
    "local_orientations",
    "orientations",
]

"""What follows from one pose: bone rotations, joint angles, and the skeletons of other trackers."""

from bonecast.kinematics.angles import joint_angles
from bonecast.kinematics.kinect import KinectBody, KinectLayout, as_kinect
from bonecast.kinematics.rest import PARENTS, REST_POSE
from bonecast.kinematics.rotations import local_orientations, orientations

__all__ = [
    "PARENTS",
    "REST_POSE",
    "KinectBody",
    "KinectLayout",
    "as_kinect",
    "joint_angles",
    "local_orientations",
    "orientations",
]

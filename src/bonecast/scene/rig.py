"""What a rig's cameras see at one time."""

from collections.abc import Sequence

from bonecast.scene.frame import DepthFrame
from bonecast.system.errors import BonecastError

Moment = Sequence[DepthFrame | None]
"""A frame from each camera, made at about one time. None is for a camera that has no new one."""


def checked_moment(frames: object, count: int | None = None) -> Moment:
    """`frames`, if they are a moment of `count` cameras, or by default of any number."""
    if not isinstance(frames, list | tuple):
        raise BonecastError(
            f"a rig got {type(frames).__name__} as a moment; give a list with a DepthFrame for "
            "each camera"
        )
    if count not in (None, len(frames)):
        raise BonecastError(
            f"the rig has {count} cameras, but a moment has {len(frames)}; give a frame for each "
            "in order, and None for one that has no new frame"
        )
    for frame in frames:
        if not (frame is None or isinstance(frame, DepthFrame)):
            raise BonecastError(
                f"a moment holds {type(frame).__name__}, which has no intrinsics; "
                "give DepthFrame(depth, Camera(...))"
            )
    if not any(frames):
        raise BonecastError("a moment has no frame at all; leave it out")
    return frames

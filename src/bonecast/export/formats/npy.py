"""Read one person's joints from a NumPy array, in our order or a Kinect's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.export.formats.axes import without_zeros
from bonecast.export.formats.contents import Contents, Hints, scene_of
from bonecast.kinematics.kinect import KINECT_JOINTS, KINECT_ROWS, KinectLayout
from bonecast.scene.anatomy import has_human_proportions, sample_of
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

_ORDERS: dict[KinectLayout | None, list[int]] = {None: list(range(JOINT_COUNT))}
_ORDERS.update(KINECT_ROWS.items())


def open_npy(path: Path, hints: Hints) -> Contents:
    """`(frames, joints, 3)`, mapped rather than loaded. Bone lengths tell the joints' order."""
    array, layout, fps = map_array(path), hints.layout, hints.fps or 30.0
    orders = [
        kinect
        for kinect in _ORDERS
        if array.shape[1:] == (len(KINECT_JOINTS[kinect]) if kinect else JOINT_COUNT, 3)
    ]
    if not orders or array.dtype.kind not in "fi" or not len(array):
        raise BonecastError(
            f"{path} holds {array.dtype} of shape {array.shape}; give numbers of (frames, 20, 3), "
            "or with a Kinect's 25 or 32 joints"
        )
    some = np.asarray(sample_of(array), dtype=float)
    fitting = [k for k in orders if has_human_proportions(without_zeros(some[:, _ORDERS[k]]))]
    if layout in KINECT_JOINTS:
        if layout not in fitting:
            raise BonecastError(
                f"{path} does not have the joints of `layout={layout}`; leave that out"
            )
        fitting = [kinect for kinect in fitting if kinect == layout]
    if not fitting and not layout:
        raise BonecastError(
            f"{path}: the bones do not have human proportions; give the joints in the order of "
            "bonecast.JOINTS, or in a Kinect's"
        )
    kinect = (fitting or orders)[0]
    rows = _ORDERS[kinect]

    def scenes() -> Iterator[Scene]:
        for index, joints in enumerate(np.asarray(array)):
            yield scene_of(index, index / fps, {0: joints[rows].astype(float)})

    return Contents(
        scenes=scenes,
        about=About(fps=fps),
        usual_space="camera",
        kinect=kinect,
        sample=some[:, rows],
        has_times=False,
    )


def map_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError):
        raise BonecastError(f"{path} is not an array of numbers; save it with np.save") from None

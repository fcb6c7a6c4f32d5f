"""Read one person's joints from a NumPy array, in our order or that of another layout."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bonecast.export.formats.axes import without_zeros
from bonecast.export.formats.contents import Contents, Hints, kinect_of, marker_scene
from bonecast.kinematics.kinect import KINECTS
from bonecast.kinematics.layouts import LAYOUTS, READINGS, Reading
from bonecast.scene.anatomy import has_human_proportions, sample_of
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINTS
from bonecast.scene.track import About
from bonecast.system.errors import BonecastError

_ORDERS: dict[str | None, Reading] = {None: Reading(JOINTS)}
_ORDERS.update(READINGS.items())
del _ORDERS["ros18"]  # of which OpenPose's own 18 points have the sides of the face swapped


def open_npy(path: Path, hints: Hints) -> Contents:
    """`(frames, joints, 3)`, mapped rather than loaded. Bone lengths tell the joints' order."""
    array, layout, fps = map_array(path), hints.layout, hints.fps or 30.0
    orders = [k for k in _ORDERS if array.shape[1:] == (len(LAYOUTS[k] if k else JOINTS), 3)]
    if not orders or array.dtype.kind not in "fi" or not len(array):
        raise BonecastError(
            f"{path} holds {array.dtype} of shape {array.shape}; give numbers of (frames, 20, 3), "
            "or with another layout's 17, 24, 25, 26, 32 or 33 joints"
        )
    some = np.asarray(sample_of(array), dtype=float)
    fitting = [k for k in orders if has_human_proportions(without_zeros(_ORDERS[k].poses(some)))]
    if layout in KINECTS:
        if layout not in fitting:
            raise BonecastError(
                f"{path} does not have the joints of `layout={layout}`; leave that out"
            )
        fitting = [order for order in fitting if order == layout]
    if not fitting and not layout:
        raise BonecastError(
            f"{path}: the bones do not have human proportions; give the joints in the order of "
            "bonecast.JOINTS, or of another known layout"
        )
    order = (fitting or orders)[0]

    def scenes() -> Iterator[Scene]:
        for index, joints in enumerate(np.asarray(array)):
            yield marker_scene(index, index / fps, _ORDERS[order], joints.astype(float))

    return Contents(
        scenes=scenes,
        about=About(fps=fps),
        usual_space="camera",
        kinect=kinect_of(order),
        sample=_ORDERS[order].poses(some),
        has_times=False,
    )


def map_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError):
        raise BonecastError(f"{path} is not an array of numbers; save it with np.save") from None

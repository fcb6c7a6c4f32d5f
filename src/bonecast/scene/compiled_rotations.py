"""Bone rotations as a kernel, for one pose at a time, which would keep NumPy waiting.

It is apart so that files convert without loading Numba. Importing it lets any kernel call
`components`.
"""

from inspect import getmembers, isfunction

import numpy as np
from numba.extending import register_jitable

from bonecast.geometry import components
from bonecast.jit import kernel
from bonecast.scene import bone_turns
from bonecast.scene.bone_turns import turn_bones

for _module in (components, bone_turns):
    for _, _function in getmembers(_module, isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(error_model="numpy")(_function)


@kernel
def turn_one_pose(pose: np.ndarray, turns: np.ndarray) -> None:
    turn_bones(pose, turns)

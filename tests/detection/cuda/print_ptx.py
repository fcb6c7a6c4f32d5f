"""Print each GPU kernel's PTX for an H100, as JSON. It needs no driver, and no simulator."""

import json
from types import SimpleNamespace
from unittest import mock

import numba
import numpy as np
from numba import cuda

from bonecast import Camera
from bonecast.detection.cuda.forest_runner import Stream
from bonecast.detection.forest.search import DENSE
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import Resampler
from tests.helpers.random_models import random_tree

H100 = SimpleNamespace(compute_capability=(9, 0))

# A stream in host memory gives each kernel the very types that it is launched with.
forest = Forest.of([random_tree(np.random.default_rng(0))])
resampler = Resampler(Camera(width=32, height=24, fx=200, fy=200, cx=15.5, cy=11.5))
in_host_memory = {"to_device": np.array, "device_array": np.empty, "pinned_array": np.empty}
with mock.patch.multiple(cuda, stream=mock.Mock(), synchronize=mock.Mock(), **in_host_memory):
    launches = Stream(forest, forest, resampler, DENSE, 5000, 2).launches(2)

compiled = {}
with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=H100):
    for kernel, _, _, arguments in launches:
        types = tuple(map(numba.typeof, arguments))
        compiled[kernel.__name__], _ = cuda.compile_ptx(kernel, types, cc=H100.compute_capability)
print(json.dumps(compiled))

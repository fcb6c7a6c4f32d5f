"""The forest's output for any frames, made on the GPU."""

import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from numba import cuda

from bonecast.detection.cuda.stream import Stream
from bonecast.detection.forest.search import Sampling
from bonecast.detection.forest.trees import Forest
from bonecast.detection.forest.working_image import Resampler
from bonecast.detection.forest_output import ForestOutput, farthest_depth
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame

_BATCH_FRAMES, _BATCH_PIXELS = 64, 1_500_000  # the most in one launch; pixels are working ones

# One frame cannot fill a GPU, and Numba would say so for every kernel.
warnings.filterwarnings("ignore", message=".*Grid size .* will likely result in GPU under-util")


class ForestRunner:
    """Gives what `run_forest` gives, for chests up to `far` metres. Use it from one thread."""

    def __init__(self, forest: Forest, far: float, sampling: Sampling) -> None:
        on_gpu, farthest = Forest(*map(cuda.to_device, forest)), farthest_depth(far)

        @lru_cache(maxsize=16)
        def single(camera: Camera) -> Stream:
            return Stream(forest, on_gpu, Resampler(camera), sampling, farthest, 1)

        @lru_cache(maxsize=2)
        def pair(camera: Camera) -> tuple[int, list[Stream]]:
            resampler = Resampler(camera)
            pixels = resampler.working.width * resampler.working.height
            size = min(max(_BATCH_PIXELS // pixels, 1), _BATCH_FRAMES)
            return size, [
                Stream(forest, on_gpu, resampler, sampling, farthest, size) for _ in range(2)
            ]

        self._single, self._pair = single, pair

    def run_forest(self, frame: DepthFrame) -> ForestOutput:
        stream = self._single(frame.camera)
        stream.submit([frame])
        return stream.collect()[0]

    def run_forest_batch(self, frames: Sequence[DepthFrame]) -> Iterator[ForestOutput]:
        """Outputs in order. The GPU works on later frames while the caller takes earlier ones."""
        for camera, group in groupby(frames, lambda frame: frame.camera):
            run = list(group)
            if len(run) == 1:  # cameras that take turns would each claim a batch's memory
                yield self.run_forest(run[0])
                continue
            size, (busy, idle) = self._pair(camera)
            busy.submit(run[:size])
            for start in range(size, len(run), size):
                idle.submit(run[start : start + size])
                yield from busy.collect()
                busy, idle = idle, busy
            yield from busy.collect()

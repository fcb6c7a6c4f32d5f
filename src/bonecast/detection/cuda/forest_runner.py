"""The forest's output for any frames, made on the GPU."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from numba import config, cuda

from bonecast.detection.candidates import MAX_CANDIDATES, SUMMARY_SIZE, Candidates
from bonecast.detection.cuda import candidates, joint_votes, search
from bonecast.detection.cuda.block import THREADS, shared_bytes
from bonecast.detection.forest.search import TILE, Samples, Sampling
from bonecast.detection.forest.trees import LEAF_VOTES, Forest
from bonecast.detection.forest.working_image import Resampler
from bonecast.detection.forest_output import ForestOutput, farthest_depth
from bonecast.detection.joint_votes import MODES
from bonecast.detection.mean_shift import WEIGHT, XYZ
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.system.concurrency import ThreadPool


def recorded(enqueue: Callable[[], None], stream: Any) -> Callable[[], None]:
    """What puts the same work on Numba's `stream` as `enqueue`, whose kernels have run before.

    It is a CUDA graph, which starts far sooner than Numba's launches do.
    """
    if config.ENABLE_CUDASIM:
        return enqueue
    from cuda.core import Stream

    borrowed = Stream.from_handle(int(stream))
    builder = borrowed.create_graph_builder().begin_building()
    try:
        enqueue()
    finally:
        builder.end_building()
    return partial(builder.complete().launch, borrowed)


_USUAL_SAMPLES = 4096  # in a frame; so many are fetched before their number is known
_COPIERS = ThreadPool(4)  # one core cannot fill pinned memory as fast as a GPU empties it


class _Mirrored:
    """An array on the GPU, and its copy in pinned memory."""

    def __init__(self, shape: tuple[int, ...], dtype: type, stream: Any) -> None:
        self.gpu, self.host = (
            cuda.device_array(shape, dtype),
            cuda.pinned_array(shape, dtype),
        )
        self._stream = stream

    def send(self, rows: int) -> None:
        self._first(rows).copy_to_device(self.host[:rows], stream=self._stream)

    def fetch(self, rows: int) -> None:
        self._first(rows).copy_to_host(self.host[:rows], stream=self._stream)

    def _first(self, rows: int) -> Any:
        return self.gpu if rows == len(self.host) else self.gpu[:rows]


class Stream:
    """Runs the forest on up to `size` frames: `submit` starts them, and `collect` waits.

    There is room for every pixel to be a sample, so no frame overflows and none allocates on the
    GPU. `on_gpu` holds the arrays of `forest`, and `farthest` is in millimetres.
    """

    def __init__(
        self,
        forest: Forest,
        on_gpu: Forest,
        resampler: Resampler,
        sampling: Sampling,
        farthest: int,
        size: int,
    ) -> None:
        camera, working = resampler.camera, resampler.working
        strips, across = -(-working.height // TILE), -(-working.width // TILE)
        samples, trees = size * working.height * working.width, len(forest.roots)
        fields = search.LEAVES_AT + trees
        self._forest, self._on_gpu, self._strips = forest, on_gpu, strips
        self._centre = (float(working.cx), float(working.cy))
        self._stream = stream = cuda.stream()
        self._count, self._area = 0, sampling.area
        self._replay: Callable[[], None] | None = None  # of a full batch

        self._sources = cuda.to_device(resampler.sources)
        self._coarse, self._fine = cuda.to_device(sampling.coarse), cuda.to_device(sampling.fine)
        self._everywhere = cuda.to_device(np.full((across, 2), (0, farthest), np.int32))
        self._tiles = cuda.device_array((size, strips, across, 2), np.int32)
        self._queues = cuda.device_array((size, strips, TILE * working.width, fields), np.int32)
        self._tallies = cuda.device_array((size * strips, 2), np.int32)
        self._keys = cuda.device_array(samples * trees, np.int32)
        self._votes = cuda.device_array((samples * trees * LEAF_VOTES, 4), np.float32)

        self._frames = _Mirrored((size, camera.height * camera.width), np.uint16, stream)
        self._images = _Mirrored((size, working.height, working.width), np.uint16, stream)
        self._spans = _Mirrored((size, 4), np.int32, stream)
        self._marks = _Mirrored((samples, fields), np.int32, stream)
        self._points = _Mirrored((samples, 4), np.float32, stream)
        self._chests = _Mirrored((size, MAX_CANDIDATES, 4), np.float32, stream)
        self._summaries = _Mirrored((size, MAX_CANDIDATES, SUMMARY_SIZE), np.float32, stream)
        self._modes = _Mirrored((size, MAX_CANDIDATES, JOINT_COUNT, MODES, 4), np.float32, stream)
        cuda.synchronize()  # the tables went up on the default stream

    def submit(self, frames: Sequence[DepthFrame]) -> None:
        def pin(places: range) -> None:
            for place in places:
                self._frames.host[place] = frames[place].millimetres.reshape(-1)

        self._count = count = len(frames)
        _COPIERS.map(pin, [range(n, count, _COPIERS.size) for n in range(count)[: _COPIERS.size]])
        if count < len(self._frames.host):
            self._enqueue()
        elif self._replay is None:
            self._enqueue()
            self._replay = recorded(self._enqueue, self._stream)
        else:
            self._replay()

    def _enqueue(self) -> None:
        self._frames.send(self._count)
        for kernel, grid, own_words, arguments in self.launches(self._count):
            kernel[grid, THREADS, self._stream, shared_bytes(own_words)](*arguments)
        for array in (self._spans, self._images, self._chests, self._summaries, self._modes):
            array.fetch(self._count)
        self._fetch_samples(self._count * _USUAL_SAMPLES)

    def _fetch_samples(self, count: int) -> None:
        for array in (self._marks, self._points):
            array.fetch(min(count, len(array.host)))

    def launches(self, count: int) -> list[tuple[Any, tuple[int, ...], int, tuple[Any, ...]]]:
        """The kernels for `count` frames, each with its grid, own shared words and arguments."""
        forest, images, queues, tiles = self._on_gpu, self._images.gpu, self._queues, self._tiles
        samples = (self._spans.gpu, self._marks.gpu, self._points.gpu)
        strips, chests = (self._strips, count), (self._votes, self._chests.gpu)
        coarse = (*forest, self._coarse, self._everywhere, images, queues, tiles)
        fine = (*forest, self._fine, tiles, images, queues, self._tallies)
        packing = (images, *self._centre, queues, self._tallies, *samples)
        people = (forest.leaves, *samples, self._keys, *chests, self._summaries.gpu, self._area)
        limbs = (forest.leaves, *samples, *chests, self._modes.gpu, self._area)
        return [
            (search.resample, strips, 0, (self._frames.gpu, self._sources, images, tiles)),
            (search.coarse_forest, strips, 0, coarse),
            (search.fine_forest, strips, 0, fine),
            (search.pack_samples, strips, 0, packing),
            (candidates.find_candidates, (count,), candidates.SHARED_WORDS, people),
            (joint_votes.joint_modes, (JOINT_COUNT, MAX_CANDIDATES, count), 0, limbs),
        ]

    def collect(self) -> list[ForestOutput]:
        """The outputs of the frames last submitted. They share no memory with the stream."""
        self._stream.synchronize()
        spans = self._spans.host[: self._count].tolist()
        if (total := spans[-1][search.END]) > self._count * _USUAL_SAMPLES:
            self._fetch_samples(total)
            self._stream.synchronize()
        marks, points = self._marks.host[:total], self._points.host[:total]
        chests, count = self._chests.host[: self._count], self._count
        fields = [
            *(marks[:, : search.ROW + 1], points[:, XYZ], marks[:, search.LEAVES_AT :]),
            *(points[:, search.FOREGROUND], chests[..., XYZ], chests[..., WEIGHT]),
            *(array.host[:count] for array in (self._summaries, self._modes, self._images)),
        ]
        copies = _COPIERS.map(np.ndarray.copy, fields) if count > 1 else [f.copy() for f in fields]
        *samples, places, supports, summaries, modes, images = copies
        owners, outputs = marks[:, search.OWNER].astype(np.int8), []
        for frame, span in enumerate(spans):
            own, kept = (
                slice(span[search.FIRST], span[search.END]),
                (frame, slice(span[search.CANDIDATES])),
            )
            found = Candidates(places[kept], supports[kept], owners[own], summaries[kept])
            seen = images[frame], self._centre, Samples(*[field[own] for field in samples])
            outputs.append(ForestOutput(self._forest, *seen, found, self._area, modes[kept]))
        return outputs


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

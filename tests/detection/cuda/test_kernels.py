"""The GPU's kernels against the CPU's, on a GPU or with NUMBA_ENABLE_CUDASIM=1."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bonecast import Camera, DepthFrame, Tracker
from bonecast.detection import candidates
from bonecast.detection.forest import trees
from bonecast.detection.forest.search import DENSE, Sampling
from bonecast.detection.forest.working_image import HOLE, MAX_RUN, Resampler
from bonecast.detection.forest_output import candidate_modes, run_forest
from tests.helpers.demo_clip import demo_frame
from tests.helpers.random_models import random_tree

pytestmark = pytest.mark.cuda

FAR = 5.5
PINHOLE = Camera(width=27, height=19, fx=200, fy=200, cx=13, cy=9)
DISTORTED = Camera(width=30, height=22, fx=310, fy=300, cx=16, cy=9, distortion=(4, 0, 0, 0))


@pytest.fixture(autouse=True)
def brisk_threads():
    """The simulator's barriers poll, so each would last several of Python's time slices."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(2e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.fixture
def runner_of():
    from bonecast.detection.cuda.forest_runner import ForestRunner

    return lambda forest, sampling=DENSE: ForestRunner(forest, FAR, sampling)


def toy_forest(tree_count, seed=0):
    """Random trees whose votes fall close enough together to make modes."""
    rng = np.random.default_rng(seed)
    grown = [random_tree(rng) for _ in range(tree_count)]
    for tree in grown:
        votes = tree.leaves[:, trees.VOTES_AT :].reshape(-1, trees.LEAF_VOTES, trees.VOTE_SIZE)
        offsets = votes[..., trees.VOTE_OFFSET :]
        offsets[:] = trees.OFFSET_ZERO + rng.integers(-9, 10, offsets.shape)
        votes[..., trees.VOTE_JOINT] %= 3  # so that joints overflow their room, or get no vote
        votes[..., trees.VOTE_WEIGHT] *= rng.random(votes.shape[:2]) < 0.8
    return trees.Forest.of(grown)


def toy_frame(camera, seed):
    """Two rough surfaces with holes, and readings too near and too far."""
    rng = np.random.default_rng(seed)
    depth = rng.integers(4800, 4900, (camera.height, camera.width))
    depth[:, camera.width // 2 :] += 700
    odd = rng.random(depth.shape) < 0.1
    depth[odd] = rng.choice([0, 100, 7000, 9000], odd.sum())
    return DepthFrame(depth, camera)


def assert_as_on_cpu(found, frame, sampling=DENSE):
    resampler = Resampler(frame.camera)
    centre = (resampler.working.cx, resampler.working.cy)
    wanted = run_forest(found.forest, resampler(frame.millimetres), centre, FAR, sampling)
    assert_array_equal(found.image, wanted.image, strict=True)
    for field in ("pixels", "reached"):
        assert_array_equal(getattr(found.samples, field), getattr(wanted.samples, field))
    assert_array_equal(found.candidates.owners, wanted.candidates.owners)
    close = [(*found.samples, *found.candidates), (*wanted.samples, *wanted.candidates)]
    for ours, theirs in zip(*close, strict=True):
        assert_allclose(ours, theirs, atol=1e-5, strict=True)
    for candidate, modes in enumerate(found.ready_modes):
        assert_allclose(modes, candidate_modes(wanted, candidate), atol=1e-4, strict=True)


@pytest.mark.parametrize(("camera", "count"), [(PINHOLE, 1), (DISTORTED, 3)])
def test_a_frame_gives_the_cpus_leaves_candidates_and_modes(runner_of, camera, count):
    frame = toy_frame(camera, 5)
    found = runner_of(toy_forest(count)).run_forest(frame)
    assert len(found.candidates.chests) == 2 and (found.ready_modes[:, :3, 1, 3] > 0).any()
    assert_as_on_cpu(found, frame)


def test_sparse_sampling_gives_what_it_gives_on_the_cpu(runner_of):
    frame, sampling = toy_frame(PINHOLE, 1), Sampling.every(0.13, 0.07)
    found = runner_of(toy_forest(1), sampling).run_forest(frame)
    assert len(found.candidates.chests) > 0 and found.area == sampling.area
    assert_as_on_cpu(found, frame, sampling)


def test_the_holes_that_the_cpu_fills_are_filled(runner_of):
    depth = toy_frame(PINHOLE, 1).depth.copy()
    depth[3:8, 3:9] = depth[10, 2 : 3 + MAX_RUN] = depth[1 : 2 + MAX_RUN, 22] = depth[-2:, :5] = 0
    frame, runner = DepthFrame(depth, PINHOLE), runner_of(toy_forest(1))
    found = runner.run_forest(frame)
    assert 0 < (found.image == HOLE).sum() < (depth == 0).sum() - 10
    assert_as_on_cpu(found, frame)


def test_a_batch_spans_launches_cameras_and_empty_frames(runner_of, monkeypatch):
    monkeypatch.setattr("bonecast.detection.cuda.forest_runner._BATCH_FRAMES", 2)
    monkeypatch.setattr("bonecast.detection.cuda.forest_runner._USUAL_SAMPLES", 100)
    blank = DepthFrame(np.zeros((19, 27), np.uint16), PINHOLE)
    first, second, third = (toy_frame(PINHOLE, seed) for seed in range(3))
    frames = [first, second, blank, blank, third, toy_frame(DISTORTED, 3)]
    outputs = list(runner_of(toy_forest(2)).run_forest_batch(frames))
    assert [len(found.ready_modes) > 0 for found in outputs] == [
        frame is not blank for frame in frames
    ]
    for found, frame in zip(outputs, frames, strict=True):
        assert_as_on_cpu(found, frame)


def test_votes_that_collide_in_a_slot_pool_as_on_the_cpu():
    from numba import cuda

    from bonecast.detection.cuda.block import THREADS, shared_bytes
    from bonecast.detection.cuda.candidates import SHARED_WORDS, _merge_votes

    keys = np.arange(1_000_000)
    rivals = keys[(keys * candidates.HASH_FACTOR >> 12) % candidates.HASH_SLOTS == 0][:2]
    keys = cuda.to_device(np.int32([*rivals[[0, 0, 1, 0]], -1, rivals[0]]))
    votes = cuda.to_device(np.ones((6, 4), np.float32))
    merge = cuda.jit(lambda keys, votes: _merge_votes(keys, votes))
    merge[1, THREADS, 0, shared_bytes(SHARED_WORDS)](keys, votes)
    assert votes.copy_to_host()[keys.copy_to_host() >= 0, 3].tolist() == [2, 1, 2]


def test_the_tracker_puts_a_person_where_the_cpu_does():
    whole, truth = demo_frame()
    left, top = whole.camera.project(truth[0]).min(axis=0).astype(int).clip(15) - 15
    right = int(whole.camera.project(truth[0])[:, 0].max()) + 15
    depth, lens = whole.depth[top:, left:right], vars(whole.camera)
    moved = {"cx": lens["cx"] - left, "cy": lens["cy"] - top}
    camera = Camera(**lens | moved | {"width": depth.shape[1], "height": depth.shape[0]})
    frames = [DepthFrame(depth, camera), DepthFrame(0 * depth, camera, time=1)]
    far = truth[0, :, 2].max() + 0.2
    found, wanted = (Tracker(far=far, device=on).update_batch(frames) for on in ("cuda", "cpu"))
    assert [len(scene.bodies) for scene in found] == [1, 0]
    gaps = np.linalg.norm(found[0].bodies[0].positions - wanted[0].bodies[0].positions, axis=1)
    assert gaps.max() < 0.001
    assert_array_equal(found[0].parts, wanted[0].parts)


@pytest.fixture
def bench(command, write_clip, monkeypatch):
    monkeypatch.setattr("bonecast.evaluation.timing._WARM_UP", 1)
    monkeypatch.setattr("bonecast.evaluation.timing._BATCH_RUNS", 1)
    clip = write_clip({0: 2000, 1: 3000}, fx=800, fy=800)
    return lambda *options: command("bench", clip, "--device", "cuda", "--frames", 2, *options)


def test_bench_checks_and_times_single_frames_and_batches(bench):
    result = bench("--json")
    figures = json.loads(result.out)
    assert not result.code and figures["agrees"]
    assert "total" in figures["stages"] and "resample" not in figures["stages"]
    assert figures["batch_survey_fps"] > 0 and figures["batch_fps"] > 0
    assert [check["frames"] for check in figures["checks"].values()] == [2, 2]


def test_bench_fails_if_the_gpu_disagrees(bench, monkeypatch):
    from bonecast.detection.cuda.forest_runner import Stream

    def submit_others(stream, frames, submit=Stream.submit):
        submit(stream, [DepthFrame(frame.depth + 1, frame.camera) for frame in frames])

    monkeypatch.setattr(Stream, "submit", submit_others)
    result = bench()
    assert result.code == 1 and "differ from the CPU's" in result.err
    assert "batch: of 2 frames, 2 have other leaves" in result.out


def without_simulator(*arguments, **changes):
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"} | changes
    command = [sys.executable, *map(str, arguments)]
    root = Path(__file__).parents[3]
    return subprocess.run(
        command, env=environment, cwd=root, capture_output=True, text=True, check=False
    )


def test_the_real_library_without_a_gpu_gives_one_line():
    result = without_simulator(
        "-m", "bonecast", "bench", "--device", "cuda", CUDA_VISIBLE_DEVICES=""
    )
    assert result.returncode == 1 and "no NVIDIA GPU" in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_every_kernel_compiles_for_an_h100():
    result = without_simulator("-m", "tests.detection.cuda.print_ptx")
    assert result.returncode == 0, result.stderr
    compiled = json.loads(result.stdout)
    assert len(compiled) == 6
    for ptx in compiled.values():
        assert ".target sm_90" in ptx and ".entry" in ptx
        assert not re.search(r"\.extern \.func|\.local", ptx)  # nothing to link, and no stack

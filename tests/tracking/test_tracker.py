"""Frames on their own, with the shipped model."""

import numpy as np
import pytest

from bonecast import BonecastError, Camera, DepthFrame, Tracker, open_depth
from tests.helpers.demo_clip import demo_frame


@pytest.fixture(scope="module")
def tracker():
    return Tracker()


def skeletons(tracker, frame):
    tracker.reset()
    return np.array([body.positions for body in tracker.update(frame).bodies]).reshape(-1, 20, 3)


def hit_rate(found, truth):
    assert len(found) == len(truth)
    return (np.linalg.norm(found - truth, axis=2) < 0.1).mean()


@pytest.mark.parametrize("index", [0, 24, 72])
def test_both_people_are_found_nearest_first(tracker, index):
    frame, truth = demo_frame(index)
    assert hit_rate(skeletons(tracker, frame), truth) >= 0.85


def test_the_forest_alone_gives_other_but_fair_joints(tracker):
    frame, truth = demo_frame()
    unrefined = skeletons(Tracker(refine=False), frame)
    assert hit_rate(unrefined, truth) >= 0.7
    assert np.abs(unrefined - skeletons(tracker, frame)).max() > 0.01


@pytest.mark.parametrize("zoom", [0.5, 3])
def test_resolution_hardly_matters(tracker, zoom):
    frame, truth = demo_frame()
    width, height, focal = int(320 * zoom), int(240 * zoom), frame.camera.fx * zoom
    camera = Camera(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2)
    columns, rows = (camera.pixel_grid() / zoom).astype(int).transpose(2, 0, 1)
    resized = DepthFrame(frame.depth[rows, columns] / 1000, camera)
    assert hit_rate(skeletons(tracker, resized), truth) >= 0.8


def test_joints_outside_the_frame_are_inferred_and_less_sure(tracker):
    frame, _ = demo_frame()
    camera = Camera(**vars(frame.camera) | {"height": 150})
    tracker.reset()
    body = tracker.update(DepthFrame(frame.depth[:150], camera)).bodies[0]
    outside = camera.project(body.positions)[:, 1] > 155
    assert outside.sum() >= 4 and not body.seen[outside].any() and body.seen[~outside].mean() > 0.8
    assert 0 <= body.confidence[outside].mean() < body.confidence[~outside].mean() - 0.1


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({"far": 3.2}, [0]),
        ({"near": 3.2}, [1]),
        ({"zone": (0, 9, -9, 9, 0, 9)}, [1]),
        ({"max_people": 1}, [0]),
        ({"far": 2}, []),
    ],
)
def test_limits_keep_people_out(limits, kept):
    frame, truth = demo_frame()
    found = skeletons(Tracker(**limits), frame)
    np.testing.assert_allclose(found[:, 1], truth[kept, 1], atol=0.1)


def test_threads_give_the_same_result(tracker):
    threaded = Tracker(threads=3)
    for index in (0, 24, 72):
        frame, _ = demo_frame(index)
        np.testing.assert_array_equal(skeletons(threaded, frame), skeletons(tracker, frame))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (240, 320)])
@pytest.mark.parametrize("kind", ["nothing", "wall", "noise"])
def test_frames_without_people_give_no_bodies(tracker, shape, kind):
    noise = np.random.default_rng(0).integers(0, 9000, shape)
    depth = {"nothing": 0 * noise, "wall": np.full(shape, 2000), "noise": noise}[kind]
    camera = Camera(width=shape[1], height=shape[0], fx=285, fy=285, cx=shape[1] / 2, cy=0)
    tracker.reset()
    scene = tracker.update(DepthFrame(depth, camera))
    assert scene.bodies == []
    assert scene.body_index.shape == shape and (scene.body_index == -1).all()


def test_mistakes_are_named(tracker):
    with pytest.raises(BonecastError, match="no intrinsics"):
        tracker.update(np.zeros((4, 4)))
    with pytest.raises(BonecastError, match="threads is 0"):
        Tracker(threads=0)
    with pytest.raises(BonecastError, match="no model file"):
        Tracker(model="absent.npz")


def test_two_threads_give_the_same_bodies_in_a_busy_room(real_data):
    alone, together, bodies = Tracker(), Tracker(threads=2), 0
    for frame in open_depth(real_data / "depth" / "busy" / "lab"):
        for one, other in zip(
            alone.update(frame).bodies, together.update(frame).bodies, strict=True
        ):
            assert one.id == other.id
            np.testing.assert_array_equal(one.positions, other.positions)
            bodies += 1
    assert bodies > 200

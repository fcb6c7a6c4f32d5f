"""The shipped model must keep its accuracy on real recordings. See docs/benchmarks.md."""

import numpy as np
import pytest

from bonecast import Tracker, open_depth
from bonecast.evaluation.clips import score_clips
from bonecast.sources import find_clips


@pytest.fixture(scope="module", params=["default", "fast"])
def preset(request):
    return request.param


@pytest.fixture(scope="module")
def score(preset):
    tracker = Tracker(preset=preset)
    return lambda folder, step=1: score_clips(tracker, folder, step, lambda *_: None)


@pytest.mark.parametrize(
    ("name", "step", "aligned", "raw"),
    [("eval", 5, 0.91, 0.78), ("utd", 5, 0.94, 0.875), ("itop", 1, 0.835, 0.69)],
)
def test_joints_lie_within_10_cm(real_data, preset, score, name, step, aligned, raw):
    figures = score(real_data / "depth" / name, step)
    allowance = 0.04 if preset == "fast" else 0
    assert figures["within_10cm_aligned"] >= aligned - allowance
    assert figures["within_10cm"] >= raw - allowance
    assert figures["ghosts_per_frame"] <= 0.004


def test_people_are_counted_right(real_data, score):
    clips = find_clips(real_data / "depth" / "scenes")
    assert np.mean([score(clip)["right_count"] for clip in clips]) >= 0.97
    assert score(real_data / "depth" / "scenes" / "five_people")["right_count"] == 1


def test_empty_rooms_are_empty(real_data, score):
    assert score(real_data / "depth" / "empty")["right_count"] == 1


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

from dataclasses import replace

import numpy as np
import pytest

from bonecast.report import make_report
from tests.helpers.exercises import squats, track_of, walk
from tests.helpers.poses import AT, Z


def person(poses, **options):
    return make_report(track_of(poses, **options)).figures["people"][0]


@pytest.mark.parametrize(("heading", "fps"), [(0, 30), (90, 30), (200, 15)])
def test_speed_cadence_and_each_sides_step_length(heading, fps):
    found = person(walk(left=0.6, right=0.5, fps=fps), heading=heading, fps=fps)
    gait = found["gait"]
    assert gait["speed"] == pytest.approx(1.0, abs=0.01)
    assert gait["cadence"] == pytest.approx(60 / 0.55, abs=1.5)
    lengths = gait["left_against_right"]["step_length"]
    assert (lengths["left"], lengths["right"]) == pytest.approx((0.6, 0.5), abs=0.01)
    assert len(gait["steps"]) >= 7 and not found["repetitions"]


def test_legs_that_are_swapped_for_a_moment_change_nothing():
    poses, ankles = walk(), [AT["left_ankle"], AT["right_ankle"]]
    clean = person(poses)["gait"]
    poses[70:73, ankles] = poses[70:73, ankles[::-1]]
    swapped = person(poses)["gait"]
    assert len(swapped["steps"]) == len(clean["steps"])
    assert swapped["step_length"] == pytest.approx(clean["step_length"], abs=0.01)


def test_no_step_spans_a_gap():
    poses = walk(seconds=8)
    poses[100:130] = np.nan
    gait = person(poses)["gait"]
    assert max(step["end"] - step["start"] for step in gait["steps"]) < 0.6
    assert gait["speed"] == pytest.approx(1.2 / 1.1, abs=0.02)


def test_squats_and_walking_backwards_have_no_gait():
    assert [person(poses)["gait"] for poses in (squats(2), walk()[::-1])] == [None] * 2


@pytest.mark.parametrize("heading", [0, 130])
def test_a_treadmill_gives_the_figures_of_the_same_walk_over_the_floor(heading):
    poses = walk(left=0.6, right=0.5, seconds=8)
    floor, belt = (person(p, heading=heading)["gait"] for p in (poses, poses - poses[:, :1] * Z))
    assert (floor["on_treadmill"], belt["on_treadmill"]) == (False, True)
    for key in ("speed", "step_length", "step_width", "stride_time"):
        assert belt[key] == pytest.approx(floor[key], abs=0.005)
    assert belt["left_against_right"]["step_length"]["difference"] == pytest.approx(0.1, abs=0.01)


def test_width_phases_and_curves():
    gait = person(walk(seconds=8))["gait"]
    assert gait["step_width"] == pytest.approx(0.2, abs=0.002)
    # The helper's foot is slower than the hips for 60% of the stride, and 3.3% on either side.
    phases = [gait[key] for key in ("stance", "swing", "double_support")]
    assert phases == pytest.approx([66.6, 33.4, 33.2], abs=0.5)
    left, right = (gait["cycle"][f"{side}_knee"] for side in ("left", "right"))
    assert np.abs(np.subtract(left["mean"], right["mean"])).mean() < 1
    assert np.mean(left["sd"]) < 1
    assert 30 < np.argmax(left["mean"]) < 50 and left["count"] >= 5


def test_variability_is_that_of_the_steps():
    poses = walk(seconds=20)
    steady = np.arange(len(poses)) / 30
    times = steady + 0.1 * np.sin(steady)  # so a stride's time strays by 2 x 0.1 x sin(0.55)
    uneven = make_report(replace(track_of(poses), times=times)).figures["people"][0]["gait"]
    spreads = [
        g["left_against_right"]["stride_time"]["left_sd"] for g in (person(poses)["gait"], uneven)
    ]
    assert spreads == pytest.approx([0, 0.2 * np.sin(0.55) / np.sqrt(2)], abs=0.006)

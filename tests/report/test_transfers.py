from dataclasses import replace

import numpy as np
import pytest

from bonecast.report import make_report
from tests.helpers.exercises import (
    chair_stands,
    held,
    seated,
    squat,
    squats,
    stand_up,
    standing,
    track_of,
    up_and_go,
)
from tests.helpers.poses import AT, X, Z, matrix


def person(poses, **options):
    return make_report(track_of(poses, **options)).figures["people"][0]


def found_tests(poses):
    return {test["test"]: test for test in person(poses)["tests"]}


@pytest.mark.parametrize(("heading", "every"), [(0, 1), (100, 1), (180, 3)])
def test_standing_up_and_sitting_down_are_timed(heading, every):
    found = person(chair_stands(1, pause=30)[::every], heading=heading, fps=30 / every)
    up, down = found["transfers"]
    assert (up["kind"], down["kind"]) == ("sit_to_stand", "stand_to_sit")
    moments = [up["start"], up["end"], down["start"], down["end"]]
    assert moments == pytest.approx([1.08, 1.92, 3.05, 3.89], abs=0.03)
    assert up["rise"] == pytest.approx(0.4, abs=0.02)
    kinds = [one["kind"] for one in found["activities"]]
    assert kinds == ["sitting", "transfer", "standing", "transfer", "sitting"]
    assert not found["repetitions"] and not found["tests"]


def test_a_halt_on_the_way_up_is_part_of_the_transfer():
    rise = stand_up(60)
    poses = [held(seated(1)), rise[:40], held(rise[40]), rise[40:], held(standing())]
    (up,) = person(np.concatenate(poses))["transfers"]
    assert (up["start"], up["end"]) == pytest.approx((1.16, 3.84), abs=0.05)


def test_a_transfer_that_the_track_cuts_short_has_no_duration():
    (up,) = person(np.concatenate([held(seated(1)), stand_up()[:27]]))["transfers"]
    assert up["kind"] == "sit_to_stand" and up["duration"] is None


def test_squats_are_no_transfers_even_if_held_or_begun_at_the_bottom():
    bent = [squat(100 * share) for share in np.linspace(0, 1, 30)]
    for pose in bent:  # the trunk leans, as it must for balance
        hips, upper = pose[AT["left_hip"]] * (0, 1, 1), pose[:, 1] > pose[AT["left_hip"], 1] + 0.01
        lean = matrix(X, 100 * (0.9 - hips[1]))
        pose[upper] = (pose[upper] - hips) @ lean.T + hips
    balanced = np.concatenate([held(bent[0]), bent, held(bent[-1], 90), bent[::-1], held(bent[0])])
    for poses in (balanced, squats(3, 120, 120), squats(3)[60:]):
        found = person(poses)
        assert found["repetitions"] and not found["transfers"]


def test_seated_knee_extensions_count_from_the_bent_knee():
    poses = held(seated(1), 240)
    lower = [AT["left_ankle"], AT["left_foot"]]
    for pose, raised in zip(poses, 80 * np.sin(np.arange(240) / 60 * np.pi) ** 2, strict=True):
        knee = pose[AT["left_knee"]]
        pose[lower] = (pose[lower] - knee) @ matrix(X, -raised).T + knee
    found = person(poses)
    (counted,) = found["repetitions"]
    assert (counted["angle"], counted["count"], found["transfers"]) == ("left_knee", 4, [])
    assert counted["each"][0]["peak"] == pytest.approx(10, abs=1)


def test_five_times_sit_to_stand():
    (test,) = found_tests(chair_stands(5)).values()
    assert test["test"] == "five_times_sit_to_stand"
    assert (test["time"], test["time_to_sitting"]) == pytest.approx((10.55, 11.7), abs=0.15)
    assert not found_tests(chair_stands(4))


def test_the_30_s_chair_stand_counts_a_stand_that_is_over_half_done():
    # The 13th is half done 29.3 s after the first movement and, with longer pauses, after 30.1 s.
    counts = [found_tests(chair_stands(14, pause))["chair_stand_30s"]["stands"] for pause in (6, 7)]
    assert counts == [13, 12]
    assert "chair_stand_30s" not in found_tests(chair_stands(10))


def test_no_test_is_timed_across_a_stand_that_went_unseen():
    poses = chair_stands(6)
    poses[175:245] = np.nan
    assert not found_tests(poses)


def test_timed_up_and_go_with_its_phases():
    (test,) = found_tests(up_and_go()).values()
    assert test["time"] == pytest.approx(9.9, abs=0.15)
    assert test["distance"] == pytest.approx(3.6, abs=0.1)
    phases = [
        test[k] for k in ("stand_up", "walk_out", "turn", "walk_back", "turn_to_sit", "sit_down")
    ]
    assert phases == pytest.approx([1, 3, 1, 3, 1, 1], abs=0.4)
    assert sum(phases) == pytest.approx(test["time"], abs=0.01)


def swaying(forwards, sideways):
    phases = np.arange(630)[:, None, None] / 30 * 2 * np.pi
    poses = held(standing(), 630)
    sway = forwards * Z * np.sin(phases / 4) + sideways * X * np.cos(phases / 4)
    return poses + sway * (poses[..., 1:2] > 0.6)


def test_standing_sway_of_a_known_ellipse():
    (test,) = found_tests(swaying(0.01, 0.005)).values()
    spread = [test["forward_rms"], test["sideways_rms"]]
    assert spread == pytest.approx(np.array([0.01, 0.005]) / np.sqrt(2), rel=0.02)
    assert test["mean_speed"] == pytest.approx(0.04844 / 4, rel=0.02)
    assert test["area"] == pytest.approx(np.pi * 5.991 * 0.01 * 0.005 / 2, rel=0.03)


def test_sway_that_a_camera_cannot_resolve_gets_no_number():
    track = track_of(swaying(0.005, 0.003))
    blurred = replace(track, confidence=np.full((len(track), 20), 0.8))
    (test,) = make_report(blurred).figures["people"][0]["tests"]
    assert [test[key] for key in ("forward_rms", "sideways_rms", "mean_speed", "area")] == [
        None
    ] * 4

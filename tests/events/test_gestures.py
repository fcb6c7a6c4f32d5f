"""Each gesture fires once, and what only resembles one does not."""

import numpy as np
import pytest

import bonecast
from bonecast.geometry.rotations import to_matrix
from tests.helpers.gestures import (
    CHEST,
    LEFT,
    MOVES,
    RIGHT,
    STANDING,
    WAVE,
    acted,
    gestures_in,
    jumping,
    mirrored,
    toppling,
    with_left_arm,
)
from tests.helpers.movements import noisy, squats

OTHER_SIDE = {"swipe_left": "swipe_right", "swipe_right": "swipe_left"}
POISED = [(0.4, RIGHT), (1.0, None)]


@pytest.mark.parametrize("name", MOVES)
def test_a_gesture_fires_once_with_either_hand(name):
    poses = acted(*MOVES[name])
    assert gestures_in(poses) == [f"{name} right"]
    assert gestures_in(mirrored(poses)) == [f"{OTHER_SIDE.get(name, name)} left"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", [*MOVES, "jump", "fall"])
def test_mounting_size_pace_rate_and_noise_do_not_matter(name, seed):
    rng = np.random.default_rng(seed)
    fps, pace = (15, 30, 60)[seed % 3], rng.uniform(0.8, 1.3)
    if name in MOVES:
        poses = acted(*[(seconds * pace, palm) for seconds, palm in MOVES[name]], fps=fps)
    else:
        poses = jumping(fps=fps) if name == "jump" else toppling(pace, fps)
    turn = rng.normal(size=4)
    poses = rng.uniform(0.65, 1.15) * poses @ to_matrix(turn / np.linalg.norm(turn)) + (0, 0, 3)
    events = gestures_in(noisy(poses, 0.006, seed), fps=fps, space="camera")
    assert [event.split()[0] for event in events] == [name]


@pytest.mark.parametrize("back", [0.35, 0.6, 1.0])
def test_the_return_of_a_swipe_is_not_another(back):
    poses = acted(*POISED, (0.3, LEFT), (0.2, None), (back, RIGHT), (2.0, None))
    assert gestures_in(poses) == ["swipe_left right"]


def test_swipes_with_slow_returns_each_fire():
    poses = acted(*POISED, *[(0.3, LEFT), (0.9, RIGHT)] * 3)
    assert gestures_in(poses) == ["swipe_left right"] * 3


def test_a_wide_wave_is_no_swipe():
    wide = [(0.4, RIGHT), *[(0.4, (0.25, 0.35, 0.6)), (0.4, (-0.65, 0.3, 0.5))] * 3]
    assert gestures_in(acted(*wide)) == ["wave right"]


def test_a_long_wave_fires_once_and_a_later_one_again():
    poses = acted(*WAVE, *WAVE[1:] * 5)
    assert gestures_in(np.concatenate([poses, poses])) == ["wave right"] * 2


def test_both_hands_push_once_and_rise_each():
    push, rise = acted(*MOVES["push"]), acted(*MOVES["raise_hand"])
    assert gestures_in(with_left_arm(push, push)) == ["push right"]
    assert gestures_in(with_left_arm(rise, rise)) == ["raise_hand right", "raise_hand left"]


def test_a_raised_hand_must_come_down_to_be_raised_again():
    up, sagging = (0, 1.0, 0.2), (0, 0.35, 0.4)
    raised = MOVES["raise_hand"]
    assert len(gestures_in(acted(*raised, (0.3, sagging), (0.3, up), (1, None)))) == 1
    assert len(gestures_in(acted(*raised, (0.3, (0, -0.3, 0.9)), (0.3, up), (1, None)))) == 2


CLAP = acted((0.4, (-0.5, -0.1, 0.6)), (1.0, None), (0.25, (0.3, -0.1, 0.6)), (0.5, None))
ANGLES = np.arange(0, 19, 0.5)
NO_GESTURES = {
    "standing": noisy(np.tile(STANDING, (90, 1, 1)), 0.02),
    "pointing": acted((0.3, (0, -0.7, 0.75)), (0.3, (0, 0, 1.05)), (1.0, None)),
    "punch": acted((0.4, CHEST), (0.12, (0, 0, 1.05)), (0.12, CHEST), (0.5, None)),
    "clap": with_left_arm(CLAP, CLAP),
    "circles": acted(
        (0.4, (0, 0.5, 0.6)),
        *[(0.07, (0.3 * np.sin(a), 0.2 + 0.3 * np.cos(a), 0.6)) for a in ANGLES],
    ),
    "slow sweep": acted(*POISED, (2.0, LEFT), (0.5, None)),
    "squats": squats(120),
    "tiptoe": STANDING + np.linspace(-0.5, 0.5, 60).clip(0, 0.06)[:, None, None] * (0, 1, 0),
    "lift": STANDING + np.linspace(0, 1, 90)[:, None, None] * (0, 1, 0),
    "lying down slowly": toppling(6.0),
    "getting up": toppling(1.0)[::-1],
}


@pytest.mark.parametrize("name", NO_GESTURES)
def test_other_movements_fire_nothing(name):
    assert gestures_in(NO_GESTURES[name]) == []


def test_guessed_and_missing_joints_fire_nothing():
    wave = acted(*WAVE)
    assert gestures_in(wave, confidence=0.1) == gestures_in(jumping(), confidence=0.1) == []
    assert gestures_in(wave * np.nan) == gestures_in(wave * 0) == []
    wave[::7, 14] = np.nan
    assert gestures_in(wave, confidence=np.nan) == ["wave right"]


def test_front_taken_for_back_is_no_swipe():
    poses = acted((0.4, (-0.2, 0.1, 0.9)), (3.0, None))
    poses[60:] = poses[60:, [*range(4), *range(12, 20), *range(4, 12)]]
    assert gestures_in(poses) == []


@pytest.mark.parametrize(
    ("clip", "name"),
    [("a01_s3", "swipe_left"), ("a02_s2", "swipe_right"), ("a03_s1", "wave"), ("a18_s2", "push")],
)
def test_real_gestures_fire_their_own_event(real_data, clip, name):
    frames = bonecast.open_depth(real_data / f"depth/utd/{clip}_t1")
    scenes = bonecast.Tracker().update_batch(frames)
    names = [event.name for scene in scenes for event in scene.events]
    assert [one for one in names if one not in ("grab", "release")] == ["enter", name]


@pytest.mark.parametrize(("lift", "events"), [(0.2, ["jump"]), (0.6, [])])
def test_somebody_whose_feet_are_never_near_the_floor_does_not_jump(lift, events):
    assert gestures_in(np.add(jumping(), (0, lift, 0))) == events


def test_standing_up_is_no_jump_though_the_feet_had_sunk(real_data):
    scenes = map(bonecast.Tracker().update, bonecast.open_depth(real_data / "depth/utd/a24_s4_t1"))
    assert [event.name for scene in scenes for event in scene.events] == ["enter"]

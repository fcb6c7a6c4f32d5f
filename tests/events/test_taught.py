"""Gestures taught by made-up people."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bonecast import BonecastError, Gesture, Gestures, Track
from bonecast.events.taught.learning import on_countdown
from bonecast.events.taught.matching import Limbs, Templates
from bonecast.geometry.rotations import X, Y, Z, matrix_about
from bonecast.scene.scene import Scene
from bonecast.system.files import read_arrays, write_arrays
from tests.helpers.gestures import (
    MOVES,
    STANDING,
    acted,
    body_of,
    mirrored,
    scenes_of,
    with_left_arm,
)
from tests.helpers.osc_receiver import receiver  # noqa: F401
from tests.helpers.walkers import write_tracks

UP, OUT, ACROSS = (0, 0.9, 0.4), (-0.9, 0.1, 0.4), (0.5, 0, 0.6)
ZIGZAG = [(0.4, OUT), (0.4, UP), (0.4, ACROSS), (0.3, UP)]
SALUTE = [(0.5, (-1.05, 0.2, 0)), (2.0, None)]


def track_of(poses, fps=30):
    return Track.from_positions(np.arange(len(poses)) / fps, poses, space="world")


def taught(name, *moves):
    return Gesture.learn(name, [track_of(acted(*moves))])


def fired(gestures, poses, fps=30):
    watcher, names = Gestures(gestures), [gesture.name for gesture in gestures]
    events = [event for scene in scenes_of(poses, fps) for event in watcher.watch(scene).events]
    return [event.name for event in events if event.name in names]


def noisy(poses, seed=0):
    return poses + np.random.default_rng(seed).normal(0, 0.005, np.shape(poses))


@pytest.fixture(scope="module")
def zigzag():
    return taught("zigzag", *ZIGZAG)


def test_it_finds_the_movement_and_its_joints(zigzag):
    waiting = noisy([STANDING] * 90)
    gesture = Gesture.learn("a", track_of(np.concatenate([waiting, acted(*ZIGZAG), waiting])))
    assert gesture.spans[0] == pytest.approx((3.7, 5.2), abs=0.2) and not gesture.is_held
    assert (gesture.limbs, gesture.joints) == (("right arm",), ("right_elbow", "right_wrist"))


@pytest.mark.parametrize(("pace", "fps"), [(1, 30), (0.55, 30), (1.8, 30), (1, 12), (1, 90)])
def test_it_fires_once_at_any_pace_size_and_heading(zigzag, pace, fps):
    poses = acted(
        *[(seconds * pace, np.add(palm, 0.1).tolist()) for seconds, palm in ZIGZAG], fps=fps
    )
    turn = matrix_about(Z, 90) @ matrix_about(X, 40) @ matrix_about(Y, 130)
    assert fired([zigzag], noisy(0.7 * poses @ turn.T + 2), fps) == ["zigzag"]


def test_each_repeat_fires_and_nothing_else_does(zigzag):
    poses = acted(*ZIGZAG)
    assert fired([zigzag], np.tile(poses, (3, 1, 1))) == ["zigzag"] * 3
    others = [mirrored(poses), noisy([STANDING] * 99), acted(*MOVES["push"]), acted(*SALUTE)]
    assert fired([zigzag], np.concatenate(others)) == []


def test_legs_that_are_hidden_or_seated_do_not_matter_but_a_hidden_arm_does(zigzag):
    hidden, seated, armless = (acted(*ZIGZAG) for _ in range(3))
    hidden[:, [0, 8, 9, 10, 11, 16, 17, 18, 19]] = armless[:, 13:16] = np.nan
    seated[:, [9, 10, 11, 17, 18, 19]] += (0, 0.4, 0.4)
    assert [len(fired([zigzag], poses)) for poses in (hidden, seated, armless)] == [1, 1, 0]


def test_joints_that_are_only_guessed_neither_fire_nor_teach(zigzag):
    def names(gesture, poses, hidden):
        confidence, watcher = np.full((len(poses), 20), 0.9), Gestures([gesture])
        confidence[hidden, 13:16] = 0.1  # the right arm
        track = replace(track_of(poses), confidence=confidence)
        return [event.name for scene in track.scenes() for event in watcher.watch(scene).events]

    poses, salute, pose = acted(*ZIGZAG), acted(*SALUTE), taught("out", *SALUTE)
    assert names(zigzag, poses, slice(None)) == []
    assert names(zigzag, poses, slice(35, 39)) == ["zigzag"]
    assert names(pose, salute, slice(0)) == ["out"] and names(pose, salute, slice(30, None)) == []
    guessed = replace(track_of(poses), confidence=np.full((len(poses), 20), 0.1))
    for spans in (None, [(0, 9)]):
        with pytest.raises(BonecastError, match="keep the whole person in view"):
            Gesture.learn("a", guessed, spans=spans)


def test_a_movement_from_side_to_side_may_start_on_either_and_lack_a_beat(tmp_path):
    def boxing(count):
        guard, jab = (0.1, -0.1, 0.3), (0.1, 0.1, 0.95)
        right, left = (
            acted((0.3, guard), *[(0.3, (jab, guard)[(n + side) % 2]) for n in range(count)])
            for side in (0, 1)
        )
        return with_left_arm(right, left)

    Gesture.learn("box", track_of(boxing(4))).save(tmp_path / "box.npz")
    box = Gesture.load(tmp_path / "box.npz")
    assert len(box.spans) == 1 and box.limbs == ("left arm", "right arm")
    for poses in (boxing(4), mirrored(boxing(4)), boxing(3), mirrored(boxing(3))):
        assert fired([box], poses) == ["box"]
    assert fired([box], acted(*MOVES["push"])) == []


def test_a_movement_that_does_not_come_back_fires_before_it_is_over():
    lift = acted((1.0, UP))[:45]  # it ends as the hand arrives
    gesture = Gesture.learn("lift", track_of(np.concatenate([lift, [lift[-1]] * 20])))
    assert not gesture.is_held and fired([gesture], lift) == ["lift"]


def test_a_held_pose_fires_once_for_each_hold():
    pose = taught("out", *SALUTE)
    long = acted((0.3, UP), SALUTE[0], (6.0, None))
    assert pose.is_held and fired([pose], noisy(np.concatenate([long, long]))) == ["out"] * 2
    passing = acted((0.3, (-1.05, 0.2, 0)), (0.3, UP))
    assert fired([pose], np.concatenate([with_left_arm(long, long), passing])) == []
    assert Gesture.learn("still", track_of(noisy(long[60:90]))).is_held
    assert not Gesture.learn("lift", track_of(long), held=False).is_held


def test_progress_rises_through_the_movement(zigzag):
    watcher, shares = Gestures([zigzag]), []
    for scene in scenes_of([*[STANDING] * 30, *acted(*ZIGZAG), *[STANDING] * 30]):
        watcher.watch(scene)
        shares.append(watcher.progress(0)["zigzag"])
    top = shares.index(1)
    assert max(shares[:45]) == shares[-1] == 0 and 0.3 < shares[top - 12] < 0.95
    assert np.diff(shares[:top]).min() > -0.05 and watcher.progress(7) == {"zigzag": 0}


def test_people_are_watched_apart(zigzag):
    watcher, poses = Gestures([zigzag]), acted(*ZIGZAG)
    scenes = (
        Scene(bodies=[body_of(STANDING, 1), body_of(pose, 2)], time=n / 30, index=n)
        for n, pose in enumerate(poses)
    )
    assert [event.person for scene in scenes for event in watcher.watch(scene).events] == [2]


def test_like_gestures_get_a_warning_and_the_closer_one_fires(zigzag, caplog):
    twin, push = (
        taught("twin", *ZIGZAG[:2], (0.4, (0.3, 0.2, 0.7)), ZIGZAG[3]),
        taught("push", *MOVES["push"]),
    )
    assert twin.resembles(zigzag) and not push.resembles(zigzag)
    assert fired([twin, push, zigzag], acted(*ZIGZAG)) == ["zigzag"]
    assert len(caplog.messages) == 1 and "'twin' and 'zigzag'" in caplog.text


def test_one_with_a_built_in_name_takes_its_place():
    assert fired([taught("wave", *ZIGZAG)], acted(*MOVES["wave"])) == []


def test_spans_and_recordings_choose_the_examples(caplog):
    first, second = acted(*ZIGZAG), mirrored(acted(*ZIGZAG))
    both, cut = track_of(np.concatenate([first, second])), len(first) / 30
    assert Gesture.learn("a", both, spans=[(cut, 99)]).limbs == ("left arm",)
    either = Gesture.learn("a", both, spans=[(0, cut), (cut, 99)])
    assert fired([either], both.positions) == ["a", "a"] and "unlike the others" in caplog.text
    idle = track_of(noisy([STANDING] * 60))
    assert len(Gesture.learn("a", [{0: idle, 1: track_of(first)}, idle]).spans) == 1
    assert "Example 2 of 'a' shows no gesture" in caplog.text


def test_walking_in_is_not_taken_for_the_gesture():
    swings = acted(*[(0.4, (0, -0.6, 0.8)), (0.4, (0, -0.6, -0.8))] * 3)
    walk = with_left_arm(swings, swings) + np.linspace((0, 0, -3), 0, len(swings))[:, None]
    gesture = Gesture.learn("a", track_of(np.concatenate([walk, acted(*ZIGZAG)])))
    assert gesture.spans[0][0] > len(walk) / 30


@pytest.mark.parametrize(
    ("name", "tracks", "options", "message"),
    [
        ("a", track_of(noisy([STANDING] * 60)), {}, "no movement or held pose"),
        ("a", track_of(np.full((60, 20, 3), np.nan)), {}, "no movement or held pose"),
        ("a", track_of(acted(*ZIGZAG)[:2]), {}, "no movement or held pose"),
        ("a", [], {}, "0 examples"),
        ("a", ["one.jsonl"], {}, "read_tracks"),
        ("a", track_of(acted(*ZIGZAG)), {"spans": [(2, 1)]}, "a later end"),
        ("a/b", [], {}, "OSC address"),
        ("leave", [], {}, "meaning of its own"),
    ],
)
def test_what_cannot_be_learned_is_refused(name, tracks, options, message):
    with pytest.raises(BonecastError, match=message):
        Gesture.learn(name, tracks, **options)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bonecast_gesture": np.array(2)}, "format 2"),
        ({"steps": np.array([99.0])}, "malformed"),
        ({"steps": np.array([2.0, 2.0])}, "keys1"),
        ({"allowed0": np.ones(3)}, "keys0"),
        ({"name": np.array(3)}, "malformed"),
    ],
)
def test_a_file_reads_back_unless_it_is_damaged(zigzag, tmp_path, change, message):
    zigzag.save(path := tmp_path / "a.npz")
    assert fired([Gesture.load(path)], acted(*ZIGZAG)) == ["zigzag"]
    write_arrays(path, read_arrays(path, fix="") | change)
    with pytest.raises(BonecastError, match=message):
        Gesture.load(path)


def test_the_kernel_is_plain_time_warping(zigzag):
    (template,), cues = zigzag.templates, Limbs().cues(noisy(acted(*MOVES["wave"])))
    errors = ((cues[:, None] - template.keys) ** 2).reshape(len(cues), -1, 4, 2, 6).sum(axis=4)
    local = (errors * template.weights).sum(axis=(2, 3))
    gaps = np.subtract.outer(np.arange(len(cues)), np.arange(len(cues)))
    paces = 0.1 * np.log((gaps.clip(0) + 0.5) / (template.step + 0.5)) ** 2 / len(template.keys)
    paces[(gaps < 0) | (gaps > 3 * template.step + 1)] = np.inf
    costs = local[:, 0]
    for column in local.T[1:]:
        costs = column + (costs + paces).min(axis=1)
    packed = Templates([template])
    np.testing.assert_allclose(packed.advance(cues, packed.no_costs())[:, 0], costs, rtol=1e-4)


def test_the_commands_teach_and_send_a_gesture(tmp_path, command, receiver):  # noqa: F811
    poses = acted(*ZIGZAG) * (1, -1, -1) + (0, 1, 3)
    one, two = (write_tracks(tmp_path / f"{n}.csv", {4: noisy(poses, n)}) for n in (1, 2))
    result = command("gestures", "learn", "zig zag", one, two, "-o", tmp_path / "z.npz")
    assert (result.code, "a movement of the right arm" in result.err) == (0, True)
    (config := tmp_path / "show.toml").write_text('gesture = ["z.npz"]')
    outputs = "-o", "-", "--osc", receiver.address, "--no-pace"
    lines = command("convert", one, "--config", config, *outputs).out.splitlines()
    events = [event for line in lines[1:] for event in json.loads(line)["events"]]
    assert events.count({"name": "zig zag", "person": 4}) == 1
    assert receiver.messages().count(("/bonecast/event/zig_zag", 4, 1, "")) == 1
    command("gestures", "learn", "twin", two, "-o", tmp_path / "t.npz")
    compared = command("gestures", "compare", tmp_path / "z.npz", tmp_path / "t.npz")
    assert "Too alike: zig zag and twin" in compared.out
    assert "part of the input" in command("gestures", "learn", "a", one, "-o", one).err
    assert Path(one).read_text().startswith("frame")


def test_a_countdown_cuts_a_camera_into_takes():
    take = [*[STANDING] * 92, *acted(*ZIGZAG), *[STANDING] * 30][:212]
    said = []
    takes = list(on_countdown(scenes_of(take * 3), 2, 4, said.append))
    assert said[:5] == ["Take 1 of 2: get ready", *"321", "Go!"]
    spans = Gesture.learn("a", takes).spans
    assert [start for start, _ in spans] == pytest.approx([3.7, 10.8], abs=0.2)

"""Following between searches, and how soon it is put right, on the bundled clip."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from bonecast import JOINTS, DepthFrame, Tracker, open_depth
from bonecast.scene.skeleton import MIRROR
from bonecast.sources import read_joint_labels
from bonecast.tracking.searching import RECOVERY_TIME
from tests.helpers.demo_clip import DEMO, demo_frame

RATES = [10, 30, 120]
LEFT_ARM = [JOINTS.index(f"left_{joint}") for joint in ("elbow", "wrist", "hand")]


@cache
def tracker():
    return Tracker(smoothing=0)


def hit_rate(bodies, truth):
    """The share of the true people's joints that the nearest body has within 10 cm."""
    poses = np.array([body.positions for body in bodies]).reshape(-1, 1, len(JOINTS), 3)
    hits = (np.linalg.norm(poses - truth, axis=3) < 0.1).mean(axis=2)
    return hits.max(axis=0, initial=0).mean()


def show(depth, fps, first, count):
    """The bodies after one image has been shown for some frames."""
    camera = demo_frame()[0].camera
    for n in range(first, first + count):
        bodies = tracker().update(DepthFrame(depth, camera, time=n / fps)).bodies
    return bodies


def without(frame, pose):
    """The depth, with a person's pixels moved to the back of the room."""
    rays = frame.camera.rays(frame.camera.pixel_grid())
    points = rays * frame.millimetres[..., None] / 1000
    is_theirs = (np.linalg.norm(points[:, :, None] - pose, axis=3) < 0.35).any(axis=2)
    return np.where(is_theirs, 5200, frame.millimetres).astype(np.uint16)


def test_most_frames_are_followed_as_accurately_as_they_are_searched():
    labels, rates, stages = read_joint_labels(DEMO), [], []
    for follow in (False, True):
        stages.clear()
        each = Tracker(follow=follow)
        scenes = [each.update(frame, lap=stages.append) for frame in open_depth(DEMO)]
        rates.append(np.mean([hit_rate(scene.bodies, labels[scene.index]) for scene in scenes]))
        assert {body.id for scene in scenes for body in scene.bodies} == {0, 1}
        searches = stages.count("fine forest")
        assert 5 <= searches <= 27 if follow else searches >= len(scenes)
    assert rates[1] > rates[0] - 0.01 > 0.85


def test_a_followed_frame_has_its_images():
    tracker().reset()
    show(demo_frame()[0].millimetres, 30, 0, 1)
    stages, frame = [], demo_frame(1)[0]
    scene = tracker().update(frame, lap=stages.append)
    assert "fine forest" not in stages
    assert set(np.unique(scene.body_index)) == {-1, 0, 1}
    assert scene.parts.any() and len(scene.proposals["neck"]) >= 2


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("phase", range(5))
def test_a_newcomer_is_found_and_one_who_leaves_is_dropped_in_time(fps, phase):
    (frame, truth), allowed = demo_frame(), round(RECOVERY_TIME * fps)
    alone, start = without(frame, truth[1]), fps // 2 + phase * max(allowed // 5, 1)
    tracker().reset()
    assert len(show(alone, fps, 0, start)) == 1
    bodies = show(frame.millimetres, fps, start, allowed)
    assert len(bodies) == 2 and hit_rate(bodies, truth) > 0.9
    assert len(show(alone, fps, start + allowed, allowed)) == 1


@pytest.mark.parametrize("fps", RATES)
@pytest.mark.parametrize("index", [20, 45, 70])
def test_a_cut_to_another_scene_is_put_right_in_time(fps, index):
    tracker().reset()
    show(demo_frame()[0].millimetres, fps, 0, fps // 2)
    frame, truth = demo_frame(index)
    mirrored, truth = frame.millimetres[:, ::-1].copy(), (truth * (-1, 1, 1))[:, MIRROR]
    bodies = show(mirrored, fps, fps // 2, round(RECOVERY_TIME * fps))
    tracker().reset()
    assert len(bodies) == 2
    assert hit_rate(bodies, truth) >= hit_rate(show(mirrored, fps, 0, 1), truth) - 0.05


@pytest.mark.parametrize("fps", RATES)
def test_a_limb_on_the_wrong_place_is_put_right_in_time(fps):
    frame, truth = demo_frame(45)
    tracker().reset()
    bodies = show(frame.millimetres, fps, 0, 2)
    wanted, spoilt = hit_rate(bodies, truth), []
    for body in bodies:
        positions = body.positions.copy()
        positions[LEFT_ARM] = positions[MIRROR[LEFT_ARM]]
        spoilt.append(replace(body, positions=positions, confidence=np.ones(len(JOINTS))))
    assert hit_rate(spoilt, truth) < wanted - 0.1
    table = tracker()._tracks.table
    for body in spoilt:
        (row,) = np.flatnonzero(table["is_shown"] & (table["id"] == body.id))
        table["positions"][row], table["confidence"][row] = body.positions, body.confidence
    mended = show(frame.millimetres, fps, 2, round(RECOVERY_TIME * fps))
    assert hit_rate(mended, truth) >= wanted - 0.03


def test_frames_far_apart_are_each_searched():
    stages = []
    tracker().reset()
    for index in range(0, 30, 6):
        tracker().update(demo_frame(index)[0], lap=stages.append)
    assert stages.count("fine forest") >= 5

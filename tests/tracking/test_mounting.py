"""A camera on its side, upside down or turned while it runs, made by turning the bundled clip."""

from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from bonecast import DepthFrame, Predictor, Tracker, open_depth, smooth_offline
from bonecast.geometry.rotations import Z, matrix_about
from bonecast.pipeline.saved import with_predictions
from bonecast.tracking.mounting import roll_towards
from tests.helpers.demo_clip import DEMO, demo_frame


def turned(frame, quarters):
    """The frame turned clockwise, and the matrix that turns its points alike."""
    depth, c = frame.millimetres, frame.camera
    for _ in range(quarters):
        depth = np.rot90(depth, -1)
        c = replace(c, width=c.height, height=c.width, cx=c.height - 1 - c.cy, cy=c.cx)
    return DepthFrame(depth.copy(), c, time=frame.time), matrix_about(Z, 90 * quarters)


def last_scene(quarters_at, count, **options):
    tracker = Tracker(**options)
    for number, frame in enumerate(islice(open_depth(DEMO), count)):
        scene = tracker.update(turned(frame, quarters_at(number))[0])
    return scene


def assert_turned_alike(scene, upright, quarters):
    turn = matrix_about(Z, 90 * quarters)
    assert len(scene.bodies) == len(upright.bodies) == 2
    for body, wanted in zip(scene.bodies, upright.bodies, strict=True):
        gaps = np.linalg.norm(body.positions - wanted.positions @ turn.T, axis=1)
        assert np.median(gaps) < 0.02
    assert scene.floor.height == pytest.approx(upright.floor.height, abs=0.02)
    np.testing.assert_allclose(scene.floor.normal, turn @ upright.floor.normal, atol=0.02)


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize(("count", "follow"), [(1, True), (25, True), (25, False)])
def test_results_are_the_upright_ones_in_the_frames_own_axes(quarters, count, follow):
    upright, scene = (last_scene(lambda _, q=q: q, count, follow=follow) for q in (0, quarters))
    assert_turned_alike(scene, upright, quarters)
    turn = matrix_about(Z, 90 * quarters)
    for body, wanted in zip(scene.bodies, upright.bodies, strict=True):
        moves = [b.predict(0.2) - b.positions for b in (body, wanted)]
        assert np.linalg.norm(moves[0] - moves[1] @ turn.T, axis=1).mean() < 0.03
    assert (np.rot90(scene.parts, quarters) == upright.parts)[upright.parts > 0].mean() > 0.8
    necks = scene.proposals["neck"][:2, :3]
    assert np.linalg.norm(necks - scene.bodies[0].positions[2], axis=1).min() < 0.15


@pytest.mark.parametrize(("before", "after"), [(0, 1), (0, 2), (3, 0)])
def test_a_camera_that_is_turned_is_noticed_within_a_second(before, after):
    scene = last_scene(lambda number: before if number < 30 else after, 60)
    assert_turned_alike(scene, last_scene(lambda _: 0, 60), after)


def test_a_zone_is_in_the_frames_own_axes():
    frame, turn = turned(demo_frame()[0], 1)
    chests = demo_frame()[1][:, 1] @ turn.T
    (body,) = Tracker(zone=(-9, 9, 0, 9, 0, 9)).update(frame).bodies
    assert np.linalg.norm(body.positions[1] - chests[chests[:, 1].argmax()]) < 0.1


@pytest.mark.parametrize("quarters", [0, 1])
def test_somebody_outside_the_zone_takes_none_of_max_people(quarters):
    frame, turn = turned(demo_frame()[0], quarters)
    farther = turn @ demo_frame()[1][1, 1]
    zone = np.add.outer(farther, (-0.5, 0.5)).ravel()
    (body,) = Tracker(zone=zone, max_people=1).update(frame).bodies
    assert np.linalg.norm(body.positions[1] - farther) < 0.1


def test_frames_without_times_find_the_mounting_after_an_empty_start():
    frame, tracker = turned(demo_frame()[0], 2)[0], Tracker()
    for depth in [0 * frame.depth] + [frame.depth] * 30:
        scene = tracker.update(DepthFrame(depth, frame.camera))
    assert_turned_alike(scene, last_scene(lambda _: 0, 1), 2)


@cache
def scenes_at(quarters):
    return Tracker().update_batch(turned(f, quarters)[0] for f in islice(open_depth(DEMO), 30))


def test_foot_contacts_are_the_upright_ones():
    upright, sideways = (
        [[b.foot_contacts for b in s.bodies] for s in scenes_at(q)] for q in (0, 1)
    )
    assert np.mean(np.equal(upright, sideways)) > 0.9


@pytest.mark.parametrize(
    "again", [smooth_offline, lambda scenes: with_predictions(scenes, Predictor(), 0.3)]
)
@pytest.mark.parametrize(
    ("quarters", "change"),
    [
        (1, lambda scene: scene),
        (2, lambda scene: scene.replace(floor=None)),
        (1, lambda scene: scene.in_space("world")),
    ],
)
def test_forecasts_that_are_made_afterwards_are_the_upright_ones(again, quarters, change):
    def moves(scenes, floor):
        *_, last = again(scenes)
        bodies = last.replace(floor=floor).in_space("world").bodies
        return np.array([body.predict(0.3) - body.positions for body in bodies])

    upright, scenes = scenes_at(0), scenes_at(quarters)
    gaps = moves(map(change, scenes), scenes[-1].floor) - moves(upright, upright[-1].floor)
    assert np.linalg.norm(gaps, axis=2).mean() < 0.027


@pytest.mark.parametrize(
    ("down", "roll"),
    [((0, 1, 0), 0), ((0.9, 0.1, 0.4), 90), ((-0.7, -0.7, 0), 225), ((0.1, 0.2, 0.97), None)],
)
def test_a_roll_turns_down_to_the_bottom_of_the_image(down, roll):
    assert roll_towards(np.array(down), step=45) == roll


@pytest.mark.parametrize("preset", ["default", "fast"])
@pytest.mark.parametrize("quarters", [0, 1, 2])
def test_a_still_is_probed_at_other_rolls_only_if_need_be(preset, quarters):
    (frame, turn), stages = turned(demo_frame()[0], quarters), []
    bodies = Tracker(preset=preset).update(frame, lap=stages.append).bodies
    assert ("other rolls" in stages) == bool(quarters)
    gaps = np.array([body.positions for body in bodies]) - demo_frame()[1] @ turn.T
    assert np.median(np.linalg.norm(gaps, axis=2)) < 0.05

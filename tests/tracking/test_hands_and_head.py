"""Hands and heads through the tracker, on a rendered person with posed fingers."""

import pickle
import weakref
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from bonecast import Camera, DepthFrame, Track, Tracker, open_depth
from bonecast.cli.options import DEMO
from bonecast.geometry import rotations as q
from bonecast.scene.skeleton import FORWARD
from bonecast.tracking import hands_and_head
from bonecast.tracking.hands_and_head import CloseUp, CloseUpLog, PooledHandsAndHead
from bonecast.train.synth import sensors
from bonecast.train.synth.hands import hand_mesh
from bonecast.train.synth.meshes import cushion
from bonecast.train.synth.raster import Canvas
from tests.helpers.poses import AT, LEFT_HAND_UP, pose

CAMERA = Camera(width=160, height=160, fx=365, fy=365, cx=80, cy=80)


@cache
def demo():
    """The demo's first frame, with each pixel made four, as from a finer camera."""
    frame = next(iter(open_depth(DEMO)))
    old = frame.camera
    sizes = {name: 2 * getattr(old, name) for name in ("width", "height", "fx", "fy")}
    camera = Camera(**sizes, cx=2 * old.cx + 0.5, cy=2 * old.cy + 0.5)
    return frame.millimetres.repeat(2, 0).repeat(2, 1), camera


def fresh(time=0.0):
    return DepthFrame(demo()[0].copy(), demo()[1], time)


def results(body):
    return np.append(body.hands_closed, body.head_orientation)


@pytest.mark.parametrize("is_closed", [False, True])
def test_a_hand_is_told_at_any_roll(is_closed):
    chances = []
    for seed in range(12):
        rng, canvas = np.random.default_rng(seed), Canvas(CAMERA, np.zeros(3), np.eye(3))
        turn, wrist = q.matrix_about(q.Z, 30 * seed) @ q.matrix_about(q.X, 90), np.array([0, 0, 2])
        canvas.draw(hand_mesh(rng, is_closed).moved(wrist, turn), 1)
        canvas.draw(cushion((-0.13, 0, 0), (0.3, 0.055, 0.065), 0.6).moved(wrist, turn), 1)
        sensed = sensors.sense(rng, "time-of-flight", canvas.nearness, canvas.tags, CAMERA.fx)
        positions = LEFT_HAND_UP + wrist
        positions[[AT["left_hand"], AT["left_elbow"]]] = wrist + np.outer([0.06, -0.24], turn[:, 0])
        frame = DepthFrame(sensors.to_millimetres(*sensed)[0], CAMERA)
        left, right = PooledHandsAndHead((CloseUp(frame, positions, np.ones(20)),)).hands_closed
        chances.append(left)
        assert np.isnan(right)  # it is out of view
    assert (np.abs(np.array(chances) - is_closed) < 0.5).sum() >= 11


def test_the_demos_people_look_about_the_way_they_face():
    for body in Tracker().update(fresh()).bodies:
        head, chest = q.rotate(np.array([body.head_orientation, body.orientations[2]]), FORWARD)
        assert head @ chest > np.cos(np.radians(40))


def test_nothing_is_read_until_somebody_asks(monkeypatch):
    cuts, tracker, cut = [], Tracker(), hands_and_head.cut_patch
    monkeypatch.setattr(hands_and_head, "cut_patch", lambda *a: cuts.append(a) or cut(*a))
    for n in range(hands_and_head.FRAMES_KEPT + 5):
        body = tracker.update(DepthFrame(*demo(), n / 60)).bodies[0]
    assert not cuts
    assert body.hands_closed is body.hands_closed
    assert 0 < len(cuts) <= 6
    del cuts[:]
    assert tracker.update(DepthFrame(*demo(), (n + 1) / 60)).bodies[0].hands_closed.shape == (2,)
    assert 0 < len(cuts) <= 4  # the frame before has been read


def test_results_outlast_the_frame(monkeypatch):
    wanted = results(Tracker().update(fresh()).bodies[0])
    assert np.isfinite(wanted).sum() > 4
    monkeypatch.setattr(hands_and_head, "FRAMES_KEPT", 3)
    for keep in ("scene", "body", "copy"):
        tracker, frame = Tracker(), fresh()
        depth, scene = weakref.ref(frame.millimetres), tracker.update(frame)
        body = scene.bodies[0]
        if keep == "scene":
            body = scene.without_frame().bodies[0]
        elif keep == "copy":
            body = pickle.loads(pickle.dumps(body.hands_and_head))
        else:
            for n in (1, 2, 3):
                tracker.update(fresh(n / 30))
        del tracker, frame, scene
        assert depth() is None
        np.testing.assert_array_equal(results(body), wanted)


def test_a_track_has_them_and_gives_them_back():
    scene = Tracker().update(fresh())
    body, track = scene.bodies[0], Track.from_scenes([scene])[0]
    np.testing.assert_array_equal(track.hands_closed, [body.hands_closed])
    np.testing.assert_allclose(track.orientations, [body.orientations], atol=1e-12)
    np.testing.assert_array_equal(results(next(track.scenes()).bodies[0]), results(body))


def test_a_rig_gives_the_head_in_its_own_axes():
    place = np.eye(4)
    place[:3, :3] = q.matrix_about(q.Y, 70)
    alone = Tracker().update(fresh()).bodies
    fused = Tracker(rig=SimpleNamespace(poses=np.array([place] * 2))).update([fresh(), fresh()])
    faces = [
        q.rotate(np.array([b.head_orientation for b in s]), FORWARD) for s in (alone, fused.bodies)
    ]
    assert (faces[1] @ place[:3, :3] @ faces[0].T).max(axis=1).min() > 0.99


def sighting(left=np.nan, head=(np.nan,) * 4):
    return SimpleNamespace(left=left, right=np.nan, head=np.array(head))


def test_views_that_cannot_tell_are_left_out():
    left, right, mean = (q.about(np.array([0, 1, 0]), np.radians([a])) for a in (30, -10, 10))
    views = sighting(), sighting(np.log(8), left), sighting(np.log(2), -right)
    np.testing.assert_allclose(results(PooledHandsAndHead(views)), [0.8, np.nan, *mean])
    assert np.isnan(results(PooledHandsAndHead(()))).all()
    assert np.isnan(results(PooledHandsAndHead((sighting(0.1),)))).all()


def test_a_doubtful_hand_is_pooled_over_three_frames_of_one_person_in_quick_succession():
    log = CloseUpLog()

    def log_odds(left, time, id=0):
        body = pose(LEFT_HAND_UP, id)
        log.attach([body], [(sighting(left),)], time)
        return np.log(body.hands_closed[0] / (1 - body.hands_closed[0]))

    pooled = [log_odds(left, n / 30) for n, left in enumerate((-4, -2, 3, 4, np.nan, 2, -5))]
    np.testing.assert_allclose(pooled, (-4, -3, -1, 5 / 3, np.nan, 3, -5))
    assert log_odds(-1, 7 / 30, id=1) == pytest.approx(-1)
    assert log_odds(2, 1, id=1) == pytest.approx(2)
    log.reset()
    assert log_odds(-3, 1.03, id=1) == pytest.approx(-3)


def test_a_hand_whose_joint_is_doubted_is_not_read():
    frame = fresh()
    body = Tracker().update(frame).bodies[0]
    sure, doubted = (CloseUp(frame, body.positions, np.full(20, c)) for c in (1, 0.3))
    assert np.isfinite([sure.left, sure.right]).any()
    assert np.isnan([doubted.left, doubted.right]).all()


@pytest.mark.parametrize(
    ("degrees", "wanted"),
    [((15, 0, 0), 15), ((80, 5, 0), 5), ((80, 75, 0), 80), ((None, 5, None), 5), ((60, 30, 0), 30)],
)
def test_a_head_that_leaps_or_is_lost_takes_the_middle_of_three_frames(degrees, wanted):
    def turn(angle):
        return np.full(4, np.nan) if angle is None else q.about(FORWARD, np.radians([angle]))

    pooled = PooledHandsAndHead(*((SimpleNamespace(head=turn(angle)),) for angle in degrees))
    np.testing.assert_allclose(pooled.head_orientation, turn(wanted))

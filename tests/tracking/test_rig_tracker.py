"""`Tracker(rig=...)` on the bundled clip, as three cameras would have seen it."""

from itertools import islice

import numpy as np
import pytest

from bonecast import BonecastError, Floor, Rig, Tracker, smooth_offline
from bonecast.geometry import rigid
from bonecast.tracking.agreement import Agreement
from bonecast.tracking.mounting import Mounting
from bonecast.tracking.view import SIGHTING, CameraView
from tests.helpers.rigs import POSES, covered, errors, moment, orbit, truth, view
from tests.helpers.rooms import film, gap, people_in, pose_of

RIG = Rig(POSES)


def positions(scenes):
    return np.array([[body.positions for body in scene.bodies] for scene in scenes])


@pytest.mark.parametrize("follow", [True, False])
def test_each_person_has_one_id_and_one_skeleton(follow):
    scenes = Tracker(rig=RIG, follow=follow).update_batch(map(moment, range(12)))
    assert all([body.id for body in scene.bodies] == [0, 1] for scene in scenes)
    assert [scene.index for scene in scenes] == list(range(12))
    assert errors(scenes[-1].bodies, truth(11)).max() < 0.07
    assert scenes[-1].floor.height == pytest.approx(1.25, abs=0.02)
    assert sorted(event.name for event in scenes[0].events) == ["enter", "enter"]
    assert errors(list(smooth_offline(scenes))[-1].bodies, truth(11)).max() < 0.07


def test_ids_pass_from_view_to_view_and_a_slow_camera_leaves_no_gaps():
    tracker = Tracker(rig=RIG)
    for n in range(24):
        a, b, c = moment(n)
        frames = [a, covered(b), None] if n < 8 else [covered(a), None, None if n % 2 else c]
        scene = tracker.update(frames)
        assert sorted(body.id for body in scene.bodies) == [0, 1]
    assert errors(scene.bodies, truth(23)).max() < 0.12
    assert [each.frame is not None for each in scene.views] == [True, False, True]


def test_a_view_whose_searches_find_nobody_follows_the_fused_people(monkeypatch):
    tracker = Tracker(rig=RIG)
    monkeypatch.setattr(tracker._sources[1][1], "is_due", lambda: False)
    tracker.update(moment(0))
    for n in range(1, 6):
        a, b, c = moment(n)
        scene = tracker.update([covered(a), b, covered(c)])
    assert errors(scene.bodies, truth(5)).max() < 0.1


def test_results_and_the_zone_are_in_the_rigs_own_axes():
    """Here z is up, and the origin is on the floor."""
    floor, z_up = Floor(1.25, 5), np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0.0]])
    to_rig = rigid.compose(z_up @ floor.rotation, (0, 0, floor.height))
    rig, frames = Rig(to_rig @ POSES), list(map(moment, range(4)))
    own, usual = (Tracker(rig=each).update_batch(frames)[-1] for each in (rig, RIG))
    for body, same in zip(own.bodies, usual.bodies, strict=True):
        np.testing.assert_allclose(
            body.predict(0.2), rigid.apply(to_rig, same.predict(0.2)), atol=1e-3
        )
        assert body.levelling[1] == pytest.approx((0, 0, -1), abs=0.1)
    world = positions([own.in_space("world"), usual.in_space("world")])
    np.testing.assert_allclose(world[0], world[1], atol=0.03)
    np.testing.assert_allclose(positions([own.seen_from(0)]), positions([usual]), atol=1e-3)
    assert own.frame is None
    assert own.draw(width=600).size == (600, 150)
    (left,) = Tracker(rig=rig, zone=(-9, 0, 0, 9, -1, 2)).update(frames[0]).bodies
    assert left.positions[0, 0] < 0
    assert len(Tracker(rig=rig, max_people=1).update(frames[0]).bodies) == 1


def test_a_scene_can_be_seen_from_each_camera():
    scene = Tracker(rig=RIG).update(frames := moment(0))
    side = scene.seen_from(1)
    assert (scene.frame, side.frame) == (frames[0], frames[1])
    column, row = np.rint(side.frame.camera.project(side.bodies[1].positions[1])).astype(int)
    assert side.body_index[row, column] == 1
    assert scene.without_frame().views == ()
    with pytest.raises(BonecastError, match="no camera 3"):
        scene.seen_from(3)


def test_threads_change_nothing():
    frames = list(map(moment, range(8)))
    one, three = (Tracker(rig=RIG, threads=n).update_batch(frames) for n in (1, 3))
    np.testing.assert_array_equal(positions(one), positions(three))


def bumped_rig(count, culprit, bump, until=25, **options):
    """Scenes in which one camera is turned from frame 10 `until` another."""
    tracker = Tracker(rig=Rig(POSES[:count]))
    for n in range(2 * until + 39):
        poses, people = POSES[:count].copy(), people_in(29 - n % 30 if n // 30 % 2 else n % 30)
        poses[culprit] @= bump if 10 <= n < until else np.eye(4)
        yield tracker.update([film(pose, time=n / 30, people=people, **options) for pose in poses])


@pytest.mark.parametrize(("count", "culprit"), [(3, 1), (2, 0)])
def test_a_bumped_camera_is_put_right(count, culprit, caplog):
    bump = pose_of(8, -4, 2, (0.05, 0, 0))
    scenes = list(islice(bumped_rig(count, culprit, bump), 25))
    assert all([body.id for body in scene.bodies] == [0, 1] for scene in scenes)
    assert errors(scenes[-1].bodies, truth(24)).max() < 0.07
    metres, degrees = gap(scenes[-1].views[culprit].pose, POSES[culprit] @ bump)
    assert metres < 0.03
    assert degrees < 0.5
    np.testing.assert_allclose(scenes[-1].views[culprit - 1].pose, POSES[:count][culprit - 1])
    assert "disagrees" not in caplog.text


def test_a_bumped_camera_that_sees_no_room_is_left_out_until_it_is_put_back(caplog):
    scenes = list(bumped_rig(3, 1, pose_of(4, 2), 50, boxes=[]))
    moved = [[k for k, each in enumerate(scene.views) if each.is_moved] for scene in scenes]
    assert moved[:10] + moved[-1:] == [[]] * 11
    assert moved[49] == [1]
    said = [text[:18] for text in caplog.messages if text.startswith("Camera")]
    assert said == ["Camera 1 disagrees", "Camera 1 agrees wi"]


def test_one_stray_skeleton_is_no_disagreement():
    agreement, sightings = Agreement(2), np.zeros((2, 1), SIGHTING)
    views = [CameraView(Mounting(np.eye(4)), own) for own in sightings]
    sightings["is_held"], sightings["log_odds"] = True, 9
    for n in range(20):
        sightings["placed"][1] = 0.1 * (n == 15)
        agreement.check(sightings, [None, None], views)
        assert agreement.trust.all()


def test_a_camera_that_was_moved_before_the_run_is_left_out():
    tracker = Tracker(rig=Rig([orbit(20, (0, 0, 0)) @ POSES[0], *POSES[1:]]))
    scene = tracker.update_batch(map(moment, range(30)))[-1]
    assert [each.is_moved for each in scene.views] == [True, False, False]
    assert len(scene.bodies) == 2


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (lambda: view(0, 0), "got DepthFrame as a moment"),
        (lambda: moment(0)[:2], "has 3 cameras, but a moment has 2"),
        (lambda: [None] * 3, "no frame at all"),
        (lambda: [np.zeros((2, 2))] * 3, "holds ndarray"),
    ],
)
def test_a_wrong_moment_is_explained(frames, message):
    with pytest.raises(BonecastError, match=message):
        Tracker(rig=RIG).update(frames())


def test_a_missing_or_wrong_rig_is_explained():
    with pytest.raises(BonecastError, match=r"use Tracker\(rig"):
        Tracker().update(moment(0))
    with pytest.raises(BonecastError, match=r"Rig\.load"):
        Tracker(rig="rig.json")


def test_the_limit_of_six_people_can_be_raised_to_twenty():
    """Ten cameras in a row, each with two people of its own."""
    rig = Rig([rigid.compose(np.eye(3), (5 * n, 0, 0)) for n in range(10)])
    assert len(Tracker(rig=rig).update([view(0, 0)] * 10).bodies) == 6
    scenes = Tracker(rig=rig, max_people=20).update_batch([view(n, 0)] * 10 for n in range(2))
    assert sorted(body.id for body in scenes[-1].bodies) == list(range(20))


def test_one_camera_is_a_rig_of_one():
    frames = [view(n, 0) for n in range(20)]
    alone = Tracker().update_batch(frames)
    in_rig = Tracker(rig=Rig(POSES[:1])).update_batch([frame] for frame in frames)
    np.testing.assert_array_equal(positions(alone), positions(in_rig))

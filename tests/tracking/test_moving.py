"""People move in the room, whatever the camera does."""

import json
from functools import cache

import numpy as np
import pytest

from bonecast import (
    BonecastError,
    DepthFrame,
    Track,
    Tracker,
    Zone,
    Zones,
    open_depth,
    smooth_offline,
)
from bonecast.events.log import with_events
from bonecast.export import SavedTracks, open_writer
from bonecast.export.outputs import Outputs
from bonecast.geometry import rigid
from bonecast.geometry.rotations import X, matrix_about
from tests.helpers.rooms import FLOOR, film, gap, people_in, pose_of

COUNT = 30
POSES = [
    pose_of(9 * np.sin(n / 5), 5 * np.sin(n / 3), n / 5, (0.01 * n, 0.2 * np.sin(n / 3), 0.01 * n))
    for n in range(COUNT)
]
MAP = rigid.compose(matrix_about(X, -95), (500, -20, 1.25))  # z is up


def with_pose(frame, pose):
    return DepthFrame(frame.depth, frame.camera, frame.time, frame.index, pose=pose)


@cache
def tracked(how):
    poses = [np.eye(4)] * COUNT if how == "still" else POSES
    frames = [film(pose, time=n / 30, people=people_in(n)) for n, pose in enumerate(poses)]
    if how == "given":
        frames = list(map(with_pose, frames, MAP @ poses))
    return Tracker().update_batch(frames)


def people(scene, space, ask=lambda body: body.positions):
    bodies = scene.in_space("world").bodies
    order = np.argsort([body.positions[0, 0] for body in bodies])
    return np.array([ask(scene.in_space(space).bodies[n]) for n in order])


def apart(one, other):
    return np.linalg.norm(one - other, axis=-1).mean()


def test_a_still_camera_is_exactly_still_with_or_without_a_pose():
    assert all((scene.camera_pose == np.eye(4)).all() for scene in tracked("still"))
    scenes = Tracker().update_batch(with_pose(scene.frame, MAP) for scene in tracked("still"))
    np.testing.assert_array_equal(*(people(s[-1], "camera") for s in (scenes, tracked("still"))))
    np.testing.assert_allclose(scenes[-1].camera_pose, MAP, atol=1e-9)


@pytest.mark.parametrize("how", ["given", "estimated"])
def test_the_world_and_the_motion_in_it_are_those_of_a_still_camera(how):
    scenes, still = tracked(how), tracked("still")
    assert {body.id for scene in scenes for body in scene.bodies} == {0, 1}
    assert not any(event.name == "jump" for scene in scenes for event in scene.events)
    metres, degrees = gap(scenes[-1].camera_pose, MAP @ POSES[-1] if how == "given" else POSES[-1])
    assert metres + degrees / 20 < (1e-6 if how == "given" else 0.04)
    for ask, most in ((lambda b: b.positions, 0.06), (lambda b: b.predict(0.3), 0.1)):
        assert apart(people(scenes[-1], "world", ask), people(still[-1], "world", ask)) < most
    own = rigid.apply(rigid.invert(POSES[-1]), people(still[-1], "camera"))
    assert apart(people(scenes[-1], "camera"), own) < 0.05
    floor = FLOOR.transformed(rigid.invert(POSES[-1]))
    assert scenes[-1].floor.degrees_from(floor) < 0.5
    assert scenes[-1].floor.height == pytest.approx(floor.height, abs=0.03)


def test_map_space_has_the_axes_of_the_given_poses():
    scene = tracked("given")[-1]
    in_map = rigid.apply(MAP @ POSES[-1], people(scene, "camera"))
    np.testing.assert_allclose(people(scene, "map"), in_map, atol=1e-9)
    np.testing.assert_allclose(in_map[..., 2], people(scene, "world")[..., 1], atol=0.02)
    np.testing.assert_allclose(people(scene.in_space("map"), "world"), people(scene, "world"))
    for body, same in zip(scene.bodies, scene.in_space("map").bodies, strict=True):
        assert (body.foot_contacts == same.foot_contacts).all()


def test_odometry_bridges_frames_that_lack_their_pose():
    frames = [scene.frame for scene in tracked("given")]
    frames[10:] = [with_pose(frame, None) for frame in frames[10:]]
    metres, degrees = gap(Tracker().update_batch(frames)[-1].camera_pose, MAP @ POSES[-1])
    assert metres < 0.05
    assert degrees < 0.5


def test_a_fast_pan_gives_nobody_the_id_of_another():
    """It turns from one person to their double, and back."""
    one = people_in(0)[people_in(0)[:, 0] < 0]
    both = np.vstack([one, rigid.apply(pose_of(-66), one)])
    tracker, ids = Tracker(), {True: set(), False: set()}
    for n, pan in enumerate([0] * 5 + [*range(0, 66, 3)] + [66] * 8 + [*range(66, -1, -3)]):
        for body in tracker.update(film(pose_of(-pan), time=n / 30, people=both)).bodies:
            ids[bool(rigid.apply(pose_of(-pan), body.positions)[1, 0] < 0.8)].add(body.id)
    assert ids == {True: {0}, False: {1}}


def test_a_camera_that_rolls_over_keeps_its_people():
    tracker = Tracker()
    for n in range(30):
        scene = tracker.update(film(pose_of(roll=3 * n), time=n / 30, people=people_in(n)))
    assert sorted(body.id for body in scene.bodies) == [0, 1]
    assert apart(people(scene, "world"), people(tracked("still")[-1], "world")) < 0.07


def test_the_nearest_person_is_the_nearest_to_where_the_camera_is():
    """The poses say that it has turned right round."""
    frames = [with_pose(scene.frame, pose_of(180)) for scene in tracked("still")[1:5]]
    frames.insert(0, with_pose(film(np.eye(4)), np.eye(4)))
    nearer, farther = Tracker().update_batch(frames)[-1].bodies
    assert nearer.positions[1, 2] < farther.positions[1, 2]


@pytest.mark.parametrize("space", ["camera", "map"])
def test_fits_contacts_events_and_zones_go_by_the_room(space):
    scenes, still = [scene.in_space(space) for scene in tracked("given")], tracked("still")
    fitted, fitted_still = (list(smooth_offline(each))[-1] for each in (scenes, still))
    assert fitted.space == space
    for ask, most in ((lambda b: b.positions, 0.06), (lambda b: b.predict(0.3), 0.1)):
        assert apart(people(fitted, "world", ask), people(fitted_still, "world", ask)) < most
    contacts = [
        np.mean([track.foot_contacts for track in Track.from_scenes(each).values()])
        for each in (scenes, still)
    ]
    assert contacts[0] == pytest.approx(contacts[1], abs=0.15)
    redone = with_events(scene.replace(events=None) for scene in scenes)
    assert not any(event.name == "jump" for scene in redone for event in scene.events)
    x, _, z = people(still[-1], "world")[0, 0]
    for floor in (None, FLOOR):
        zones = Zones([Zone("spot", x=(x - 0.15, x + 0.15), z=(z - 0.15, z + 0.15))], floor=floor)
        list(map(zones.watch, scenes))
        assert len(zones.occupants("spot")) == 1


@pytest.mark.parametrize(
    ("name", "space"),
    [(name, space) for name in ("a.csv", "a.jsonl") for space in ("camera", "world", "map")]
    + [("a.json", "camera")],
)
def test_saved_tracks_keep_the_poses(tmp_path, name, space):
    scenes = tracked("given")
    with Outputs([open_writer(tmp_path / name, space=space)]) as outputs:
        for scene in scenes[10:]:
            outputs.add(scene)
    *_, last = SavedTracks(tmp_path / name)
    np.testing.assert_allclose(last.camera_pose, scenes[-1].camera_pose, atol=1e-5)
    for other in ("camera", "world", "map"):
        np.testing.assert_allclose(people(last, other), people(scenes[-1], other), atol=1e-3)


def test_a_damaged_pose_and_a_format_without_an_up_are_refused(tmp_path):
    with pytest.raises(BonecastError, match="which way is up"):
        open_writer(tmp_path / "a.bvh", space="map")
    path = tmp_path / "a.csv"
    with open_writer(path) as writer:
        writer.add(tracked("given")[-1])
    path.write_text(path.read_text().replace(",500.0000000 ", ",north "))
    with pytest.raises(BonecastError, match="line 2: start is 'north"):
        list(SavedTracks(path))


def test_a_real_hand_held_camera_is_followed_and_nobody_jumps(real_data):
    clip = real_data / "depth/moving/dance"
    given, tracker = json.loads((clip / "poses.json").read_text()), Tracker()
    frames = (with_pose(frame, None) for frame in open_depth(clip))
    scenes = [tracker.update(frame) for frame in frames]
    assert not any(event.name == "jump" for scene in scenes for event in scene.events)
    true, own = np.array([(given[str(s.index)], s.camera_pose) for s in scenes]).swapaxes(0, 1)
    seconds = (rigid.invert(poses[:-30]) @ poses[30:] for poses in (true, own))
    metres, degrees = np.median(list(map(gap, *seconds)), axis=0)
    assert metres < 0.07
    assert degrees < 1.7

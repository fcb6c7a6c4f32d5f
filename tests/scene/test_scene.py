"""One data model: what the tracker gives, in either space, through files and back."""

from itertools import islice

import numpy as np
import pytest

from bonecast import (
    BonecastError,
    DepthFrame,
    Track,
    Tracker,
    open_depth,
    read_tracks,
    smooth_offline,
)
from bonecast.export import About, SavedTracks, open_writer
from bonecast.kinematics import orientations
from tests.helpers.demo_clip import DEMO


@pytest.fixture(scope="module")
def scenes():
    return list(map(Tracker().update, islice(open_depth(DEMO), 8)))


def test_a_change_of_space_carries_the_motion_and_the_images(scenes):
    scene = scenes[-1]
    world, floor = scene.in_space("world"), scene.floor
    before, after = scene.bodies[0], world.bodies[0]
    np.testing.assert_allclose(after.positions, floor.to_world(before.positions))
    np.testing.assert_allclose(after.predict(0.3), floor.to_world(before.predict(0.3)))
    np.testing.assert_allclose(after.velocities, before.velocities @ floor.rotation.T)
    samples = floor.to_world(before.forecast(0.3).sample(5, seed=0))
    np.testing.assert_allclose(after.forecast(0.3).sample(5, seed=0), samples, atol=1e-4)
    back = world.in_space("camera").bodies[0]
    np.testing.assert_allclose(back.predict(0.3), before.predict(0.3), atol=1e-9)
    np.testing.assert_array_equal(world.body_index, scene.body_index)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_file_gives_back_the_trackers_scenes(scenes, tmp_path, name):
    about = About(ahead=0.2)
    with open_writer(tmp_path / name, about=about) as writer:
        for scene in scenes:
            writer.add(scene)
    for saved, scene in zip(SavedTracks(tmp_path / name), scenes, strict=True):
        assert (saved.time, saved.index, saved.floor) == (scene.time, scene.index, scene.floor)
        for read, body in zip(saved.bodies, scene.bodies, strict=True):
            np.testing.assert_array_equal(read.velocities, body.velocities)
            np.testing.assert_array_equal(read.predict(0.2), body.predict(0.2))
            np.testing.assert_array_equal(read.bone_orientations, orientations(body.positions))
            if name == "a.jsonl":
                np.testing.assert_array_equal(read.orientations, body.orientations)
                np.testing.assert_array_equal(read.hands_closed, body.hands_closed)
            assert np.isnan(read.predict(0.3)).all()
    with pytest.raises(BonecastError, match="no depth frame"):
        saved.draw()
    track = read_tracks(tmp_path / name)[1]
    for other in (Track.from_scenes(scenes, about)[1], Track.from_scenes(track.scenes(), about)[1]):
        np.testing.assert_array_equal(other.predicted, track.predicted)
        assert other.floors == track.floors


def test_frames_without_times_give_skeletons_but_no_motion(scenes, tmp_path):
    tracker = Tracker()
    untimed = [tracker.update(DepthFrame(s.frame.depth, s.frame.camera)) for s in scenes[:3]]
    assert [(scene.index, len(scene.bodies)) for scene in untimed] == [(0, 2), (1, 2), (2, 2)]
    assert untimed[-1].draw().size == scenes[0].draw().size
    for scene in (untimed[-1], untimed[-1].in_space("world"), *smooth_offline(untimed)):
        body = scene.bodies[0]
        for ask in (body.predict, body.forecast, lambda _, body=body: body.velocities):
            with pytest.raises(BonecastError, match="frames need times"):
                ask(0.2)

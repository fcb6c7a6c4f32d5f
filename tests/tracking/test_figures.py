"""The body's mesh, as a tracker gives it."""

import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from bonecast import BonecastError, Rig, Tracker, open_depth, smooth_offline
from bonecast.detection.presets import PRESETS
from bonecast.sources import read_joint_labels
from tests.helpers.demo_clip import DEMO, demo_frame


@pytest.fixture
def fitting(monkeypatch):
    """The default preset's measurements, with the fit in every frame."""
    monkeypatch.setitem(PRESETS, "fitting", PRESETS["default"]._replace(fits_bodies=True))
    return "fitting"


def gaps(points, mesh):
    centres = mesh.vertices[mesh.faces].mean(axis=1)
    return np.linalg.norm(points[::10, None] - centres, axis=2).min(axis=1)


def test_each_mesh_lies_on_its_persons_points_in_either_space():
    scene = Tracker().update(demo_frame()[0])
    for shown in (scene, scene.in_space("world")):
        assert len(shown.point_clouds) == 2
        for body, cloud in zip(shown.bodies, shown.point_clouds, strict=True):
            assert len(cloud) > 1000 and np.median(gaps(cloud, body.mesh)) < 0.025
            assert np.linalg.norm(body.centre_of_mass - body.positions[0]) < 0.15
    assert abs(shown.bodies[0].mesh.vertices[:, 1].min()) < 0.06


def test_a_mesh_is_the_same_without_the_frame_and_in_a_copy():
    first, second, third = (Tracker().update(demo_frame()[0]) for _ in range(3))
    for other in (second.without_frame(), pickle.loads(pickle.dumps(third))):
        np.testing.assert_array_equal(other.bodies[1].mesh.vertices, first.bodies[1].mesh.vertices)


def test_a_body_that_no_tracker_made_says_why_it_has_no_mesh():
    body = replace(Tracker().update(demo_frame()[0]).bodies[0], figure=None)
    with pytest.raises(BonecastError, match="Tracker"):
        _ = body.mesh


def test_a_rigs_point_clouds_have_every_cameras_pixels():
    frame = demo_frame()[0]
    one, two = Tracker().update(frame), Tracker(rig=Rig([np.eye(4)] * 2)).update([frame] * 2)
    sizes = [sum(map(len, scene.point_clouds)) for scene in (one, two)]
    assert sizes[1] == pytest.approx(2 * sizes[0], rel=0.02)


def test_fitting_every_frame_is_nearer_the_truth_and_uncertainty_is_a_median(fitting):
    frames, labels, means = list(islice(open_depth(DEMO), 30)), read_joint_labels(DEMO), []
    for preset in ("default", fitting):
        errors, bounds = [], []
        for scene in map(Tracker(preset=preset).update, frames):
            for body in scene.bodies:
                misses = np.linalg.norm(body.positions - labels[scene.index], axis=2)
                errors.append(misses[misses.mean(axis=1).argmin()])
                bounds.append(body.uncertainty)
        assert 0.35 < np.mean(np.less(errors, bounds)) < 0.85
        means.append(np.mean(errors))
    assert means[1] < means[0]


def test_a_take_is_fitted_to_its_pixels_with_one_shape_in_any_space(fitting):
    scenes = list(map(Tracker(preset=fitting, smoothing=0).update, islice(open_depth(DEMO), 20)))
    blind = [s.replace(bodies=[replace(b, figure=None) for b in s.bodies]) for s in scenes]
    floor, labels = scenes[-1].floor, read_joint_labels(DEMO)
    in_world = [scene.replace(floor=floor).in_space("world") for scene in scenes]
    takes = [list(smooth_offline(given)) for given in (scenes, in_world, blind)]
    own, turned, bare = (np.array([s.bodies[0].positions for s in take]) for take in takes)
    assert np.abs(floor.to_world(own) - turned).mean() < 0.001 < np.abs(own - bare).mean()
    truth = np.array([labels[scene.index] for scene in scenes])
    live = np.array([scene.bodies[0].positions for scene in scenes])
    errors = [np.linalg.norm(p[:, None] - truth, axis=3).mean((0, 2)).min() for p in (own, live)]
    assert errors[0] < min(errors[1] + 0.001, 0.02)
    shapes = [b.figure.shape for s in takes[0] for b in s.bodies if b.id == scenes[0].bodies[0].id]
    assert not np.ptp(shapes, axis=0).any()
    last = takes[0][-1]
    assert np.median(gaps(last.point_clouds[0], last.bodies[0].mesh)) < 0.025

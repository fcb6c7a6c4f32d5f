"""A tracker's scenes, pickled for another process or copied."""

import copy
import pickle

import numpy as np
import pytest

from bonecast import BonecastError, DepthFrame, Rig, Tracker
from tests.helpers.rigs import POSES, moment, view

COPIERS = [lambda scene: pickle.loads(pickle.dumps(scene)), copy.deepcopy, copy.copy]


def results(scene):
    """All that is worked out on demand."""
    arrays = [scene.body_index, scene.parts, np.array(scene.draw(width=160)), scene.floor.normal]
    for body in scene.in_space("world").bodies:
        arrays += [body.positions, body.predict(0.3), body.forecast(0.3).covariances]
        arrays += [body.hands_closed, body.orientations, body.foot_contacts]
    return arrays


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("is_rig", [False, True])
def test_a_copy_gives_what_the_scene_gives(copier, is_rig):
    tracker = Tracker(rig=Rig(POSES) if is_rig else None)
    scenes = [tracker.update(moment(n) if is_rig else view(n, 0)) for n in range(6)]
    first, last = copier(scenes[0]), copier(scenes[-1])
    assert [event.name for event in first.events] == ["enter", "enter"] and last.events == []
    for given, wanted in zip(results(last), results(scenes[-1]), strict=True):
        np.testing.assert_array_equal(given, wanted)
    assert len(last.views) == 3 * is_rig


def test_a_pickle_holds_no_shipped_model_and_stays_untimed():
    frame = view(0, 0)
    stored = pickle.dumps(Tracker().update(DepthFrame(frame.depth, frame.camera)))
    assert len(stored) < 2 * frame.depth.nbytes
    with pytest.raises(BonecastError, match="need times"):
        pickle.loads(stored).in_space("world").bodies[0].predict(0.1)

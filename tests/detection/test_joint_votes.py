import numpy as np

from bonecast.detection.forest_output import candidate_modes
from bonecast.detection.view import from_view
from bonecast.scene.skeleton import CHEST
from tests.helpers.demo_clip import demo_forest_output, demo_frame


def test_the_strongest_modes_lie_on_the_joints():
    found, (_, truth) = demo_forest_output(), demo_frame()
    chest, modes = found.candidates.chests[0], candidate_modes(found, 0)
    joints = truth[np.linalg.norm(truth[:, CHEST] - chest, axis=1).argmin()]
    strongest = from_view(modes[:, 0, :3].copy(), chest)
    assert np.median(np.linalg.norm(strongest - joints, axis=1)) < 0.06
    assert (np.diff(modes[..., 3], axis=1) <= 0).all()

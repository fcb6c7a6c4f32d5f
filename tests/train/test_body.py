"""Learning the body model."""

from dataclasses import replace

import numpy as np

from bonecast.kinematics.body_model import PARAMETERS, SHAPE, load_body
from bonecast.train import body
from tests.helpers.puppets import puppet_assets


def test_a_learned_body_is_saved_whole_and_varies_as_its_people_do(tmp_path, monkeypatch):
    monkeypatch.setattr(body, "_OUTFITS", 40)
    assets = puppet_assets()
    assets = replace(assets, bodies=replace(assets.bodies, joints=assets.bodies.joints + 0.01))
    body.learn_body(assets, seed=0, poses=60).save(tmp_path / "body.npz")
    model, parameters = load_body(tmp_path / "body.npz"), np.zeros(PARAMETERS)
    assert np.linalg.eigvalsh(model.precision).min() > -1e-6
    mean = model.points_of(np.eye(3), parameters)
    parameters[SHAPE.start] = 1
    moved = np.linalg.norm(model.points_of(np.eye(3), parameters) - mean, axis=1)
    assert 0.005 < moved.mean() < 0.05
